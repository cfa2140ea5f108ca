"""A Python file. One that was exported from a notebook may still hold IPython's `!` and `%` lines."""

from __future__ import annotations

import codecs
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from tflint_perf.core.findings import Edit
from tflint_perf.source.decoding import BOM, declared_encoding, decode, normalise
from tflint_perf.source.document import CannotRewrite, Document, UnreadableSource
from tflint_perf.source.lexing import python_accepts
from tflint_perf.source.magics import MAGIC_IN_THE_WAY, MaskedCell, commands_in, mask_script

# Spares most files the closer look. It starts with a literal, which makes the search fast.
_MAY_NEED_IPYTHON = re.compile(r"\n(?:[ \t]*(?:!(?!=)|%%?[A-Za-z])|(?:pip3?|conda|cd|ls) |[\w.]+(?:\?+\n| *= *[!%]))")
_COLAB_COMMENTED_OUT = "# Commented out IPython magic"
_COMMENTED_MAGIC = re.compile(r"^# +(%[a-z].*)", re.MULTILINE)


class Script(Document):
    def __init__(self, path: Path, content: bytes | str) -> None:
        self.path = path
        self._content = content
        if isinstance(content, bytes):
            self.text = decode(content, declared_encoding(content))
        elif "\0" in content:
            raise UnreadableSource("the file is binary (it holds a NUL byte)")
        else:
            self.text = content.removeprefix(BOM)
        self.code = self._written = normalise(self.text)
        self._python = self._without_ipython()
        if self._python:
            self.code, self.needs_ipython = "\n".join(self._python.lines), True
            self.magics = list(commands_in(self._lines))
        if _COLAB_COMMENTED_OUT in self._written:
            self.magics = [*self.magics, *_COMMENTED_MAGIC.findall(self._written)]

    def _without_ipython(self) -> MaskedCell | None:
        """None if the file is plain Python."""
        if not _MAY_NEED_IPYTHON.search(f"\n{self._written}"):
            return None
        python = mask_script(self._lines, automagics=True)
        if not python.masked or python_accepts(self._written):
            return None
        # `ls -l` is Python too, so a line without its `%` is hidden only where nothing less will do.
        least = mask_script(self._lines)
        return least if python_accepts("\n".join(least.lines)) else python

    def locate(self, line: int) -> tuple[None, int]:
        return None, line

    def code_line(self, cell: int | None, line: int) -> int:
        return line

    def lines(self, cell: int | None) -> Sequence[str]:
        return self._lines

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self._written.split("\n")

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        # Bytes are spliced, not text: some codecs have two spellings of one character.
        original, encoding = self._encoded()
        body = original.removeprefix(codecs.BOM_UTF8)
        lines = body.splitlines(keepends=True)
        pieces, expected = [original[: len(original) - len(body)]], []
        byte_at = offset_at = 0
        for edit in self._in_order(edits):
            start, end = self.position(edit.start), self.position(edit.end)
            if self._python and self._python.is_disturbed(self._lines, start, end, edit.text):
                raise CannotRewrite(MAGIC_IN_THE_WAY)
            line_end = _line_end(lines, start[0])
            pieces += [body[byte_at : self._byte_offset(lines, edit.start, encoding)]]
            pieces += [_encode(edit.text, encoding).replace(b"\n", line_end)]
            expected += [self.code[offset_at : edit.start], edit.text]
            byte_at, offset_at = self._byte_offset(lines, edit.end, encoding), edit.end
        result = b"".join([*pieces, body[byte_at:]])
        try:
            intact = Script(self.path, result).code == "".join([*expected, self.code[offset_at:]])
        except UnreadableSource:
            intact = False
        if not intact:
            raise CannotRewrite(f"the edited file would not read back the same as {encoding}")
        return result

    def _validate(self, edits: Sequence[Edit]) -> object:
        return self.rewrite(edits)

    def _encoded(self) -> tuple[bytes, str]:
        """The file's bytes and codec. An editor's buffer is encoded as it will be saved."""
        if isinstance(self._content, bytes):
            return self._content, declared_encoding(self._content)
        try:
            encoding = declared_encoding(self._content.encode("utf-8", "replace"))
        except UnreadableSource as error:
            raise CannotRewrite(error.cause) from None
        return _encode(self._content, encoding), encoding

    def _byte_offset(self, lines: list[bytes], offset: int, encoding: str) -> int:
        index, column = self.position(offset)
        line = lines[index] if index < len(lines) else b""
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        taken = characters = 0
        while characters < column and taken < len(line):
            characters += len(decoder.decode(line[taken : taken + 1]))
            taken += 1
        return sum(map(len, lines[:index])) + taken


def _encode(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise CannotRewrite(f"{text[error.start]!a} cannot be written in the file's encoding, {encoding}") from None


def _line_end(lines: list[bytes], index: int) -> bytes:
    """The end of that line, or of the nearest one above that has an end."""
    ends = (line[len(line.rstrip(b"\r\n")) :] for line in reversed(lines[: index + 1]))
    return next(filter(None, ends), b"\n")
