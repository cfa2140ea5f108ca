"""A user's file as text to analyse, and the way back from edits of that text to the file's bytes."""

from __future__ import annotations

import abc
import bisect
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.core.findings import Edit


class UnreadableSource(Exception):
    """The file cannot be turned into text. `line` and `column` count from 1."""

    def __init__(self, cause: str, line: int = 1, column: int = 1) -> None:
        super().__init__(cause, line, column)
        self.cause, self.line, self.column = cause, line, column

    def __str__(self) -> str:
        return self.cause


class CannotRewrite(Exception):
    """The edits cannot be written back without changing something else."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


class Problem(NamedTuple):
    """A notebook cell that was left out because it does not parse."""

    cell: int
    line: int
    column: int
    cause: str


class Document(abc.ABC):
    """A script or a notebook."""

    path: Path
    text: str
    """The whole file, decoded and without a BOM, with its own line ends."""
    code: str
    """The Python to analyse: LF line ends, and columns as in the user's text."""
    problems: tuple[Problem, ...] = ()
    magics: Sequence[str] = ()
    """The IPython commands: lines that start with `!` or `%`."""
    needs_ipython: bool = False
    """Python cannot run the file as it is, but it can run `code`."""
    skip_reason: str | None = None
    """Why there is no code although the file is sound, as in a notebook in another language."""
    ran_on_tensorflow_1: bool = False
    """A notebook's kernel was Python 2, or its saved output has multi-backend Keras's greeting."""

    @abc.abstractmethod
    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell, and the line within it, of a line of `code`."""

    @abc.abstractmethod
    def code_line(self, cell: int | None, line: int) -> int:
        """The inverse of `locate`."""

    @abc.abstractmethod
    def lines(self, cell: int | None) -> Sequence[str]:
        """The user's own lines of a script or a cell, without their ends."""

    @abc.abstractmethod
    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        """The file after `edits`, with every other byte unchanged. Raises `CannotRewrite`."""

    @abc.abstractmethod
    def _validate(self, edits: Sequence[Edit]) -> object:
        """Raises `CannotRewrite` if `rewrite` would."""

    def can_rewrite(self, edits: Sequence[Edit]) -> str | None:
        """Why `edits` cannot be applied, or None if they can."""
        try:
            self._validate(edits)
        except CannotRewrite as refusal:
            return refusal.cause
        return None

    def line_text(self, cell: int | None, line: int) -> str:
        """The user's own line, or "" if there is none."""
        lines = self.lines(cell)
        return lines[line - 1] if 1 <= line <= len(lines) else ""

    def file_line(self, cell: int | None, line: int) -> int:
        """The line of `text` that holds a cell's line, for tools that show a notebook as JSON."""
        return line

    @functools.cached_property
    def line_starts(self) -> list[int]:
        """The offset in `code` of each line."""
        return [0, *itertools.accumulate(len(line) + 1 for line in self.code.split("\n")[:-1])]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset in `code`, both counted from 0."""
        index = bisect.bisect_right(self.line_starts, offset) - 1
        return index, offset - self.line_starts[index]

    def _in_order(self, edits: Sequence[Edit]) -> list[Edit]:
        ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))
        reached = 0
        for edit in ordered:
            if not reached <= edit.start <= edit.end <= len(self.code):
                raise CannotRewrite("the edits overlap or lie outside the file")
            reached = edit.end
        return ordered
