"""Runs the host call less often, or not at all unless it is asked for."""

from __future__ import annotations

from tflint_perf.analysis.domain.events import EstimatorSpec, HostOp
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

from . import spec_fixes, step_fixes

_INTERVAL = 100


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    events = [event for diagnosis in diagnoses for event in diagnosis.events]
    if specs := [event for event in events if isinstance(event, EstimatorSpec)]:
        return spec_fixes.thin_in_config(program, specs, _INTERVAL) or spec_fixes.put_behind_switch(specs[0])
    ops = [event for event in events if isinstance(event, HostOp)]
    return step_fixes.thin_in_callback(ops, _INTERVAL) or step_fixes.thin_in_step(program, ops, _INTERVAL)
