"""One file of a project. Its content is kept only once something has asked for its document."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path

from tflint_perf.source.document import Document, UnreadableSource
from tflint_perf.source.loading import MAX_NOTEBOOK_SIZE, MAX_SCRIPT_SIZE, load_document

Stamp = tuple[int, int, int]
"""Size, and the times of the last change of content and of status."""


class SourceFile:
    def __init__(self, path: Path, buffer: bytes | str | None = None) -> None:
        self.path = path
        self.buffer = buffer
        self.stamp = None if buffer is not None else stamp_of(path)
        self.digest = ""
        """Of its content, once that has been read or found in the cache under the same stamp."""
        self.changed_meanwhile = False
        """Two reads gave different content, so nothing that rests on it may be stored."""

    def read(self) -> bytes | str | UnreadableSource:
        content = self._from_disk() if self.buffer is None else self.buffer
        data = content if isinstance(content, bytes) else str(content).encode("utf-8", "surrogatepass")
        digest = hashlib.sha1(data, usedforsecurity=False).hexdigest()[:20]
        self.changed_meanwhile |= self.digest not in ("", digest)
        self.digest = digest
        return content

    def load(self, content: bytes | str | UnreadableSource) -> Document | UnreadableSource:
        try:
            return content if isinstance(content, UnreadableSource) else load_document(self.path, content)
        except UnreadableSource as error:
            return error

    @property
    def document(self) -> Document:
        if isinstance(self._loaded, UnreadableSource):
            raise self._loaded.with_traceback(None)
        return self._loaded

    @property
    def load_error(self) -> UnreadableSource | None:
        return self._loaded if isinstance(self._loaded, UnreadableSource) else None

    @cached_property
    def _loaded(self) -> Document | UnreadableSource:
        content = self.read()
        # Findings and edits that were worked out for the earlier content would not fit.
        return (
            UnreadableSource("it changed while it was being checked") if self.changed_meanwhile else self.load(content)
        )

    def _from_disk(self) -> bytes | UnreadableSource:
        limit = MAX_NOTEBOOK_SIZE if self.path.name.lower().endswith(".ipynb") else MAX_SCRIPT_SIZE
        try:
            with open(self.path, "rb") as file:
                # Just enough of an oversized file for `load_document` to refuse it.
                return file.read(limit + 1 if self.stamp and self.stamp[0] > limit else -1)
        except OSError as error:
            return UnreadableSource(error.strerror or str(error))


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
