"""Findings as GitHub Actions annotations."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path, display_place
from tflint_perf.engine.places import Documents, file_line, naming_cell
from tflint_perf.reporting.concise import one_line_message
from tflint_perf.reporting.impact import highest_first
from tflint_perf.reporting.terminal import printable

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_LEVELS = {"high": "error", "medium": "warning", "low": "notice"}
_KEPT = 10
"""How many annotations of each level GitHub keeps for one step. It drops the others without a word."""


def render(findings: Sequence[Finding], documents: Documents) -> str:
    ordered = highest_first(findings)
    lines = [*_overflow_notice(ordered), *(_annotation(finding, documents) for finding in ordered)]
    return "".join(f"{line}\n" for line in lines)


def _overflow_notice(findings: Sequence[Finding]) -> Iterator[str]:
    """Says where the dropped findings are, since the step's log shows their messages alone."""
    by_level = {impact: [finding for finding in findings if finding.impact == impact] for impact in _LEVELS}
    if max(map(len, by_level.values())) <= _KEPT:
        return
    # This notice takes the place of one of low impact.
    dropped = [finding for impact, own in by_level.items() for finding in own[_KEPT - (impact == "low") :]]
    places = (printable(f"{display_place(each.path, each.cell, each.line)}: {each.code}") for each in dropped)
    message = "\n".join([f"GitHub shows {_KEPT} annotations of each level, which leaves out {len(dropped)}:", *places])
    yield f"::notice title=tflint-perf::{message.translate(_IN_MESSAGE)}"


def _annotation(finding: Finding, documents: Documents) -> str:
    # GitHub looks for the file from the root of the checkout, wherever the step runs.
    checkout = os.environ.get("GITHUB_WORKSPACE")
    start = Path(checkout) if checkout and finding.path.is_relative_to(checkout) else None
    properties: dict[str, object] = {
        "title": f"{finding.code} {finding.rule}",
        "file": display_path(finding.path, start),
        "line": file_line(documents, finding.path, finding.cell, finding.line),
        "endLine": file_line(documents, finding.path, finding.cell, finding.end_line),
    }
    if finding.cell is None and finding.line == finding.end_line:  # GitHub takes columns only within one line.
        properties |= {"col": finding.column, "endColumn": finding.end_column}
    listed = ",".join(f"{name}={printable(str(value).translate(_IN_PROPERTY))}" for name, value in properties.items())
    message = naming_cell(one_line_message(finding), finding.cell, finding.line)
    return f"::{_LEVELS[finding.impact]} {listed}::{message.translate(_IN_MESSAGE)}"
