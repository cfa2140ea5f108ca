"""Which fixes can share a pass. The others wait, and are planned again on the changed code."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tflint_perf.core.findings import Edit
from tflint_perf.source.document import Document

_WORD = re.compile(r"[^\W\d]\w*")


class Batch:
    """Edits that do not get in each other's way."""

    def __init__(self, document: Callable[[Path], Document]) -> None:
        self._document = document
        self._edits: dict[Path, list[Edit]] = defaultdict(list)
        self._words: dict[Path, set[str]] = {}
        self._introduced: set[tuple[Path, str]] = set()

    def admit(self, edits: Sequence[Edit]) -> bool:
        """Take all of one fix's edits or none. An edit that two fixes share, such as an import, is made once."""
        fresh = [edit for edit in edits if edit not in self._edits[edit.path]]
        # Each fix picked its new names unaware of the other's.
        introduced = set(self._new_words(fresh))
        if introduced & self._introduced or any(_touch(old, new) for new in fresh for old in self._edits[new.path]):
            return False
        self._introduced |= introduced
        for edit in fresh:
            self._edits[edit.path].append(edit)
        return True

    def _new_words(self, edits: Iterable[Edit]) -> Iterator[tuple[Path, str]]:
        for edit in edits:
            if edit.path not in self._words:
                self._words[edit.path] = set(_WORD.findall(self._document(edit.path).code))
            yield from ((edit.path, word) for word in set(_WORD.findall(edit.text)) - self._words[edit.path])


def _touch(one: Edit, other: Edit) -> bool:
    return one.start <= other.end and other.start <= one.end
