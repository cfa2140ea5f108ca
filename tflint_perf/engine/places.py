"""Finds the text that a finding points at, also for tools that know nothing of notebooks."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from tflint_perf.engine.engine import Engine
from tflint_perf.source.document import Document, UnreadableSource

Documents = Callable[[Path], Document | None]
"""Gives a file's document, or None if it cannot be read."""


def documents_of(engine: Engine) -> Documents:
    def document(path: Path) -> Document | None:
        try:
            return engine.document(path)
        except UnreadableSource:
            return None

    return document


def file_line(documents: Documents, path: Path, cell: int | None, line: int) -> int:
    """The line in the file itself, which for a notebook is a line of its JSON."""
    if cell is None:
        return line
    document = documents(path)
    return document.file_line(cell, line) if document else 1


def naming_cell(text: str, cell: int | None, line: int) -> str:
    return text if cell is None else f"Cell {cell}, line {line}: {text}"
