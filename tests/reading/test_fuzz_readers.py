"""Seeded fuzzing: a reader gives an answer or its own error, and a rewrite changes only what it was asked to."""

import ast
import contextlib
import io
import json
import random
import tokenize
from pathlib import Path

import pytest
from sample_projects import FIT_LOOP, MARKDOWN, notebook

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Edit, Finding
from tflint_perf.settings import Config
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.loading import load_document
from tflint_perf.source.suppression import is_suppressed

SCRIPT, NOTEBOOK = Path("/a.py"), Path("/a.ipynb")
CELL_LINES = [
    *(
        "a = 1",
        "b = 'é😀<'",
        "if a:",
        "    f(a)",
        "",
        "# note",
        "c = (",
        ")",
        "'''",
        "d = \\",
        "\tg()",
        "x\fy",
        "\ud800",
    ),
    *("!ls", "!ls \\", "%time f(a)", "%time for a in b: c", "e = !ls", "%%time", "%%bash", "a?", "pip install a"),
]
SETTINGS = b"""[project]
dependencies = ["tensorflow>=2.4,<2.16"]
[tool.poetry.dependencies]
tensorflow = [{ version = "^2.4 || ~1.15" }]
[tool.tflint-perf]
select = ["TFP00", "fit-in-loop"]
exclude = ["old/", "*.ipynb", "[a-z]*/**"]
per-file-ignores = { "!demo_*.py" = ["ALL"] }
check-tests = true
"""
pytestmark = pytest.mark.parametrize("seed", range(3))


def mutated(rng, content):
    pieces = (b"", b'"', b"[", b"]", b"{}", b"null", b"\\", b"\n", b"\r", b"\0", b"\xff", b"1", b"!", b"*", b"-", b"=")
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content))
        content = content[:at] + rng.choice(pieces) + content[at + rng.choice((0, 0, 1, 5)) :]
    return content


def random_edit(rng, document):
    start = rng.choice([rng.randint(0, len(document.code)), rng.choice(document.line_starts)])
    end = min(start + rng.choice((0, 0, 1, 3, 8)), len(document.code))
    return Edit(document.path, start, end, rng.choice(("", "@", "@\n", '@"\n@')))


def test_damaged_files(seed):
    rng = random.Random(seed)
    samples = {NOTEBOOK: notebook(MARKDOWN, "%%time\n!ls", FIT_LOOP), SCRIPT: "# coding: cp1252\n" + FIT_LOOP}
    outcomes = set()
    for path, sample in [*samples.items()] * 300:
        try:
            document = load_document(path, mutated(rng, sample.encode()))
        except UnreadableSource as error:
            assert error.cause and error.line >= 1 and error.column >= 1
            outcomes.add("refused")
        else:
            assert "\r" not in document.code and "\0" not in document.code
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_random_cells_always_join_into_python_and_edits_stay_in_one(seed):
    rng, rewritten = random.Random(seed), 0
    for _ in range(400):
        cells = [rng.choice(("\n", "\r\n")).join(rng.choices(CELL_LINES, k=rng.randint(1, 3))) for _ in range(3)]
        text = notebook(*cells, as_list=rng.random() < 0.7, indent=rng.choice((None, 1)), ensure_ascii=True)
        document = load_document(NOTEBOOK, text.encode())
        ast.parse(document.code)
        edit = random_edit(rng, document)
        if document.can_rewrite([edit]) is None:
            rewritten += 1
            after = ["".join(cell["source"]) for cell in json.loads(document.rewrite([edit]))["cells"]]
            assert sum(old != new for old, new in zip(cells, after, strict=True)) <= 1
            assert "".join(after).count("@") == edit.text.count("@")
            assert [sum(map(cell.count, "!%?")) for cell in after] == [sum(map(cell.count, "!%?")) for cell in cells]
    assert rewritten > 30


def test_script_edits_read_back_as_asked(seed):
    rng = random.Random(seed)
    for _ in range(500):
        content = "".join(rng.choices(("a", "é", "😀", " ", "\n", "\r\n", "\f"), k=20)).encode()
        document = load_document(SCRIPT, content)
        edit = random_edit(rng, document)
        expected = document.code[: edit.start] + edit.text + document.code[edit.end :]
        assert load_document(SCRIPT, document.rewrite([edit])).code == expected


@pytest.mark.filterwarnings("error")
def test_damaged_settings(seed, tmp_path):
    rng, usable = random.Random(seed), 0
    for _ in range(400):
        (tmp_path / "pyproject.toml").write_bytes(mutated(rng, SETTINGS))
        (tmp_path / "requirements.txt").write_bytes(mutated(rng, b"-r other.txt\ntensorflow[gpu]~=2.4.1,!=2.4.2\n"))
        (tmp_path / "setup.cfg").write_bytes(mutated(rng, b"[options]\ninstall_requires =\n  tensorflow==2.*\n"))
        path, config = tmp_path / "train.py", Config()
        with contextlib.suppress(TflintPerfError):
            settings, target = config.settings_for(path), config.target_for(path)
            assert target.oldest <= target.newest
            settings.is_excluded(path)  # Neither of these may raise.
            settings.is_ignored(path, "TFP001")
            usable += 1
    assert 0 < usable < 400


@pytest.mark.filterwarnings("ignore")
def test_comments_are_told_from_strings_as_tokenize_tells_them(seed):
    rng, compared = random.Random(seed), 0
    pieces = ("'", '"', "'''", '"""', "\\", "\n", "\n", " # noqa ", " # noqa ", "(", ")", "a", " ", "r'", "''")
    for _ in range(6000):
        code = "".join(rng.choices(pieces, k=rng.randint(2, 7))) + "\n"
        try:
            ast.parse(code)
        except SyntaxError:
            continue
        tokens = tokenize.generate_tokens(io.StringIO(code).readline)
        commented = {token.start[0] for token in tokens if token.type == tokenize.COMMENT}
        document, compared = load_document(SCRIPT, code), compared + 1
        findings = [Finding("TFP001", "a-b", "", SCRIPT, None, n, 1, n, 1) for n in range(1, code.count("\n") + 1)]
        silenced = {finding.line for finding in findings if is_suppressed(document, finding)}
        assert commented <= silenced and bool(commented) == bool(silenced), code
    assert compared > 500
