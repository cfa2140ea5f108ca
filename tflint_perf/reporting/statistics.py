"""How many findings each rule has."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tflint_perf.core.findings import Finding
from tflint_perf.reporting.terminal import Style


class Row(NamedTuple):
    code: str
    rule: str
    findings: int
    high: int
    medium: int
    low: int
    safe_fixes: int
    unsafe_fixes: int


def rows(findings: Sequence[Finding]) -> list[Row]:
    """The rule with the most findings comes first."""
    by_rule: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        by_rule[finding.code, finding.rule].append(finding)
    found = []
    for (code, rule), own in by_rule.items():
        impacts = [finding.impact for finding in own]
        fixes = [finding.fix.safety for finding in own if finding.fix]
        counts = impacts.count("high"), impacts.count("medium"), impacts.count("low")
        found.append(Row(code, rule, len(own), *counts, fixes.count("safe"), fixes.count("unsafe")))
    return sorted(found, key=lambda row: (-row.findings, row.code))


def render_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"statistics": [row._asdict() for row in rows(findings)]}, indent=2) + "\n"


def render_table(findings: Sequence[Finding], style: Style) -> str:
    if not findings:
        return ""
    titles = [field.replace("_", " ") for field in Row._fields[2:]]
    width = max(len(f"{finding.code} {finding.rule}") for finding in findings)
    lines = [style.bold("  ".join(["rule".ljust(width), *titles]))]
    for row in rows(findings):
        name = f"{style.red(row.code)} {row.rule.ljust(width - len(row.code) - 1)}"
        lines.append(
            "  ".join([name, *(f"{count:>{len(title)}}" for count, title in zip(row[2:], titles, strict=True))])
        )
    return "\n".join(lines) + "\n"
