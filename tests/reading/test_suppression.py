from pathlib import Path

import pytest
from sample_projects import notebook

from tflint_perf.core.findings import Finding
from tflint_perf.source.loading import load_document
from tflint_perf.source.suppression import is_suppressed, suppressing_edit

PATH = Path("/project/train.py")


def finding(cell=None, end_line=1):
    return Finding("TFP001", "fit-in-loop", "", PATH, cell, 1, 1, end_line, 1)


def suppressed(code, **options):
    return is_suppressed(load_document(PATH, code), finding(end_line=code.count("\n") + 1), **options)


@pytest.mark.parametrize(
    "code",
    [
        "m.fit()  # noqa",
        "m.fit()  #NOQA",
        "m.fit()  # noqa: TFP001",
        "m.fit()  # noqa:E501,TFP001 because it is short",
        "m.fit()  # noqa: TFP0",
        "m.fit()  # noqa: fit-in-loop",
        "m.fit()  # noqa: on purpose",
        "m.fit()  # type: ignore  # noqa: E501  # noqa: TFP001",
        "m.fit()  # tflint-perf: ignore",
        "m.fit()  # tflint-perf: ignore[fit-in-loop] one call per file",
        "m.fit()  # tflint-perf:ignore [TFP002, TFP001]",
        "m.fit('#', \\\n  x)  # noqa: TFP001",
        "m.fit('''\n''')  # noqa: TFP001",
        "m.fit(\n  x\n)  # tflint-perf: ignore[fit-in-loop]",
    ],
)
def test_silences(code):
    assert suppressed(code)


@pytest.mark.parametrize(
    "code",
    [
        "m.fit()",
        "m.fit()  # noqa: E501",
        "m.fit()  # noqa: TFP002",
        "m.fit()  # noqa: TFP0011",
        "m.fit()  # noqa: compile-in-loop",
        "m.fit()  # noqable",
        "m.fit('# noqa')",
        "m.fit('\\' # noqa')",
        "m.fit('''  # noqa\n''')",
        "m.fit(\n  x\n)  # noqa: TFP001",
        "m.fit(\n  x\n)  # tflint-perf: ignore",
        "m.fit()  # tflint-perf: ignore[compile-in-loop]",
        "m.fit()  # tflint-perf: ignore[]",
        "m.fit()  # tflint-perf: ignore[compile-in-loop",
    ],
)
def test_does_not_silence(code):
    assert not suppressed(code)


def test_noqa_can_be_left_to_a_host():
    assert not suppressed("m.fit()  # noqa", noqa=False)
    assert suppressed("m.fit()  # tflint-perf: ignore", noqa=False)


def test_a_comment_belongs_to_its_cell():
    document = load_document(Path("/a.ipynb"), notebook("m.fit()", "%time m.fit()  # noqa"))
    assert [is_suppressed(document, finding(cell)) for cell in (1, 2)] == [False, True]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("m.fit()", "m.fit()  # tflint-perf: ignore[fit-in-loop]"),
        ("m.fit(\\\n x)\n", "m.fit(\\\n x)  # tflint-perf: ignore[fit-in-loop]\n"),
        ("m.fit()  # tflint-perf: ignore[TFP009] why\n", "m.fit()  # tflint-perf: ignore[TFP009, fit-in-loop] why\n"),
    ],
)
def test_suppressing_edit(before, after):
    document = load_document(PATH, before)
    assert document.rewrite([suppressing_edit(document, finding())]).decode() == after
    assert is_suppressed(load_document(PATH, after), finding())
