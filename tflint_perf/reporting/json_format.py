"""Findings as JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path


def finding_to_json(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "rule": finding.rule,
        "message": finding.message,
        "impact": finding.impact,
        "impact_reason": finding.impact_reason,
        "path": display_path(finding.path),
        "cell": finding.cell,
        "line": finding.line,
        "column": finding.column,
        "end_line": finding.end_line,
        "end_column": finding.end_column,
        "trail": [
            {"path": display_path(step.path), "cell": step.cell, "line": step.line, "note": step.note}
            for step in finding.trail
        ],
        "fix": finding.fix and {"safety": finding.fix.safety, "description": finding.fix.description},
        "no_fix_reason": finding.no_fix_reason,
    }


def render(findings: Sequence[Finding]) -> str:
    return json.dumps({"findings": [finding_to_json(finding) for finding in findings]}, indent=2) + "\n"
