import shutil
import subprocess
import sys
from pathlib import Path

import libcst as cst
from fixable_programs import AWKWARD, ELSEWHERE, FIXED, SAFE, SPANNING, UNSAFE, contents, write
from libcst.codemod import CodemodContext, transform_module

from tflint_perf.frontends.codemod import Fix

COMMAND = "python -m libcst.tool codemod --no-format -x tflint_perf.frontends.codemod.Fix"
ROOT = Path(__file__).parents[2]


def codemod(*arguments, **options):
    command = [sys.executable, *COMMAND.split()[1:], *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=True, **options)


def sources(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.py")}


def test_the_documented_command_gives_the_same_bytes_as_fix(fix, folder):
    assert COMMAND in (ROOT / "docs" / "fixing.md").read_text(encoding="utf-8")
    write({f"{name}.py": content for name, content in AWKWARD.items()} | ELSEWHERE)
    write({"unsafe.py": UNSAFE, "clean.py": "try:\n    pass\nexcept OSError :\n    pass\n"})
    for fixed in (ROOT / "fixtures").glob("*/*.fixed.py"):
        write(
            {
                f"{fixed.parent.name}/{fixed.name.replace('.fixed', '')}": Path(
                    str(fixed).replace(".fixed", "")
                ).read_bytes()
            }
        )
    before, twin = sources(folder), shutil.copytree(folder, folder.with_name("twin"))
    codemod(".", "--unsafe", "--select=ALL", "--min-impact=low", "--jobs=2", cwd=twin)
    fix("--unsafe", "--select=ALL", "--min-impact=low")
    assert sources(twin) == sources(folder)
    assert {name for name, old in before.items() if old == sources(twin)[name]} == {"clean.py", "main.py"}


def test_a_fix_that_spans_files_is_skipped_with_a_warning(folder):
    write({**SPANNING, "safe.py": SAFE, "unsafe.py": UNSAFE, "excluded.py": SAFE})
    done = codemod(".", "--jobs=1", "--exclude=excluded.py")
    assert contents() == {**SPANNING, "safe.py": FIXED, "unsafe.py": UNSAFE, "excluded.py": SAFE}
    assert "main.py:8: TFP004 skipped: the fix edits left.py and right.py" in done.stderr


def test_it_takes_code_that_is_in_no_file(folder):
    assert transform_module(Fix(CodemodContext()), SAFE).code == FIXED
    assert transform_module(Fix(CodemodContext()), UNSAFE).code == UNSAFE


def test_it_fixes_the_tree_that_it_is_given_and_not_the_file(folder):
    write({"a.py": SAFE})
    command = Fix(CodemodContext(filename="a.py"))
    assert command.transform_module(cst.parse_module(SAFE + "added = 1\n")).code == FIXED + "added = 1\n"
