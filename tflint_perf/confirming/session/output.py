"""Reads what the script printed: its last lines, and the writes that the kernel denied."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

_LAST_LINES = 12
_MOST_BYTES = 2**22
_CHATTER = re.compile(
    r"[IW]\d{4} \d\d:|\d{4}-\d\d-\d\d [\d:.]+: [IW] |WARNING: All log messages before|To enable the following instr"
    r"|=== Source Location Trace|external/\S+:\d+$"
)
_NO_DRIVER = "failed call to cuInit"
_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x08+")
_DENIED = "Permission denied"
_QUOTED = re.compile("['\"`\u2018]([^'\"`\u2019]+)['\"\u2019]")
_BEFORE_DENIAL = re.compile(rf"([^\s:;']+)[:;]? \(?{_DENIED}")


def read_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_BYTES))
        text = _ESCAPE.sub("", file.read().decode(errors="replace"))
    return [line for line in (line.rstrip().rpartition("\r")[2] for line in text.split("\n")) if line.strip()]


def last_lines(lines: list[str]) -> list[str]:
    expects_gpu = shutil.which("nvidia-smi") is not None
    kept = (line[:300] for line in lines if not _CHATTER.match(line) and (expects_gpu or _NO_DRIVER not in line))
    return [line for line, _ in itertools.groupby(kept)][-_LAST_LINES:]


def denied_paths(lines: Iterable[str], folder: Path) -> list[Path]:
    """The paths in complaints of a lacking permission that the user does have. `folder` is where the script ran."""
    paths = (Path(os.path.abspath(folder / name)) for line in lines if _DENIED in line for name in _names_in(line))
    return [path for path in dict.fromkeys(paths) if _could_write(path)]


def _names_in(line: str) -> Iterator[str]:
    """In `mv 'a' to 'b'` and the like, the last name is the one being written."""
    yield from (_QUOTED.findall(line) or _BEFORE_DENIAL.findall(line))[-1:]


def _could_write(path: Path) -> bool:
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    return os.access(nearest, os.R_OK | os.W_OK)
