"""The result of analysing one root module, as plain data that can be cached or sent between processes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tflint_perf.core.findings import Finding

UNREADABLE = ("TFP000", "unreadable-source")


class Candidate(NamedTuple):
    finding: Finding
    assumes_uncalled: tuple[str, ...]
    """The functions that were entered with unknown arguments. A real call of any of them overrules the finding."""


@dataclass
class RootResult:
    candidates: list[Candidate] = field(default_factory=list)
    called: list[str] = field(default_factory=list)
    """The functions that this root really calls."""
    switched: list[tuple[str, Path, int]] = field(default_factory=list)
    notes: list[tuple[Path, int, str]] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)
    """The files whose content it depends on."""
    asked: list[tuple[Path, str, int]] = field(default_factory=list)
    """The definitions whose being cold, or not, it depends on."""


def unreadable(path: Path, cell: int | None, line: int, column: int, cause: str) -> Finding:
    subject = "This file" if cell is None else "This cell"
    message = f"{subject} was not checked: {cause.rstrip('.')}."
    return Finding(*UNREADABLE, message, path, cell, line, column, line, column + 1)


def standing(results: Iterable[RootResult], called: set[str]) -> list[Finding]:
    """The findings that no real call overrules, with those that assume nothing first."""
    candidates = [c for result in results for c in result.candidates if called.isdisjoint(c.assumes_uncalled)]
    return [candidate.finding for candidate in sorted(candidates, key=lambda c: bool(c.assumes_uncalled))]


def one_per_place(findings: Iterable[Finding]) -> list[Finding]:
    """Where several programs share a finding, the most cautious view of its fix is the one that holds for all."""

    def caution(finding: Finding) -> int:
        return 2 if finding.fix is None else int(finding.fix.safety == "unsafe")

    chosen: dict[object, Finding] = {}
    for finding in findings:
        place = (finding.order, finding.end_line, finding.end_column)
        if place not in chosen or caution(finding) > caution(chosen[place]):
            chosen[place] = finding
    return sorted(chosen.values(), key=lambda finding: finding.order)
