"""The user's code, by the lines that a recording names."""

from __future__ import annotations

import ast
import contextlib
import linecache
from collections.abc import Sequence
from pathlib import Path

from tflint_perf.confirming.profile.results import Place
from tflint_perf.confirming.protocol import Frame, Lines
from tflint_perf.confirming.session.subject import Subject


class Listing:
    """It also reads files that the static check did not reach, such as those imported by name from a setting."""

    def __init__(self, subject: Subject) -> None:
        self._documents = subject.documents
        self._nodes: dict[Path, list[ast.AST]] = {}

    def place(self, frame: Frame | Lines) -> Place:
        document = self._documents.get(frame.path)
        return Place(document.path, *document.locate(frame.line)) if document else Place(frame.path, None, frame.line)

    def lines(self, path: Path, cell: int | None) -> Sequence[str]:
        document = self._documents.get(path.resolve())
        return document.lines(cell) if document else [line.rstrip("\n") for line in linecache.getlines(str(path))]

    def text(self, place: Place) -> str:
        return "".join(self.lines(place.path, place.cell)[place.line - 1 : place.line]).strip()

    def mentions(self, texts: Sequence[str]) -> bool:
        return any(text in document.code for document in self._documents.values() for text in texts)

    def files(self) -> list[Path]:
        return list(self._documents)

    def nodes(self, path: Path) -> list[ast.AST]:
        if path not in self._nodes:
            document = self._documents.get(path)
            self._nodes[path] = []
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                code = document.code if document else "\n".join(self.lines(path, None))
                self._nodes[path] = list(ast.walk(ast.parse(code)))
        return self._nodes[path]

    def loops_around(self, lines: Lines) -> list[Lines]:
        return [
            Lines(lines.path, node.lineno, node.end_lineno or node.lineno)
            for node in self.nodes(lines.path)
            if isinstance(node, ast.For | ast.While) and node.lineno <= lines.line <= (node.end_lineno or 0)
        ]
