"""How paths are shown."""

from __future__ import annotations

import os
from pathlib import Path


def display_path(path: Path, start: Path | None = None) -> str:
    """`path` relative to `start` or the working directory, with `/`."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:  # On another Windows drive.
        return path.as_posix()


def display_place(path: Path, cell: int | None, line: int, column: int | None = None) -> str:
    """Like `train.py:12:5`, or `train.ipynb:cell 3:12:5`."""
    parts = (display_path(path), None if cell is None else f"cell {cell}", line, column)
    return ":".join(str(part) for part in parts if part is not None)
