"""Traces the function that holds the step, or makes one of the step in a loop's body."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import Activation
from tflint_perf.analysis.domain.events import ApplyGradients
from tflint_perf.analysis.domain.objects import Kind, instances
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import provenance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import tracing
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

from . import extraction, step_loops


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, ApplyGradients)
    updates = [update for update in program.at_same_place(first) if update.context.tracer is None]
    if any(update.context.replica for update in program.at_same_place(first)):
        return NoFix("a strategy also runs this code, and cannot call a traced function that applies gradients")
    holders = [_holder(update) for update in updates]
    if not any(holders):
        return extraction.extract(program, updates)
    calls = [holder for holder in holders if holder]
    function = calls[0].function
    if len(calls) < len(holders) or any(call.function.node is not function.node for call in calls):
        return NoFix("its callers differ, so no one function holds the whole step")
    node = function.node
    if not isinstance(node, cst.FunctionDef) or tracing.has_other_decorators(node):
        return NoFix("the step is a lambda, or has a decorator whose place beside `tf.function` is not known")
    found = tracing.risks(program, list(dict.fromkeys(calls)))
    return tracing.fix_unless_it_breaks(
        f"`{function.name}`", found, tracing.decorate(function.tree, node), function.tree
    )


def _holder(update: ApplyGradients) -> Activation | None:
    """The innermost call, made inside the step's loop, that both records the gradients and applies them."""
    gradients = [found for part in provenance(update.gradients, limit=30) for found in instances(part, Kind.GRADIENTS)]
    tapes = [tape for found in gradients for tape in instances(found.get(Trait.TAPE), Kind.TAPE)]
    for activation in reversed(update.context.calls):
        if activation.call.context.loops[-1:] != tuple(step_loops(update)[-1:] or update.context.loops[-1:]):
            continue
        if all(activation in tape.context.calls for tape in tapes):
            return activation
    return None
