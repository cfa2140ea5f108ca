"""Loads the model once, above the loop."""

from __future__ import annotations

from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import hoisting
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

_DESCRIPTION = "Load the model once, above the loop. The file must not change, nor the model keep state between uses."


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    return hoisting.hoist_assignment(diagnoses, _DESCRIPTION)
