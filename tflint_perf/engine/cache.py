"""Stored results: one JSON file for each project and set of rules. It is only ever read as data.

A file that is damaged, unreadable or from other code counts as empty, and one that cannot be written is done without.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tflint_perf.core.findings import Edit, Finding, Fix, TrailStep
from tflint_perf.core.version import VERSION
from tflint_perf.engine.results import Candidate, RootResult

FOLDER_VARIABLE = "TFLINT_PERF_CACHE_DIR"
_UNUSED_SECONDS = 30 * 24 * 3600
_path = functools.lru_cache(maxsize=4096)(Path)
"""Results name the same few files again and again, and a `Path` is slow to make."""


class Entry(NamedTuple):
    """What is known about one root."""

    whole_digest: str
    """Of the whole project. Each digest is slower to check than the last, and unchanged more often."""
    imports_digest: str
    """Of all that the root imports."""
    inputs_digest: str
    """Of the gate's verdict and the files that the analysis read."""
    result: RootResult


def digest(parts: Iterable[object]) -> str:
    text = "\n".join(map(str, parts))
    return hashlib.sha1(text.encode("utf-8", "surrogatepass"), usedforsecurity=False).hexdigest()[:20]


@functools.cache
def _tool_digest() -> str:
    """The version alone would miss an edit to a checkout, or another parser."""
    import importlib.util

    stamps: list[object] = [VERSION, sys.version]
    for package in ("tflint_perf", "tflint_perf.rules"):
        for folder, subfolders, names in os.walk(sys.modules[package].__path__[0]):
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


class CacheFile:
    def __init__(self, root: Path, codes: Iterable[str]) -> None:
        self._path = _folder() / f"{digest([root, *codes])}.json"

    def load(self) -> tuple[dict[str, Any], dict[Path, Entry]]:
        """Each file's scan by content digest, and each root's entry."""
        try:
            check, _, text = self._path.read_text(encoding="ascii").partition("\n")
            if check != digest([_tool_digest(), text]):
                return {}, {}
            scans, roots = json.loads(text)
            return dict(scans), {_path(root): Entry(a, b, c, _result_from(data)) for root, a, b, c, data in roots}
        except (OSError, ValueError, TypeError, RecursionError):
            return {}, {}

    def save(self, scans: dict[str, Any], entries: dict[Path, Entry]) -> None:
        import dataclasses

        def plain(value: Any) -> object:
            return (
                str(value) if isinstance(value, Path) else [getattr(value, f.name) for f in dataclasses.fields(value)]
            )

        text = json.dumps([scans, [[root, *entry] for root, entry in entries.items()]], default=plain)
        # Renaming is atomic, so concurrent runs leave one whole file or the other.
        draft = self._path.with_suffix(f".{os.getpid()}.{time.monotonic_ns()}.json")
        with contextlib.suppress(OSError):
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_text(f"{digest([_tool_digest(), text])}\n{text}", encoding="ascii")
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
            self._drop_unused()

    def _drop_unused(self) -> None:
        for other in self._path.parent.glob("[0-9a-f]" * 20 + ".json"):
            if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                other.unlink()


def _result_from(data: Any) -> RootResult:
    candidates, called, switched, notes, read, asked = data
    return RootResult(
        [Candidate(_finding_from(*finding), tuple(assumed)) for finding, assumed in candidates],
        called,
        [(code, _path(path), line) for code, path, line in switched],
        [(_path(path), line, text) for path, line, text in notes],
        [_path(path) for path in read],
        [(_path(path), name, mask) for path, name, mask in asked],
    )


def _finding_from(code: str, rule: str, message: str, path: str, *rest: Any) -> Finding:
    cell, line, column, end_line, end_column, steps, fix, why, *plain = rest
    trail = tuple(TrailStep(_path(step[0]), *step[1:]) for step in steps)
    fix = fix and Fix(fix[0], fix[1], tuple(Edit(_path(edit[0]), *edit[1:]) for edit in fix[2]))
    return Finding(code, rule, message, _path(path), cell, line, column, end_line, end_column, trail, fix, why, *plain)
