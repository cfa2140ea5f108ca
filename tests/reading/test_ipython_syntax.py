"""Scripts that hold IPython's syntax, and whether that syntax is read as IPython reads it."""

import ast
import json
import subprocess
from pathlib import Path

import pytest
from sample_projects import FIT_LOOP, UNSCOPED, notebook, write

import tflint_perf
from tflint_perf.core.findings import Edit
from tflint_perf.frontends.cli import main
from tflint_perf.source.loading import load_document

PATH = Path("/project/train.py")


@pytest.mark.parametrize(
    "opening",
    [
        "!pip install -q tensorflow \\\n  user's\n",
        "# %%\n%load_ext autoreload\n# %%\n%%time\n",
        "# %%\n%%bash\necho 'a\n\n# %% Train\n",
        '"""# Title\n\n!not a command\n"""\n\nif True:\n  !nvidia-smi\n',
        "files = !ls\n",
        "pip install tensorflow\ncd /content\n",
        "len?\n",
    ],
)
def test_an_exported_script_is_checked(tmp_path, opening):
    findings = tflint_perf.check_source(opening + FIT_LOOP, tmp_path / "a.py").findings
    assert [(each.code, each.line, each.column) for each in findings] == [("TFP001", opening.count("\n") + 6, 5)]


def test_a_cell_with_prompts_is_checked(tmp_path):
    pasted = "".join(f"{'...' if line[:1] == ' ' else '>>>'} {line}\n" for line in FIT_LOOP.splitlines())
    findings = tflint_perf.check_source(notebook(pasted), tmp_path / "a.ipynb").findings
    assert [(each.code, each.line, each.column) for each in findings] == [("TFP001", 6, 9)]


@pytest.mark.parametrize("code", ["a = (b\n%c)\n", "a = b \\\n%c\n", "'''\n!ls\npip install a\n'''\n", "ls -l\n"])
def test_plain_python_is_left_alone(code):
    document = load_document(PATH, code)
    assert (document.code, document.needs_ipython) == (code, False)


def test_a_real_syntax_error_is_the_one_reported(tmp_path):
    (finding,) = tflint_perf.check_source(f"!ls\n{FIT_LOOP}def (:\n", tmp_path / "a.py").findings
    assert (finding.code, finding.line) == ("TFP000", 8)


def test_a_fix_leaves_the_magics_as_they_are(tmp_path):
    def exported(code):
        code = code.replace("\nstrategy =", "\n%env A=é\n!ls \\\n  -l\nstrategy =")
        return f"!pip install tensorflow\n{code}%time print(1)\n".replace("\n", "\r\n").encode()

    write(tmp_path, {"plain.py": UNSCOPED, "colab.py": exported(UNSCOPED)})
    assert main(["fix", str(tmp_path)]) == 0
    fixed = (tmp_path / "plain.py").read_text()
    assert fixed != UNSCOPED
    assert (tmp_path / "colab.py").read_bytes() == exported(fixed)


@pytest.mark.parametrize(("old", "new"), [("a\npass\nb", "c"), ("m.fit", "m.train"), ("\npass\n", "\n")])
def test_an_edit_of_a_magic_is_refused(old, new):
    document = load_document(PATH, "a\n!rm -r logs\nb\n%time m.fit(x)\n")
    start = document.code.index(old)
    assert "magic" in document.can_rewrite([Edit(PATH, start, start + len(old), new)])
    assert document.line_text(None, 2) == "!rm -r logs"


RUN_IN_IPYTHON = """
import json, os, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
prompted, settings = json.load(sys.stdin)
def value(line):
    os.environ.pop("A", None)
    shell.run_cell(line)
    return os.environ.get("A")
answer = [list(map(shell.transform_cell, prompted)), list(map(value, settings))]
print("\\n" + json.dumps(answer))
"""


@pytest.mark.tensorflow
def test_prompts_and_env_mean_what_they_do_in_ipython(tf_python, tmp_path, monkeypatch):
    prompted = [">>> a = 1\n>>> if a:\n...     b = 2\n...\nc = 3", "In [1]: if a:\n   ...:     b = 2"]
    settings = ["%env A=1", "%env A = 1", "%env A 1", "%set_env A=b=c", '%env A="1"', "%env A=", "%env A", "%env"]
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    question = json.dumps([prompted, settings])
    answer = subprocess.check_output([tf_python, "-c", RUN_IN_IPYTHON], input=question, text=True, timeout=120)
    stripped, values = json.loads(answer.splitlines()[-1])

    def code(cell):
        return load_document(PATH.with_suffix(".ipynb"), notebook(cell)).code

    def value(line):
        stored = (node.value.value for node in ast.parse(code(line)).body if isinstance(node, ast.Assign))
        return next(stored, None)

    assert [ast.dump(ast.parse(code(cell))) for cell in prompted] == [ast.dump(ast.parse(each)) for each in stripped]
    assert list(map(value, settings)) == values
