"""The result of analysing one entry module, as plain data that can be cached or sent between processes."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tflint_perf.core.findings import IMPACTS, Edit, Finding, Fix, TrailStep
from tflint_perf.settings.selection import UNREADABLE_SOURCE

as_path = functools.lru_cache(maxsize=4096)(Path)
"""Results name the same few files again and again, and a `Path` is slow to make."""


class Candidate(NamedTuple):
    finding: Finding
    assumes_uncalled: tuple[str, ...]
    """The functions that were entered with unknown arguments. A real call of any of them overrules the finding."""


@dataclass
class Dependencies:
    """What the analysis looked at. Files are named by strings, since most runs never look at these."""

    whole_files: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    """The files whose statements were run."""
    bodies: dict[str, list[str]] = field(default_factory=dict)
    """The functions that were followed, by file."""
    summaries: dict[str, list[str]] = field(default_factory=dict)
    """The names that were looked up, by file."""
    targets: list[str] = field(default_factory=list)
    submodules: dict[str, list[str]] = field(default_factory=dict)
    """The names that were looked for in each package's folder."""
    starred: dict[str, list[str]] = field(default_factory=dict)
    """The names that were looked for in each module that is imported with a star."""
    has_positions: bool = False
    """The result has findings, whose words may name the line of any code that was run."""


@dataclass
class ModuleResult:
    candidates: list[Candidate] = field(default_factory=list)
    called: list[str] = field(default_factory=list)
    """The functions that this program really calls."""
    switched: list[tuple[str, Path, int]] = field(default_factory=list)
    notes: list[tuple[Path, int, str]] = field(default_factory=list)
    outside_imports: list[Path] = field(default_factory=list)
    """The files that it read although it does not import them, as `package.module` can be."""

    def packed(self) -> str:
        return json.dumps(self, default=_plain)

    @classmethod
    def unpacked(cls, text: str) -> ModuleResult:
        candidates, called, switched, notes, outside = json.loads(text)
        return cls(
            [Candidate(_finding_from(*finding), tuple(assumed)) for finding, assumed in candidates],
            called,
            [(code, as_path(path), line) for code, path, line in switched],
            [(as_path(path), line, note) for path, line, note in notes],
            [as_path(path) for path in outside],
        )


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else [getattr(value, f.name) for f in dataclasses.fields(value)]


def _finding_from(code: str, rule: str, message: str, path: str, *rest: Any) -> Finding:
    cell, line, column, end_line, end_column, steps, fix, why, *plain = rest
    trail = tuple(TrailStep(as_path(step[0]), *step[1:]) for step in steps)
    fix = fix and Fix(fix[0], fix[1], tuple(Edit(as_path(edit[0]), *edit[1:]) for edit in fix[2]))
    return Finding(
        code, rule, message, as_path(path), cell, line, column, end_line, end_column, trail, fix, why, *plain
    )


def unreadable(path: Path, cell: int | None, line: int, column: int, cause: str) -> Finding:
    subject = "This file" if cell is None else "This cell"
    message = f"{subject} was not checked: {cause.rstrip('.')}."
    return Finding(UNREADABLE_SOURCE, "unreadable-source", message, path, cell, line, column, line, column + 1)


def standing(results: Iterable[ModuleResult], called: set[str]) -> list[Finding]:
    """The findings that no real call overrules, with those that assume nothing first."""
    candidates = [c for result in results for c in result.candidates if called.isdisjoint(c.assumes_uncalled)]
    return [candidate.finding for candidate in sorted(candidates, key=lambda c: bool(c.assumes_uncalled))]


def one_per_place(findings: Iterable[Finding]) -> list[Finding]:
    """A finding that several programs share has the highest of their impacts and the most cautious fix."""

    def caution(finding: Finding) -> int:
        return 2 if finding.fix is None else int(finding.fix.safety == "unsafe")

    views: dict[object, list[Finding]] = {}
    for finding in findings:
        views.setdefault((finding.order, finding.end_line, finding.end_column), []).append(finding)
    merged = []
    for same in views.values():
        worst, careful = max(same, key=lambda finding: IMPACTS.index(finding.impact)), max(same, key=caution)
        if careful is not worst:
            worst = dataclasses.replace(worst, fix=careful.fix, no_fix_reason=careful.no_fix_reason)
        merged.append(worst)
    return sorted(merged, key=lambda finding: finding.order)
