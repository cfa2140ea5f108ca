"""A Jupyter notebook, analysed as its code cells in order."""

from __future__ import annotations

import bisect
import codecs
import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tflint_perf.core.findings import Edit
from tflint_perf.source.decoding import BOM, LINE_END, decode, line_end_near, normalise
from tflint_perf.source.document import CannotRewrite, Document, Problem, UnreadableSource
from tflint_perf.source.lexing import explained, is_python_2, parse_with_python, python_accepts
from tflint_perf.source.magics import MAGIC_IN_THE_WAY, MaskedCell, commands_in, mask
from tflint_perf.source.notebook_json import replace_sources, source_line_offset
from tflint_perf.source.script import Script

_NOT_A_NOTEBOOK = "the JSON is not a Jupyter notebook"


@dataclass(frozen=True)
class _Cell:
    number: int
    source: str
    lines: list[str]
    python: MaskedCell
    first: int
    """The index, among the lines of `code`, of the cell's first line. One line of our own precedes it."""

    def source_offset(self, line: int, column: int) -> int:
        starts = [0, *(end.end() for end in LINE_END.finditer(self.source))]
        return starts[line] + column if line < len(starts) else len(self.source)


class Notebook(Document):
    needs_ipython = True

    def __init__(self, path: Path, content: bytes | str) -> None:
        self.path = path
        self._content = content
        notebook = _parse(_decoded(content))
        sources = _code_sources(notebook)
        kernel = str(_member(notebook, "metadata", "language_info", "version"))
        outputs = (str(_member(cell, "outputs")) for cell in notebook.get("cells", ()))
        self.ran_on_tensorflow_1 = kernel.startswith("2.") or any(
            "Using TensorFlow backend." in each for each in outputs
        )
        if language := _other_language(notebook):
            self.skip_reason = f"the notebook's language is {language}"
            sources = {}
        self._cells: dict[int, _Cell] = {}
        code: list[str] = []
        for number, source in sources.items():
            lines = normalise(source).removesuffix("\n").split("\n")
            python = self._to_python(number, lines)
            self._cells[number] = _Cell(number, source, lines, python, len(code) + 1)
            code += _with_opening(python)
        self.code = "".join(f"{line}\n" for line in code)
        self.magics = [command for cell in self._cells.values() for command in commands_in(cell.lines)]

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        """Decoded again for the few notebooks that need it, because outputs can make it very large."""
        return _decoded(self._content)

    def _to_python(self, number: int, lines: list[str]) -> MaskedCell:
        for automagics in (False, True):
            python = mask(lines, automagics=automagics)
            code = "\n".join(_with_opening(python)) + "\n"
            if python_accepts(code):
                return python
        fault = _syntax_fault(code)
        if fault is None:
            return python
        if python.has_unknown_magic:
            return MaskedCell.blank(len(lines))
        line = min(max(fault.line - 1, 1), len(lines))
        # The parser counted the line of our own that opens the cell.
        cause = re.sub(r"(?<= line )\d+", lambda counted: str(int(counted[0]) - 1), fault.cause)
        self.problems += (Problem(number, line, min(fault.column, len(lines[line - 1]) + 1), cause),)
        return MaskedCell.blank(len(lines))

    def locate(self, line: int) -> tuple[int | None, int]:
        if not self._cells:
            return None, line
        cell = self._cell_at(line)
        return cell.number, min(max(line - cell.first, 1), len(cell.lines))

    def code_line(self, cell: int | None, line: int) -> int:
        return self._cells[cell].first + line if cell in self._cells else 0

    def lines(self, cell: int | None) -> Sequence[str]:
        return self._cells[cell].lines if cell in self._cells else ()

    def file_line(self, cell: int | None, line: int) -> int:
        if cell is None:
            return line
        return len(LINE_END.findall(self.text, 0, source_line_offset(self.text, cell, line))) + 1

    def _cell_at(self, index: int) -> _Cell:
        """The last cell that starts at or before a line index of `code`."""
        cells = list(self._cells.values())
        return cells[max(bisect.bisect_right(cells, index, key=lambda cell: cell.first) - 1, 0)]

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        sources = self._validate(edits)
        text = replace_sources(self.text, sources) if sources else self.text
        content = self._content
        has_bom = content.startswith(codecs.BOM_UTF8) if isinstance(content, bytes) else content.startswith(BOM)
        # A lone surrogate can only be inside a JSON string, where its backslash form is its JSON escape.
        return ((BOM if has_bom else "") + text).encode("utf-8", "backslashreplace")

    def _validate(self, edits: Sequence[Edit]) -> dict[int, str]:
        """The new source of each edited cell."""
        sources: dict[int, str] = {}
        for edit in reversed(self._in_order(edits)):
            cell, start, end, text = self._within_cell(edit)
            source = sources.get(cell.number, _terminated(cell.source))
            text = text.replace("\n", line_end_near(cell.source, start))
            sources[cell.number] = source[:start] + text + source[end:]
        for number, source in sources.items():
            if _terminated(self._cells[number].source) != self._cells[number].source:
                sources[number] = source.removesuffix("\n").removesuffix("\r")
        return sources

    def _within_cell(self, edit: Edit) -> tuple[_Cell, int, int, str]:
        """An edit as offsets into one cell's source, which is taken to end in a line end."""
        if not self._cells:
            raise CannotRewrite("the notebook has no Python cell")
        (first, column), (last, end_column) = self.position(edit.start), self.position(edit.end)
        inserts_lines = edit.start == edit.end and column == 0 and edit.text.endswith("\n")
        if inserts_lines and first == 0:
            first = last = 1
        cell = self._cell_at(first)
        first, last, count = first - cell.first, last - cell.first, len(cell.lines)
        if first < 0 or (last, end_column) > (count, 0):
            raise CannotRewrite("the edit would span more than one notebook cell")
        if first < cell.python.header or cell.python.header == count:
            raise CannotRewrite("the edit would displace a `%%` magic, or enter a cell that was not analysed")
        if cell.python.is_disturbed(cell.lines, (first, column), (last, end_column), edit.text):
            raise CannotRewrite(MAGIC_IN_THE_WAY)
        whole = len(_terminated(cell.source))
        start = whole if first == count else cell.source_offset(first, column)
        return cell, start, whole if last == count else cell.source_offset(last, end_column), edit.text


def _decoded(content: bytes | str) -> str:
    return decode(content, "utf-8") if isinstance(content, bytes) else content.removeprefix(BOM)


def _syntax_fault(code: str) -> UnreadableSource | None:
    """Why the analysis, which takes syntax newer than the interpreter, would refuse a cell."""
    with contextlib.suppress(UnreadableSource, ValueError, RecursionError, MemoryError):
        try:
            parse_with_python(code)
        except SyntaxError as refusal:
            if is_python_2(refusal):
                return explained(refusal)
    from tflint_perf.source.tree import SourceTree  # Imports LibCST, which is slow.

    try:
        SourceTree(Script(Path("cell"), code), lazy=False)
    except UnreadableSource as fault:
        return fault
    return None


def _with_opening(python: MaskedCell) -> list[str]:
    return ["if True:" if python.indented else "", *python.lines]


def _terminated(source: str) -> str:
    return source if source.endswith(("\n", "\r")) else source + line_end_near(source, 0)


def _parse(text: str) -> dict[str, Any]:
    if not text.strip():
        return {"cells": []}  # Editors create a notebook as an empty file.
    try:
        notebook = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise UnreadableSource(f"the notebook is not valid JSON: {error.msg}", error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise UnreadableSource("the notebook's JSON is nested too deeply, or holds too long a number") from None
    if not isinstance(notebook, dict):
        raise UnreadableSource(_NOT_A_NOTEBOOK)
    return notebook


def _code_sources(notebook: dict[str, Any]) -> dict[int, str]:
    """The source of each code cell by its number. nbformat 3 has `worksheets` and `input`."""
    sheets = [notebook] if "cells" in notebook else notebook.get("worksheets")
    if not isinstance(sheets, list) or not all(isinstance(_member(sheet, "cells"), list) for sheet in sheets):
        raise UnreadableSource(f"{_NOT_A_NOTEBOOK}: it has no list of cells")
    sources = {}
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), start=1):
        if not isinstance(_member(cell, "cell_type"), str):
            raise UnreadableSource(f"{_NOT_A_NOTEBOOK}: cell {number} has no cell_type")
        source = cell.get("source", cell.get("input"))
        language = _member(cell, "metadata", "vscode", "languageId")
        if cell["cell_type"] != "code" or not source or language not in (None, "python"):
            continue
        pieces = source if isinstance(source, list) else [source]
        if not all(isinstance(piece, str) for piece in pieces):
            raise UnreadableSource(f"{_NOT_A_NOTEBOOK}: the source of cell {number} is not text")
        sources[number] = "".join(pieces)
    return sources


def _other_language(notebook: dict[str, Any]) -> str | None:
    """Colab often names no language, so a notebook is Python unless it says otherwise."""
    places = (("language_info", "name"), ("kernelspec", "language"))
    named = [name for place in places if isinstance(name := _member(notebook, "metadata", *place), str) and name]
    is_python = not named or any("python" in name.lower() or "pyspark" in name.lower() for name in named)
    return None if is_python else named[0]


def _member(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
