"""Gives each file's index, from the cache where its content has not changed."""

from __future__ import annotations

import functools
import json
import time
import weakref
from typing import TYPE_CHECKING

from tflint_perf.engine.cache import Cache
from tflint_perf.engine.prefilter import encoding
from tflint_perf.index.records import FileIndex
from tflint_perf.project.files import SourceFile
from tflint_perf.source.document import UnreadableSource

if TYPE_CHECKING:
    from tflint_perf.index.spellings import LibraryEffects

_SETTLED_NANOSECONDS = 2 * 10**9
"""A file that changed more recently than this could change again and keep its stamp, on a coarse file system."""


class Indexer:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._indexes: weakref.WeakKeyDictionary[SourceFile, FileIndex] = weakref.WeakKeyDictionary()

    def index(self, file: SourceFile) -> FileIndex:
        """Also makes `file.digest` known."""
        if (found := self._indexes.get(file)) is None:
            found = self._indexes[file] = self._look_up(file)
        return found

    def _look_up(self, file: SourceFile) -> FileIndex:
        key = str(file.path)
        stamp, digest, packed = (self._cache.get("index", key) or "\n\n").split("\n", 2)
        if file.stamp and stamp == str(file.stamp) and file.digest in ("", digest):
            file.digest = digest
            return FileIndex(packed)
        content = file.read()
        if file.digest == digest:
            index = FileIndex(packed)
        else:
            from tflint_perf.index.building import build_index, index_of_unreadable

            loaded = file.load(content)
            index = (
                index_of_unreadable(loaded)
                if isinstance(loaded, UnreadableSource)
                else build_index(loaded, self._library)
            )
        if file.buffer is None:
            is_settled = file.stamp and max(file.stamp[1:]) < time.time_ns() - _SETTLED_NANOSECONDS
            self._cache.put("index", key, f"{file.stamp if is_settled else ''}\n{file.digest}\n{index.packed}")
        return index

    @functools.cached_property
    def _library(self) -> LibraryEffects:
        if (stored := self._cache.get("library", "")) is None:
            from tflint_perf.analysis.models import library, registry  # noqa: F401 (importing it registers the models)

            self._cache.put("library", "", stored := json.dumps(registry.emissions()))
        return _library_effects(stored)


@functools.cache
def _library_effects(stored: str) -> LibraryEffects:
    from tflint_perf.index.spellings import LibraryEffects

    patterns, words = json.loads(stored)
    return LibraryEffects(patterns, words, encoding().apis)
