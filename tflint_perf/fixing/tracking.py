"""Recognises a finding again after edits have moved it."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.core.findings import Edit, Finding
from tflint_perf.engine.places import Documents
from tflint_perf.settings.selection import UNREADABLE_SOURCE
from tflint_perf.source.document import Document


@dataclass(eq=False)
class Tracked:
    current: Finding
    original: Finding
    """As it was first seen."""
    document: Document | None

    @property
    def text(self) -> str:
        """The lines that it marks, without whitespace."""
        found = self.current
        lines = self.document.lines(found.cell)[found.line - 1 : found.end_line] if self.document else ()
        return "".join("".join(lines).split())


def track(findings: Sequence[Finding], documents: Documents) -> list[Tracked]:
    return [Tracked(finding, finding, documents(finding.path)) for finding in findings]


def link(
    old: Sequence[Tracked], new: Sequence[Tracked], fixed: Collection[Tracked], edits: Mapping[Path, Sequence[Edit]]
) -> dict[Tracked, Tracked]:
    """Passes `original` on from `old` to `new`, and returns the successor of each old finding that is still there."""
    successors: dict[Tracked, Tracked] = {}
    left_alone = [each for each in old if each not in fixed]
    alike = _grouped(old, _by_rule)
    familiar = [
        each for each in new if not _is_uncovered(each, alike[_by_rule(each)], edits.get(each.current.path, ()))
    ]
    # Among look-alikes, the ones that remain are taken to be those that no fix was applied to.
    for key in (_by_text, _by_rule):
        for earlier, later in ((left_alone, new), (old, familiar)):
            _pair([each for each in earlier if each not in successors], later, key, successors)
    return successors


def _is_uncovered(new: Tracked, earlier: Sequence[Tracked], edits: Sequence[Edit]) -> bool:
    """Whether it is on code that the edits did not write, and that its rule had not reported."""
    before, after = earlier[0].document if earlier else None, new.document
    if before is None or after is None or new.current.code == UNREADABLE_SOURCE:
        return False
    # A notebook's code may gain or lose a line end between cells, and then offsets do not carry over.
    if len(after.code) - len(before.code) != sum(len(edit.text) - (edit.end - edit.start) for edit in edits):
        return False
    at = _offset_before(_last_character(new.current, after), edits)
    return at is not None and all(_last_character(each.current, before) != at for each in earlier)


def _last_character(finding: Finding, document: Document) -> int:
    """The calls of a chain all start at one place, so it is the end that tells them apart."""
    return document.line_starts[document.code_line(finding.cell, finding.end_line) - 1] + finding.end_column - 2


def _offset_before(offset: int, edits: Sequence[Edit]) -> int | None:
    """Where a character was before `edits`. None if they wrote it."""
    growth = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if offset < edit.start + growth:
            break
        if offset < edit.start + growth + len(edit.text):
            return None
        growth += len(edit.text) - (edit.end - edit.start)
    return offset - growth


def _pair(
    old: Sequence[Tracked],
    new: Sequence[Tracked],
    key: Callable[[Tracked], Hashable],
    successors: dict[Tracked, Tracked],
) -> None:
    taken = set(successors.values())
    waiting = _grouped([each for each in new if each not in taken], key)
    for each in old:
        if queue := waiting[key(each)]:
            successors[each] = queue.popleft()
            successors[each].original = each.original


def _grouped(tracked: Sequence[Tracked], key: Callable[[Tracked], Hashable]) -> dict[Hashable, deque[Tracked]]:
    groups: dict[Hashable, deque[Tracked]] = defaultdict(deque)
    for each in tracked:
        groups[key(each)].append(each)
    return groups


def _by_rule(tracked: Tracked) -> Hashable:
    return tracked.current.path, tracked.current.code


def _by_text(tracked: Tracked) -> Hashable:
    return _by_rule(tracked), tracked.current.cell, tracked.text
