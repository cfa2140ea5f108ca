"""Applies fixes in memory, pass after pass, until none is left to apply."""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from tflint_perf.core.findings import Edit, Finding
from tflint_perf.core.paths import display_path
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.fixing import tracking
from tflint_perf.fixing.conflicts import Batch
from tflint_perf.fixing.plan import Buffers, Change, Plan, is_safe
from tflint_perf.fixing.rewritten import rewrite_all
from tflint_perf.fixing.tracking import Tracked
from tflint_perf.settings.selection import UNREADABLE_SOURCE
from tflint_perf.source.document import CannotRewrite

_SPARE_PASSES = 10


def plan_fixes(
    engine: Engine,
    files: Sequence[Path],
    *,
    unsafe: bool = False,
    only: Callable[[Finding], bool] | None = None,
    follow_trails: bool = False,
    edit_anywhere: bool = False,
    buffers: Buffers | None = None,
) -> Plan:
    """Works out the fixes for `files`. Nothing is written, and the engine is left with `buffers` again.

    `only` chooses among the findings. It is given each as `engine.check` reports it now, however far earlier passes
    have moved it. Without `edit_anywhere`, a fix that edits a file outside `files` is declined.
    """
    passes = _Passes(engine, files, follow_trails, edit_anywhere, buffers or {})
    try:
        return passes.run(lambda each: (unsafe or is_safe(each.current)) and (only is None or only(each.original)))
    finally:
        passes.restore()


class _Passes:
    def __init__(
        self, engine: Engine, files: Sequence[Path], follow_trails: bool, edit_anywhere: bool, buffers: Buffers
    ) -> None:
        self._engine = engine
        self._files = files
        self._follow_trails = follow_trails
        self._edit_anywhere = edit_anywhere
        self._buffers = buffers
        self._names: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(files, key=os.path.islink):
            self._names[os.path.realpath(path)].append(path)
        self._before: dict[Path, bytes] = {}
        self._after: dict[Path, bytes] = {}
        self._groups: dict[Path, Path] = {}
        self._refusals: dict[Finding, str] = {}
        self._fixed: list[Finding] = []
        self._report = engine.check(files, follow_trails=follow_trails)
        self._tracked = tracking.track(self._report.findings, documents_of(engine))

    def run(self, wanted: Callable[[Tracked], bool]) -> Plan:
        found = self._report
        # A pass takes one fix at least, and the bound matters only if fixes keep undoing each other.
        for _ in range(3 * len(found.findings) + _SPARE_PASSES):
            ready = [each for each in self._tracked if each.current.fix and wanted(each) and not self._obstacle(each)]
            if not ready:
                break
            batch = Batch(self._engine.document)
            self._apply_some([each for each in ready if batch.admit(self._edits(each))])
        remaining = [self._as_remaining(each) for each in self._tracked]
        declined = [
            finding
            for each, finding in zip(self._tracked, remaining, strict=True)
            if each.current.fix and not finding.fix and wanted(each)
        ]
        changes = [
            Change(path, self._before[path], after, self._groups[path], tuple(self._names_of(path)[1:]))
            for path, after in sorted(self._after.items())
            if after != self._before[path]
        ]
        fixed = sorted(set(self._fixed) & set(found.findings), key=lambda finding: finding.order)
        report = dataclasses.replace(self._report, findings=tuple(remaining))
        return Plan(tuple(changes), found, tuple(fixed), report, tuple(declined))

    def restore(self) -> None:
        for path in self._before:
            self._show(path, None)

    def _apply_some(self, chosen: Sequence[Tracked]) -> None:
        """Applies `chosen`. If they fail together, halves them until some hold or the one at fault is found."""
        try:
            self._apply(chosen)
        except CannotRewrite as refusal:
            if len(chosen) > 1:
                self._apply_some(chosen[: len(chosen) // 2])
            else:
                self._refusals[chosen[0].original] = refusal.cause

    def _apply(self, chosen: Sequence[Tracked]) -> None:
        edits = list(dict.fromkeys(edit for each in chosen for edit in self._edits(each)))
        contents = rewrite_all(self._engine, edits)
        for path, content in contents.items():
            if path not in self._before:
                self._before[path] = self._engine.document(path).rewrite([])
            self._show(path, content)
        report = self._engine.check(self._files, follow_trails=self._follow_trails)
        tracked = tracking.track(report.findings, documents_of(self._engine))
        by_name = {name: [e for e in edits if e.path == path] for path in contents for name in self._names_of(path)}
        successors = tracking.link(self._tracked, tracked, set(chosen), by_name)
        if cause := _failure(chosen, tracked, successors):
            for path in contents:
                self._show(path, self._after.get(path))
            raise CannotRewrite(cause)
        for each in chosen:
            self._join({edit.path for edit in self._edits(each)})
        self._fixed += [each.original for each in self._tracked if each not in successors]
        self._after |= contents
        self._report, self._tracked = report, tracked

    def _show(self, path: Path, content: bytes | None) -> None:
        for name in self._names_of(path):
            self._engine.set_buffer(name, self._buffers.get(name) if content is None else content)

    def _names_of(self, path: Path) -> list[Path]:
        """The named paths that lead to the same file. Edits go to the first."""
        return self._names.get(os.path.realpath(path), [path])

    def _edits(self, tracked: Tracked) -> list[Edit]:
        edits = tracked.current.fix.edits if tracked.current.fix else ()
        return [dataclasses.replace(edit, path=self._names_of(edit.path)[0]) for edit in edits]

    def _join(self, paths: set[Path]) -> None:
        merged = {self._groups.setdefault(path, path) for path in paths}
        self._groups |= {path: min(merged) for path, group in self._groups.items() if group in merged}

    def _obstacle(self, tracked: Tracked) -> str | None:
        if cause := self._refusals.get(tracked.original):
            return f"the fix was tried, but {cause}"
        others = {edit.path for edit in self._edits(tracked) if os.path.realpath(edit.path) not in self._names}
        if others and not self._edit_anywhere:
            return f"the fix edits {' and '.join(sorted(map(display_path, others)))}, outside the files being fixed"
        return None

    def _as_remaining(self, tracked: Tracked) -> Finding:
        obstacle = tracked.current.fix and self._obstacle(tracked)
        return dataclasses.replace(tracked.current, fix=None, no_fix_reason=obstacle) if obstacle else tracked.current


def _failure(chosen: Sequence[Tracked], now: Sequence[Tracked], successors: dict[Tracked, Tracked]) -> str | None:
    known = set(successors.values())
    if any(each.current.code == UNREADABLE_SOURCE and each not in known for each in now):
        return "the result could not be analysed"
    # A finding that several scripts cause comes back by way of the next script, and that is progress.
    if any(each in successors and _route(successors[each]) == _route(each) for each in chosen):
        return "it did not remove the finding"
    return None


def _route(tracked: Tracked) -> set[Path]:
    return {step.path for step in tracked.current.trail} - {tracked.current.path}
