"""One file of a project, with everything about it worked out on first use."""

from __future__ import annotations

import hashlib
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tflint_perf.project.scan import Import, Segment, for_matching, imports_in, outline, words_in
from tflint_perf.source.document import Document, UnreadableSource
from tflint_perf.source.lexing import python_accepts, without_prose
from tflint_perf.source.loading import MAX_NOTEBOOK_SIZE, MAX_SCRIPT_SIZE, load_document

_TEST_NAME = re.compile(r"test_.*|.*_tests?|tests?|conftest")
_TEST_CONTENT = re.compile(
    r"\b(unittest|pytest|absltest|parameterized)\b|TestCase\b|\btest\.main\(|^def test_\w+\(\)|def test_\w+\(self\b",
    re.MULTILINE,
)


class Summary(NamedTuple):
    """What every run needs to know about every file, and so what the cache keeps for it."""

    imports: list[Import]
    is_test: bool
    problems: list[tuple[int | None, int, int, str]]
    """The cell, line, column and cause of whatever keeps the file, or a cell of it, from being read at all."""
    skip_reason: str | None


class SourceFile:
    def __init__(self, path: Path, buffer: bytes | str | None = None) -> None:
        self.path = path
        self.buffer = buffer
        self.stamp: tuple[int, int, int] | None = None
        """How the file stood on disk when it was read."""
        self.scanned_by: object = None

    @cached_property
    def _content(self) -> bytes | str | UnreadableSource:
        if self.buffer is not None:
            return self.buffer
        self.stamp = stamp_of(self.path)
        try:
            limit = MAX_NOTEBOOK_SIZE if self.path.name.lower().endswith(".ipynb") else MAX_SCRIPT_SIZE
            with open(self.path, "rb") as file:
                # Just enough of an oversized file for `load_document` to refuse it.
                return file.read(limit + 1 if self.stamp and self.stamp[0] > limit else -1)
        except OSError as error:
            return UnreadableSource(error.strerror or str(error))

    @cached_property
    def digest(self) -> str:
        content = self._content
        data = content if isinstance(content, bytes) else str(content).encode("utf-8", "surrogatepass")
        return hashlib.sha1(data, usedforsecurity=False).hexdigest()[:20]

    @cached_property
    def _loaded(self) -> Document | UnreadableSource:
        try:
            return (
                self._content
                if isinstance(self._content, UnreadableSource)
                else load_document(self.path, self._content)
            )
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
    def summary(self) -> Summary:
        if error := self.load_error:
            return Summary([], False, [(None, error.line, error.column, error.cause)], None)
        # In machine learning, `test.py` is as often an evaluation script, so the name alone does not make a unit test.
        is_test = bool(_TEST_NAME.fullmatch(self.path.stem) and _TEST_CONTENT.search(self.bare_code))
        return Summary(imports_in(self.bare_code), is_test, list(self.document.problems), self.document.skip_reason)

    @cached_property
    def parses(self) -> bool:
        """Whether this interpreter's own parser takes it. Whoever knows already may set it."""
        return self.load_error is None and python_accepts(self.document.code)

    @cached_property
    def bare_code(self) -> str:
        code = "" if self.load_error else without_prose(self.document.code)
        # Python counts indentation afresh after a form feed.
        return re.sub(r"(?m)^[ \t\f]*\f", "", code) if "\f" in code else code

    @property
    def imports(self) -> list[Import]:
        return self.summary.imports

    @cached_property
    def packages(self) -> frozenset[str]:
        """The top-level names that it imports absolutely."""
        return frozenset(entry.module.partition(".")[0] for entry in self.imports if not entry.level)

    @cached_property
    def text_for_matching(self) -> str:
        return for_matching(self.bare_code)

    @cached_property
    def words(self) -> frozenset[str]:
        return words_in(self.text_for_matching)

    @cached_property
    def segments(self) -> list[Segment]:
        return outline(self.text_for_matching)


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
