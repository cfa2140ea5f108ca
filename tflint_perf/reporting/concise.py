"""Findings as one line each."""

from __future__ import annotations

from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_place
from tflint_perf.reporting.impact import message_with_impact
from tflint_perf.reporting.terminal import Style, printable


def one_line_message(finding: Finding) -> str:
    """The message, and the place that explains it best."""
    message = message_with_impact(finding)
    if not finding.trail:
        return printable(message)
    step = finding.trail[0]
    return printable(f"{message} ({display_place(step.path, step.cell, step.line)}: {step.note})")


def place_of(finding: Finding, style: Style) -> str:
    return style.bold(printable(display_place(finding.path, finding.cell, finding.line, finding.column)))


def render_finding(finding: Finding, style: Style) -> str:
    return f"{place_of(finding, style)}: {style.red(finding.code)} {one_line_message(finding)}"
