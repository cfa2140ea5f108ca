"""Chooses among the output formats."""

from __future__ import annotations

from collections.abc import Sequence

from tflint_perf.core.findings import Finding
from tflint_perf.engine.places import Documents
from tflint_perf.reporting.terminal import Style

FORMATS = ("text", "concise", "json", "sarif", "github")


def render(output_format: str, findings: Sequence[Finding], documents: Documents, style: Style) -> str:
    """All of stdout, apart from the summary of `text`. Only the chosen format is imported."""
    match output_format:
        case "json":
            from tflint_perf.reporting import json_format

            return json_format.render(findings)
        case "sarif":
            from tflint_perf.reporting import sarif

            return sarif.render(findings, documents)
        case "github":
            from tflint_perf.reporting import github

            return github.render(findings, documents)
        case "concise":
            from tflint_perf.reporting import concise

            return "".join(concise.render_finding(finding, style) + "\n" for finding in findings)
        case _:
            from tflint_perf.reporting import text

            return text.render(findings, documents, style)
