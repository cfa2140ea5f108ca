"""What fixing would do, before anything is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.core.findings import Finding, Report
from tflint_perf.engine import Engine

Buffers = Mapping[Path, bytes | str]
"""The unsaved text that an engine held before fixing began."""


@dataclass(frozen=True)
class Change:
    """One file's whole content, before and after."""

    path: Path
    before: bytes
    after: bytes
    group: Path
    """Files that one fix spans share a group, and are written together or not at all."""
    links: tuple[Path, ...] = ()
    """Other named paths that lead to the same file."""


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...]
    found: Report
    """The check of the files as they are."""
    fixed: tuple[Finding, ...]
    """The findings that the changes remove, at their places in `found`."""
    remaining: Report
    """The check of the changed files. A fix that could not be applied has given way to `no_fix_reason`."""
    declined: tuple[Finding, ...] = ()
    """Those of `remaining` whose fix was wanted but could not be applied."""

    def limited_to(self, changes: Sequence[Change], remaining: Report) -> Plan:
        """What became of the plan, if only `changes` were made and a new check gave `remaining`."""
        lost = {change.path for change in self.changes if change not in changes}
        fixed = [
            finding
            for finding in self.fixed
            if lost.isdisjoint([edit.path for edit in finding.fix.edits] if finding.fix else [finding.path])
        ]
        return Plan(tuple(changes), self.found, tuple(fixed), remaining)


def is_safe(finding: Finding) -> bool:
    return finding.fix is not None and finding.fix.safety == "safe"


@contextmanager
def showing(engine: Engine, changes: Sequence[Change], buffers: Buffers | None = None) -> Iterator[None]:
    """Lets the engine see the changed files for a while, as the places in `Plan.remaining` need."""
    contents = {path: change.after for change in changes for path in (change.path, *change.links)}
    try:
        for path, content in contents.items():
            engine.set_buffer(path, content)
        yield
    finally:
        for path in contents:
            engine.set_buffer(path, (buffers or {}).get(path))
