"""Which real files the script has deleted or renamed. A journal in scratch shares this among its processes."""

from __future__ import annotations

import json
import os
import threading
from types import SimpleNamespace

real = SimpleNamespace(**vars(os))
"""The `os` module as it was before `python_io` changed it."""
BINARY = getattr(os, "O_BINARY", 0)


class Moves:
    """Names are absolute, as the script sees them."""

    def __init__(self, journal: str) -> None:
        self._journal = journal
        self._read = 0
        self._reading = threading.RLock()
        self._origins: dict[str, str | None] = {}
        """For a name and all beneath it, the real path that now stands there, or None for nothing."""
        self._parents: set[str] = set()
        """Every folder above one of those names, so that deleting a file needs no search."""
        self._append(b"")

    def origin(self, name: str) -> str | None:
        """The real path that shows through at a name."""
        top = name
        while self._origins:
            if top in self._origins:
                origin = self._origins[top]
                return origin and origin + name[len(top) :]
            top, last = os.path.split(top)
            if not last:
                break
        return name

    def arrived_in(self, folder: str) -> list[str]:
        moved = [os.path.split(name) for name, origin in list(self._origins.items()) if origin]
        return [entry for parent, entry in moved if parent == folder]

    def has_within(self, folder: str) -> bool:
        return folder in self._parents

    def record(self, old: str, new: str | None) -> None:
        """A rename or, without `new`, a deletion."""
        self._append(json.dumps([old, new]).encode() + b"\n")
        self.catch_up()

    def catch_up(self) -> None:
        if real.stat(self._journal).st_size == self._read:
            return
        with self._reading, open(real.open(self._journal, os.O_RDONLY | BINARY), "rb") as file:
            file.seek(self._read)
            for line in file:
                if line.endswith(b"\n"):
                    self._read += len(line)
                    self._apply(*json.loads(line))

    def _apply(self, old: str, new: str | None) -> None:
        origin, inside = self.origin(old), self._take_inside(old)
        self._set(old, None)
        if new is not None:
            self._take_inside(new)
            for name, each in {old: origin, **inside}.items():
                self._set(new + name[len(old) :], each)

    def _take_inside(self, folder: str) -> dict[str, str | None]:
        if folder not in self._parents:
            return {}
        return {name: self._origins.pop(name) for name in list(self._origins) if name.startswith(folder + os.sep)}

    def _set(self, name: str, origin: str | None) -> None:
        self._origins[name] = origin
        while (name := os.path.dirname(name)) not in self._parents:
            self._parents.add(name)

    def _append(self, data: bytes) -> None:
        handle = real.open(self._journal, os.O_WRONLY | os.O_CREAT | os.O_APPEND | BINARY, 0o600)
        try:
            real.write(handle, data)
        finally:
            real.close(handle)
