"""Which of the user's lines is running."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from . import private, state
from .protocol.records import Lines

_CHECKER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
_DEEPEST = 12

converted_lines: dict[tuple[str, int], tuple[str, int]] = {}
"""From a line that AutoGraph generated to the line that it came from."""
_cells: dict[str, tuple[Path, int]] = {}


def add_cell(filename: str, notebook: Path, offset: int) -> None:
    """Line N of the code that IPython compiled under `filename` is line `offset + N` of the notebook's joined cells."""
    _cells[filename] = notebook, offset
    user_path.cache_clear()


class Place(NamedTuple):
    stack: tuple[Lines, ...]
    """The user's frames, innermost first."""
    direct: bool
    """The user's code made the call itself, with no library between."""


def here() -> Place:
    place = place_of(traceback.walk_stack(sys._getframe(1)))
    caller = state.strategy_run.outermost
    if caller is not None and caller.place.stack[-1:] != place.stack[-1:]:
        return Place(place.stack + caller.place.stack, place.direct)  # A replica's thread starts at the step.
    return place


def place_of(frames: Iterable[tuple[FrameType, int]]) -> Place:
    stack: list[Lines] = []
    direct = True
    for frame, line in frames:
        filename = frame.f_code.co_filename
        origin = converted_lines.get((filename, line))
        path = user_path(origin[0] if origin else filename)
        if path is None:
            direct = direct and (bool(stack) or _is_transparent(filename))
        elif origin or frame.f_code.co_name != "<genexpr>":
            filename, line = origin or (filename, line)
            offset = _cells[filename][1] if filename in _cells else 0
            stack.append(Lines(path, *(offset + each for each in _lines(filename, line, bool(origin)))))
            if len(stack) == _DEEPEST:
                break
    return Place(tuple(stack), direct and bool(stack))


def user_line(filename: str, line: int) -> tuple[Path, int] | None:
    path = user_path(filename)
    return None if path is None else (path, line + _cells[filename][1] if filename in _cells else line)


@functools.cache
def user_path(filename: str) -> Path | None:
    """The user's file that code with this file name stands for, or None for a library's."""
    request = state.request
    if filename in _cells:
        return _cells[filename][0]
    for original, copy in request.copies.items():
        if filename == str(copy):
            return original
    if filename.startswith(("<", _CHECKER)):
        return None
    path = Path(os.path.realpath(filename))
    if path == request.script or path in request.probes:
        return path
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    generated = request.scratch in path.parents
    return None if installed or generated or str(path).startswith(_STANDARD_LIBRARY) or not path.is_file() else path


@functools.cache
def _is_transparent(filename: str) -> bool:
    return filename.startswith(_CHECKER) or any(part in filename.replace(os.sep, "/") for part in private.WRAPPER_FILES)


@functools.cache
def _lines(filename: str, line: int, converted: bool) -> tuple[int, int]:
    """The lines on which a call may be, when a frame names this one.

    AutoGraph names only the statement, and Python before 3.11 applies a decorator on the line of the `def`.
    """
    if not converted and sys.version_info >= (3, 11):
        return line, line
    for node in _statements(filename):
        if isinstance(node, ast.FunctionDef) and node.lineno == line and node.decorator_list:
            return node.decorator_list[0].lineno, line
        if converted and not hasattr(node, "body") and node.lineno <= line <= (node.end_lineno or 0):
            return node.lineno, node.end_lineno or line
    return line, line


@functools.cache
def _statements(filename: str) -> list[ast.stmt]:
    try:
        nodes: Iterator[ast.AST] = ast.walk(ast.parse("".join(linecache.getlines(filename))))
    except (SyntaxError, ValueError):
        return []
    return [node for node in nodes if isinstance(node, ast.stmt)]


state.on_reset(_cells.clear, user_path.cache_clear, _lines.cache_clear, _statements.cache_clear)
