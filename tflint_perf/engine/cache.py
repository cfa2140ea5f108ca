"""Stored indexes and results: one SQLite file for each project, which any number of processes can share.

A file that is damaged, unreadable or from other code counts as empty, and one that cannot be written is done without.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from tflint_perf.core.version import VERSION
from tflint_perf.index.records import digest

FOLDER_VARIABLE = "TFLINT_PERF_CACHE_DIR"
_UNUSED_SECONDS = 30 * 24 * 3600
_BUSY_SECONDS = 5
_CHECKED = ("analysis", "core", "engine", "index", "project", "rewriting", "rule_api", "settings", "source")


@functools.cache
def _tool_digest() -> str:
    """The version alone would miss an edit to a checkout, or another parser."""
    import importlib.util

    stamps: list[object] = [VERSION, sys.version]
    package = sys.modules["tflint_perf"].__path__[0]
    for top in (*(os.path.join(package, name) for name in _CHECKED), sys.modules["tflint_perf.rules"].__path__[0]):
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
            stamps += [
                os.stat(os.path.join(folder, name)).st_mtime_ns for name in sorted(names) if name.endswith(".py")
            ]
    parser = importlib.util.find_spec("libcst")
    return digest([*stamps, parser and parser.origin and os.stat(parser.origin).st_mtime_ns])


def _folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("tflint-perf", appauthor=False)


class Cache:
    """Texts by section and key. Without a `root`, it keeps them in memory only."""

    def __init__(self, root: Path | None) -> None:
        self._path = root and _folder() / f"{digest([root, _tool_digest()])}.sqlite"
        self._sections: dict[str, dict[str, str]] = {}
        self._unsaved: dict[tuple[str, str], str] = {}

    def section(self, name: str) -> dict[str, str]:
        if name not in self._sections:
            self._sections[name] = self._select("section = ?", name)
        return self._sections[name]

    def get(self, section: str, key: str) -> str | None:
        return self.section(section).get(key)

    def get_afresh(self, section: str, key: str) -> str | None:
        """What another process may have stored since the section was read."""
        return self._select("section = ? AND key = ?", section, _storable(key)).get(key)

    def put(self, section: str, key: str, text: str) -> None:
        if self.get(section, key) != text:
            self._sections[section][key] = self._unsaved[section, key] = text

    def discard(self) -> None:
        """Forget what was put since the last `save`."""
        for section, key in self._unsaved:
            del self._sections[section][key]
        self._unsaved = {}

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if not (self._path and unsaved):
            return
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self._path.exists():
                _drop_unused(self._path.parent)
        rows = [(section, _storable(key), text, _checksum(key, text)) for (section, key), text in unsaved.items()]
        with self._tolerating_faults(), contextlib.closing(self._connect()) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS texts (section, key, text, sum, PRIMARY KEY (section, key))")
            database.executemany("INSERT OR REPLACE INTO texts VALUES (?, ?, ?, ?)", rows)

    def _select(self, condition: str, *values: str | bytes) -> dict[str, str]:
        if self._path and self._path.is_file():
            with self._tolerating_faults(), contextlib.closing(self._connect()) as database:
                rows = database.execute(f"SELECT key, text, sum FROM texts WHERE {condition}", values)
                decoded = ((os.fsdecode(key), text, checksum) for key, text, checksum in rows)
                return {key: text for key, text, checksum in decoded if checksum == _checksum(key, text)}
        return {}

    def _connect(self) -> sqlite3.Connection:
        """A connection lasts for one statement or transaction, because it would not survive a host's `fork`."""
        return sqlite3.connect(str(self._path), timeout=_BUSY_SECONDS)

    @contextlib.contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError:
            pass  # It is locked, read-only or still empty.
        except (sqlite3.DatabaseError, TypeError, ValueError, AttributeError):
            with contextlib.suppress(OSError):
                os.unlink(str(self._path))


def _storable(key: str) -> bytes:
    """A key holds a file's name, which need not be valid Unicode."""
    return os.fsencode(key)


def _checksum(key: str, text: str) -> int:
    return zlib.crc32(text.encode("ascii"), zlib.crc32(_storable(key)))


def _drop_unused(folder: Path) -> None:
    for other in folder.glob("[0-9a-f]" * 20 + ".*"):
        if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
            other.unlink()
