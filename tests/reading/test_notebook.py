import ast
import json
from pathlib import Path

import pytest
from sample_projects import MARKDOWN, notebook

from tflint_perf.core.findings import Edit
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.loading import load_document

PATH = Path("/project/train.ipynb")


def load(*cells, **layout):
    return load_document(PATH, notebook(*cells, **layout).encode())


def fit_calls(document):
    """The cell, line and column of each `fit` call that the analysis would see."""
    calls = (node for node in ast.walk(ast.parse(document.code)) if isinstance(node, ast.Call))
    return [(*document.locate(call.lineno), call.col_offset) for call in calls if ast.unparse(call.func) == "m.fit"]


def replacing(document, old, new):
    start = document.code.index(old)
    return Edit(PATH, start, start + len(old), new)


@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize(
    "cell",
    [
        "!pip install x \\\n  y's\n%tensorflow_version 2.x\nm.fit(x)",
        "if a:\n    !ls (\nm.fit(x)",
        "files = !ls\na, b = %sx ls\nm.fit?\n?m\nm.fit(x)",
        "%time m.fit(x)",
        "for x in y:\n    %timeit -n 1 -r1 m.fit(x)",
        "if a:\n  %time for x in y: m.fit(x)",
        "history = %time m.fit(x,\n  y)",
        "%%time\nm.fit(x)",
        "#@title Train\n\n%%capture output\n%%time\nm.fit(x)",
        "%%writefile -a train.py\nm.fit(x)",
        "  a = 1\n  m.fit(x)",
        "pip install -q x\ncd ..\nm.fit(x)",
        "a = (1\n% 2)\nb = '''\n!text\n'''; m.fit(x)",
        'log("steps = %d", n)\nm.fit(x)',
        "%%wandb\nm.fit(x)",
        "%%pyinstrument --interval 0.01\nm.fit(x)",
        ">>> for a in b:\n...     m.fit(x)\n...\nc = 1",
        "In [3]: if a:\n   ...:     m.fit(x)",
        "if a:\n    %env A=1\nm.fit(x)",
        "await thing()\r\nm.fit(x)",
    ],
)
def test_code_keeps_its_line_and_column_among_magics(cell, as_list):
    document = load("import os", MARKDOWN, cell, "pass", as_list=as_list)
    ((number, line),) = [pair for pair in enumerate(cell.splitlines(), start=1) if "m.fit(x" in pair[1]]
    assert document.problems == ()
    assert fit_calls(document) == [(3, number, line.index("m.fit"))]
    assert document.line_text(3, number) == line


@pytest.mark.parametrize(
    "cell", ["%%bash\nm.fit(x)", "%%writefile notes.txt\nm.fit(x)", "!echo m.fit(x)", "%%graph\nA -> B"]
)
def test_other_languages_are_not_python(cell):
    document = load(cell)
    assert (fit_calls(document), document.problems) == ([], ())


@pytest.mark.parametrize(
    "broken", ["a = 1\nprint 'a'", "a = 1\nb = (", "a = 1\nb = " + "a or " * 50_000 + "a"], ids=len
)
def test_a_broken_cell_costs_only_itself(broken):
    document = load(broken, "m.fit(x)")
    assert [problem[:2] for problem in document.problems] == [(1, 2)]
    assert fit_calls(document) == [(2, 1, 0)]


def test_newer_syntax_is_not_a_problem():
    document = load("type Batch[T] = list[T]\n" + "a = 1\n" * 1000)
    assert document.problems == ()
    assert "type Batch" in document.code


@pytest.mark.parametrize(
    ("metadata", "is_python"),
    [
        ({}, True),
        ({"kernelspec": {"name": "python3", "display_name": "Python 3"}}, True),
        ({"kernelspec": None, "language_info": {"name": ""}}, True),
        ({"language_info": {"name": "Python"}}, True),
        ({"kernelspec": {"language": "R"}}, False),
    ],
)
def test_is_python_unless_it_says_otherwise(metadata, is_python):
    document = load("m.fit(x)", metadata=metadata)
    assert bool(fit_calls(document)) == is_python == (document.skip_reason is None)


def test_reads_and_rewrites_nbformat_3():
    old = json.dumps({"worksheets": [{"cells": [MARKDOWN, {"cell_type": "code", "input": ["m.fit(x)"]}]}]})
    document = load_document(PATH, old)
    assert fit_calls(document) == [(2, 1, 0)]
    assert document.rewrite([replacing(document, "(x)", "(y)")]).decode() == old.replace('"m.fit(x)"', '"m.fit(y)"')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"cells": [\n<<<<<<< HEAD', "not valid JSON"),
        ("[]", "not a Jupyter notebook"),
        ("{}", "no list of cells"),
        ('{"cells": [1]}', "cell 1 has no cell_type"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "not text"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_says_why_it_cannot_read(content, cause):
    with pytest.raises(UnreadableSource, match=cause):
        load_document(PATH, content)


@pytest.mark.parametrize(
    "layout", [{}, {"indent": 2, "ensure_ascii": True}, {"indent": None}, {"indent": None, "separators": (",", ":")}]
)
@pytest.mark.parametrize("as_list", [True, False])
def test_rewrite_keeps_the_layout(layout, as_list):
    def spelled(middle):
        text = notebook(MARKDOWN, f"%%time\n!ls\nif a < 1:\n    {middle} # é😀\nend", "z", as_list=as_list, **layout)
        return b"\xef\xbb\xbf" + text.replace("<", "\\u003c").replace("\n", "\r\n").encode()

    document = load_document(PATH, spelled("old"))
    assert document.rewrite([replacing(document, "old", 'b < "é"\n    new')]) == spelled('b < "é"\n    new')


@pytest.mark.parametrize(
    ("cells", "old", "new", "after"),
    [
        (("a\nb", "c"), "b\n", "", ("a", "c")),
        (("a\nb", "c"), "b\n", "b\nd\n", ("a\nb\nd", "c")),
        (("a\nb\n", "c"), "b\n", "", ("a\n", "c")),
        (("a", "c"), "c\n", "", ("a", "")),
        (("a\n!ls",), "a\n", "", ("!ls",)),
        (("!ls",), "", "import os\n", ("import os\n!ls",)),
    ],
)
def test_rewrites_whole_lines_at_the_edges_of_cells(cells, old, new, after):
    document = load(*cells)
    assert document.rewrite([replacing(document, old, new)]).decode() == notebook(*after)


@pytest.mark.parametrize(
    ("cells", "old", "new", "cause"),
    [
        (("a", "b"), "a\n\nb", "c", "more than one"),
        (("%time m.fit(x)",), "m.fit", "m.train", "magic"),
        (("a\n!ls\nb",), "a\npass\nb", "c", "magic"),
        (("%%time\na",), "", "import os\n", "%%"),
    ],
)
def test_refuses_edits_that_would_damage_cells(cells, old, new, cause):
    document = load(*cells)
    assert cause in document.can_rewrite([replacing(document, old, new)])


def test_finds_a_cells_line_in_the_json():
    document = load(MARKDOWN, "a\nb\nc")
    assert document.text.split("\n")[document.file_line(2, 2) - 1].strip() == '"b\\n",'
