"""The process's memory, and the containers of the user's that keep growing."""

from __future__ import annotations

import collections
import contextlib
import itertools
import mmap
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from .. import sites
from ..protocol.recording import Growth

_CONTAINERS = (list, dict, set, collections.deque)
_MOST_NAMES = 300
_DEEPEST = 3
_CGROUPS = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


def resident_bytes() -> int:
    """0 where the platform does not say."""
    with contextlib.suppress(OSError), open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * mmap.PAGESIZE
    if sys.platform == "win32":
        return 0
    import resource

    # Only the peak is known here, which is as good while memory grows.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def free_bytes() -> int | None:
    """What the machine, or the container if that has less, has left."""
    left = []
    with contextlib.suppress(OSError, IndexError, ValueError):
        left.append(int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) * 1024)
    for names in _CGROUPS:
        with contextlib.suppress(OSError, ValueError):
            limit, used = (int(Path("/sys/fs/cgroup", name).read_text()) for name in names)
            left.append(max(limit - used, 0))
    return min(left, default=None)


class Containers:
    """Compares the lengths of the containers that the user's frames can reach, from one look to the next."""

    def __init__(self) -> None:
        self._first_lengths: dict[tuple[str, str], int] = {}
        self.growing: list[Growth] = []

    def look(self, frames: Iterable[FrameType]) -> None:
        seen: set[int] = set()
        growing = []
        for frame in frames:
            path = frame.f_code.co_filename
            for name, container in _containers({**frame.f_globals, **frame.f_locals}, "", _DEEPEST, seen):
                added = len(container) - self._first_lengths.setdefault((path, name), len(container))
                if added > 1:
                    growing.append(
                        Growth(name, sites.user_path(path) or Path(path), added, _size(_newest(container), 2))
                    )
        self.growing = sorted(growing, key=lambda each: -each.items * each.item_bytes)[:3] or self.growing


def _containers(names: dict[Any, Any], prefix: str, depth: int, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Looks only at types and instance dictionaries, so that no property of the user's runs."""
    for name, value in itertools.islice(list(names.items()), _MOST_NAMES):
        if id(value) in seen or not isinstance(name, str) or (name.startswith("_") and not prefix):
            continue
        seen.add(id(value))
        kind = type(value)
        inner = None
        if issubclass(kind, _CONTAINERS):
            yield prefix + name, value
            inner = value if issubclass(kind, dict) and len(value) <= _MOST_NAMES else None
        elif not issubclass(kind, (ModuleType, type)):
            with contextlib.suppress(AttributeError, TypeError):
                inner = object.__getattribute__(value, "__dict__")
        if depth > 1 and isinstance(inner, dict):
            yield from _containers(inner, f"{prefix}{name}.", depth - 1, seen)


def _newest(container: Any) -> Any:
    if isinstance(container, dict):
        return next(reversed(container.values()))
    return next(iter(container)) if isinstance(container, set) else container[-1]


def _size(value: Any, depth: int) -> int:
    if depth and isinstance(value, (list, tuple, dict)):
        parts = list(itertools.islice(value.values() if isinstance(value, dict) else value, 20))
        return sys.getsizeof(value) + sum(_size(part, depth - 1) for part in parts) * len(value) // max(len(parts), 1)
    with contextlib.suppress(AttributeError, TypeError):
        return int(value.shape.num_elements() * value.dtype.size)  # A tensor.
    with contextlib.suppress(AttributeError, TypeError):
        return int(value.nbytes)
    return sys.getsizeof(value)
