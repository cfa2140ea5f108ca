"""The cells that a live IPython has run, as a notebook that the engine can check."""

from __future__ import annotations

import contextlib
import json
import linecache
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tflint_perf.source.document import Document

NOTEBOOK_NAME = "session.ipynb"
_TIMED_CELL = "<timed exec>"

_sessions: dict[Any, Session] = {}


@dataclass
class Cell:
    source: str
    identity: str | None = None
    """The front end's id for the cell, which stays the same when the cell is edited."""


class Session:
    """Cell N is `In[N]`. They stand in the order in which they ran, since that is the program."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.cells: list[Cell] = []

    @classmethod
    def of(cls, shell: Any) -> Session:
        session = _sessions.setdefault(shell, cls(shell))
        history = getattr(shell.history_manager, "input_hist_raw", ())
        for source in history[len(session.cells) + 1 :]:
            session.add(Cell(source))
        return session

    @classmethod
    def current(cls) -> Session | None:
        get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
        shell = get_ipython and get_ipython()
        return None if shell is None else cls.of(shell)

    @property
    def path(self) -> Path:
        """In the working directory, from which the kernel imports."""
        return Path.cwd() / NOTEBOOK_NAME

    def add(self, cell: Cell) -> None:
        """Of a cell that is run again and again, the first and the latest stay, so that checks remain quick."""
        earlier = [
            each
            for each in self.cells
            if each.source.strip() == cell.source.strip() or (cell.identity and each.identity == cell.identity)
        ]
        for each in earlier[1:]:
            each.source = ""
        self.cells.append(cell)

    def notebook(self) -> str:
        return json.dumps({"cells": [{"cell_type": "code", "source": cell.source} for cell in self.cells]})

    def data_folders(self) -> list[str]:
        """Patterns for the folders beside the notebook that no import can reach.

        Searching them for code would hold up the cell, for minutes if one is a mounted drive.
        """
        words = {word for cell in self.cells for word in re.findall(r"(?:import|from)\s+(\w+)", cell.source)}
        here = Path.cwd()
        on_path = {Path(entry).absolute() for entry in sys.path}
        patterns = []
        for entry in os.scandir(here):
            with contextlib.suppress(OSError):
                if not entry.is_dir() or entry.name in words or any(p.is_relative_to(entry) for p in on_path):
                    continue
                if not any(inner.name.endswith(".py") for inner in os.scandir(entry)):
                    patterns.append("/" + re.sub(r"([][*?\\ ])", r"\\\1", entry.name) + "/")
        return patterns

    def compiled_names(self, document: Document) -> Iterator[tuple[str, int]]:
        """The file name under which IPython compiled each cell, and the line of `document.code` before its first.

        Each kernel names cells in its own way, but all leave their code with `linecache`.
        """
        transform = self._shell.input_transformer_manager.transform_cell
        offsets = {}
        for number, cell in enumerate(self.cells, 1):
            lines = cell.source.split("\n")
            first = _first_text(lines, 0)
            starts = [first, _first_text(lines, first + 1)] if lines[first].startswith("%%") else [first]
            for start in starts if cell.source.strip() else ():
                offsets[transform("\n".join(lines[start:])).strip()] = document.code_line(number, start)
            if lines[first].split()[:1] == ["%%time"]:
                yield _TIMED_CELL, document.code_line(number, starts[-1])
        for name, entry in list(linecache.cache.items()):
            if len(entry) == 4 and entry[1] is None and (code := "".join(entry[2]).strip()) in offsets:
                yield name, offsets[code]


def _first_text(lines: list[str], start: int) -> int:
    """IPython drops the blank lines that open a cell."""
    return next((index for index in range(start, len(lines)) if lines[index].strip()), min(start, len(lines) - 1))
