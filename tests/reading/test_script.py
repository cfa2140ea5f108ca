import codecs
from pathlib import Path

import pytest

from tflint_perf.core.findings import Edit
from tflint_perf.source.document import CannotRewrite, UnreadableSource
from tflint_perf.source.loading import MAX_SCRIPT_SIZE, load_document

PATH = Path("/project/train.py")


def replacing(document, old, new):
    start = document.code.index(old)
    return Edit(PATH, start, start + len(old), new)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (codecs.BOM_UTF8 + b"x = 1\n", "x = 1\n"),
        (b"x = 1\r\ny = 2\rz = 3", "x = 1\ny = 2\nz = 3"),
        (b"#!/bin/python\r\n# -*- coding: latin-1 -*-\n'\xe9'", "#!/bin/python\n# -*- coding: latin-1 -*-\n'é'"),
        (b"# coding: utf-8-unix\n'\xc3\xa9'", "# coding: utf-8-unix\n'é'"),
        (b"x = 1\n# coding: nonsense\n", "x = 1\n# coding: nonsense\n"),
        ("\ufeff# coding: latin-1\n'é😀'\r\n", "# coding: latin-1\n'é😀'\n"),
        (b"", ""),
    ],
)
def test_decodes_as_python_does(content, code):
    assert load_document(PATH, content).code == code


@pytest.mark.parametrize(
    ("content", "cause", "line", "column"),
    [
        (b"\x7fELF\0\0", "binary", 1, 1),
        ("x = 1".encode("utf-16"), "UTF-16", 1, 1),
        (b"x = 1\n'\xc3\xa9\xff'", "byte 0xff is not valid utf-8", 2, 3),
        (b"\n# coding: klingon\n", "unknown encoding 'klingon'", 2, 1),
        (b"# coding: rot13\n", "rot13", 1, 1),
        (b"# coding: utf-16\n", "cannot use", 1, 1),
        (codecs.BOM_UTF8 + b"# coding: latin-1\n", "byte-order mark", 1, 1),
        pytest.param(b"#" * (MAX_SCRIPT_SIZE + 1), "limit of 5 MiB", 1, 1, id="huge"),
    ],
)
def test_says_why_it_cannot_read(content, cause, line, column):
    with pytest.raises(UnreadableSource, match=cause) as raised:
        load_document(PATH, content)
    assert (raised.value.line, raised.value.column) == (line, column)


def test_a_form_feed_or_line_separator_ends_no_line():
    assert load_document(PATH, "a\fb\u2028c\nd").line_text(None, 2) == "d"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (codecs.BOM_UTF8 + b"a\r\nold\r\n", codecs.BOM_UTF8 + b"a\r\nnew\r\nline\r\n"),
        (b"a\r\nold\nb\r\n", b"a\r\nnew\nline\nb\r\n"),
        (b"a\r\nold", b"a\r\nnew\r\nline"),
        (b"'\xf0\x9f\x98\x80'; old\r", b"'\xf0\x9f\x98\x80'; new\rline\r"),
        # cp932 would write this character back as \x81\xe0.
        (b"# coding: cp932\n'\x87\x90'; old\n", b"# coding: cp932\n'\x87\x90'; new\nline\n"),
    ],
)
def test_rewrite_keeps_every_other_byte(before, after):
    document = load_document(PATH, before)
    assert document.rewrite([replacing(document, "old", "new\nline")]) == after


def test_rewrite_refuses_what_the_encoding_cannot_hold():
    document = load_document(PATH, b"# coding: ascii\nold\n")
    assert "ascii" in document.can_rewrite([replacing(document, "old", "é")])


def test_rewrite_refuses_to_push_the_cookie_out_of_reach():
    document = load_document(PATH, b"# coding: latin-1\n'\xe9'\n")
    assert "read back" in document.can_rewrite([Edit(PATH, 0, 0, "import os\n")])


def test_rewrite_refuses_overlapping_edits():
    with pytest.raises(CannotRewrite, match="overlap"):
        load_document(PATH, b"abcdef").rewrite([Edit(PATH, 0, 3, ""), Edit(PATH, 2, 4, "")])
