"""Programs built to make an interpreter explode. Each must end, and the finding beside it must survive."""

import pytest
from fixture_programs import check, write_project

from tflint_perf.analysis import entry_points

pytestmark = pytest.mark.timeout(120)

HEAD = "import tensorflow as tf\nmodel = tf.keras.Sequential()\nfor _ in range(99):\n    model.fit(1)\n"


def checked(tmp_path, text, **others):
    write_project(tmp_path, {"main.py": HEAD + text, **{f"{name}.py": code for name, code in others.items()}})
    report = check(tmp_path)
    assert ("main.py", 4, "TFP001") in {(f.path.name, f.line, f.code) for f in report.findings}
    return report


def chain(length, calls, last="model.predict(x)"):
    functions = [f"def f{i}(x):\n" + f"    f{i + 1}(model)\n" * calls for i in range(length)]
    return "".join(functions) + f"def f{length}(x):\n    {last}\nf0(1)\n"


def test_a_deep_call_chain_stops_with_a_note(tmp_path):
    (note,) = checked(tmp_path, chain(100, 1)).notes
    assert "main.py:" in note
    assert "more than 40 deep" in note


def test_a_call_that_is_made_twice_running_is_followed_once(tmp_path):
    assert checked(tmp_path, chain(30, 2)).notes == ()


def test_a_call_tree_that_doubles_with_new_values_is_cut_with_a_note(tmp_path):
    functions = "".join(f"def f{i}(x):\n    f{i + 1}(2 * x)\n    f{i + 1}(2 * x + 1)\n" for i in range(30))
    (note,) = checked(tmp_path, f"{functions}def f30(x):\n    model.predict(x)\nf0(1)\n").notes
    assert "too many variants" in note


def test_the_limit_on_calls_leaves_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(entry_points, "CALLS_PER_ENTRY_POINT", 10)
    assert any("limit on calls" in note for note in checked(tmp_path, chain(30, 1)).notes)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"def f{i}(m):\n" + "".join(f"    f{j}(m)\n" for j in range(12)) for i in range(12)) + "f0(model)\n",
        "class A:\n    def __init__(self):\n        self.a = A()\n        self.b = A()\nA()\n",
        "class A(tf.keras.Model):\n    def call(self, x):\n        return self(x)\nA()(1)\n",
        "model.add(model)\nmodel(1)\nx = [1]\nx.append(x)\nd = {}\nd[1] = d\nmodel.compile(x, d)\nprint(x == d, *x)\n",
        "x = model\n"
        + "".join(f"if flag{i}:\n    x = [x, tf.keras.Sequential()][key]\nx.predict(1)\n" for i in range(80)),
        "x = [model]\n" + "x = x + x\n" * 80 + "n = 9\n" + "n = n ** n\n" * 20 + "s = 'ab'\n" + "s = s + s\n" * 80,
        "x = (model,)\n" + "x = (x, x)\n" * 80 + "def f(a):\n    return a\nf(x)\nmodel.compile(x)\n",
        "t = a\n" + "".join(f"t = (t and b{i}) or (t and c{i})\n" for i in range(60)) + "if t:\n    model.predict(1)\n",
        "for i in range(10**12):\n    for j in range(-(10**12), 10**12, 0):\n        pass\n",
    ],
    ids=["mutual", "constructor", "layer", "cycles", "choices", "growth", "nesting", "tests", "ranges"],
)
def test_it_ends(tmp_path, text):
    checked(tmp_path, text)


def test_import_cycles_end(tmp_path):
    checked(
        tmp_path,
        "from a import x\nx(model)\n",
        a="from b import *\nfrom b import x\n",
        b="from a import *\nfrom a import x\n",
    )


@pytest.mark.parametrize(
    "expression",
    [
        "a" + " or a" * 100_000,
        "a" + "+a" * 100_000,
        "a" + ".m()" * 20_000,
        "[1," * 5000 + "]" * 5000,
        "f'{a" + " or a" * 100_000 + "}'",
    ],
    ids=["or", "sum", "calls", "brackets", "f-string"],
)
def test_an_expression_too_deep_for_the_parser_costs_only_its_file(tmp_path, expression):
    report = checked(tmp_path, "", deep=f"{HEAD}x = {expression}\n")
    (refusal,) = [finding for finding in report.findings if finding.path.name == "deep.py"]
    assert (refusal.code, refusal.line) == ("TFP000", 5)
    assert "500 levels" in refusal.message


def test_indentation_that_only_python_accepts_is_checked(tmp_path):
    report = checked(tmp_path, "def f(data):\n  if data:\n\t  pass\n  for x in data:\n\t  model.predict(x)\n")
    assert [(finding.code, finding.line, finding.column) for finding in report.findings[1:]] == [("TFP010", 9, 4)]
