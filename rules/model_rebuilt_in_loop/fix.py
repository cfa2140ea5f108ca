"""Makes the model once, above the loop."""

from __future__ import annotations

from tflint_perf.analysis.domain.events import Compile, ModelAssembled
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import hoisting
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

_DESCRIPTION = (
    "Make the model once, above the loop. Python values that its layers read are then fixed at its first use."
)


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    models = [event.model for one in diagnoses for event in one.events if isinstance(event, ModelAssembled)]
    if any(compiled.model in models for compiled in program.of(Compile)):
        return NoFix("it is also compiled in the loop, which would still trace it each time")
    return hoisting.hoist_assignment(diagnoses, _DESCRIPTION)
