"""Loads the model once, above the loop."""

from __future__ import annotations

from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import edits, hoisting
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    site = diagnoses[0].call.site
    changes = hoisting.hoist_assignment(
        site, (loop for one in diagnoses for loop in one.call.context.repeating_loops())
    )
    if isinstance(changes, NoFix):
        return changes
    description = (
        "Load the model once, above the loop. The file must not change, nor the model keep state between uses."
    )
    return edits.make_fix("unsafe", description, changes, site.tree)
