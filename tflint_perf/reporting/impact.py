"""How a finding's impact is worded, and the order that it gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflint_perf.core.findings import IMPACTS, Finding


def describe(finding: Finding) -> str:
    """Like "high impact: about 64 calls for each step"."""
    return f"{finding.impact} impact" + (f": {finding.impact_reason}" if finding.impact_reason else "")


def message_with_impact(finding: Finding) -> str:
    """For formats that have one text for each finding."""
    if not finding.impact_reason:
        return finding.message
    said = describe(finding)
    return f"{finding.message} {said[0].upper()}{said[1:]}."


def highest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (-IMPACTS.index(finding.impact), finding.order))


def grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The findings of each step or loop. Groups, and the findings within them, come highest impact first."""
    groups: dict[str | int, list[Finding]] = {}
    for index, finding in enumerate(highest_first(findings)):
        groups.setdefault(index if finding.group is None else finding.group, []).append(finding)
    return list(groups.values())


def hidden_line(impacts: Sequence[str]) -> str:
    """The one line that stands for the findings below `min-impact`."""
    present = [impact for impact in IMPACTS if impact in impacts]
    subject, pronoun = ("finding", "it") if len(impacts) == 1 else ("findings", "them")
    count = f"{len(impacts)} {subject} of {' or '.join(present)} impact"
    return f"{count} not shown; `--min-impact {present[0]}` includes {pronoun}."
