"""Findings as GitHub Actions annotations."""

from __future__ import annotations

import os
from pathlib import Path

from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path
from tflint_perf.engine.places import Documents, file_line, naming_cell
from tflint_perf.reporting.concise import one_line_message
from tflint_perf.reporting.terminal import printable

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render_finding(finding: Finding, documents: Documents) -> str:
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
    return f"::warning {listed}::{message.translate(_IN_MESSAGE)}"
