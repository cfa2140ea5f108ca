"""What a check returns: plain data, with no syntax tree behind it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Safety = Literal["safe", "unsafe"]
Impact = Literal["low", "medium", "high"]
IMPACTS: tuple[Impact, ...] = ("low", "medium", "high")
"""In rising order."""


@dataclass(frozen=True)
class TrailStep:
    """A place that explains a finding: the loop, the scope, or a call on the way."""

    path: Path
    cell: int | None
    line: int
    column: int
    note: str


@dataclass(frozen=True)
class Edit:
    """Replaces `Document.code[start:end]` of the file at `path` with `text`."""

    path: Path
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Fix:
    """Edits that are applied together or not at all. An unsafe fix's description says what may change."""

    safety: Safety
    description: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Finding:
    """One mistake at one place.

    Paths are absolute. Lines and columns count from 1, columns in characters, and `end_column` is one past the last.
    In a notebook, `cell` counts all cells from 1 and lines count within the cell.
    """

    code: str
    rule: str
    message: str
    path: Path
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int
    trail: tuple[TrailStep, ...] = ()
    """The most telling step comes first, so a one-line report can name it alone."""
    fix: Fix | None = None
    no_fix_reason: str | None = None
    facts: Mapping[str, str | int | bool | None] = field(default_factory=dict, compare=False)
    """What the rule worked out, for its own verdict in `confirm`. Not public."""
    impact: Impact = "medium"
    """How much a maintainer would gain by acting on it."""
    impact_reason: str = ""
    """The evidence in a few words, such as "about 64 calls for each step". It may be empty."""
    group: str | None = None
    """An opaque key that the findings of one step or loop share. Not public."""

    @property
    def order(self) -> tuple[str, int, int, int, str]:
        return (self.path.as_posix(), self.cell or 0, self.line, self.column, self.code)


@dataclass(frozen=True)
class Report:
    """The result of one check."""

    findings: tuple[Finding, ...]
    suppressed: tuple[Finding, ...] = ()
    """Findings that a comment or a per-file ignore silenced."""
    notes: tuple[str, ...] = ()
    """Places where the analysis hit one of its bounds, and notebooks that are not Python."""
    files_checked: int = 0
    hidden: tuple[Finding, ...] = ()
    """Findings below `min-impact`. The engine leaves it empty: front ends move them here."""
