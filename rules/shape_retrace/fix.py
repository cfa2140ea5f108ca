"""Lets the `tf.function` relax the shapes that change."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, edits, tracing
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    calls = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, TracedCall)]
    if not calls or any(diagnosis.facts.get("xla") for diagnosis in diagnoses):
        return NoFix("under XLA only padding helps, which changes the data")
    (tree, node), *others = dict.fromkeys(call.function.origin.site for call in calls)
    if others or program.target(calls[0].site).before(tracing.FIRST_WITH_REDUCE_RETRACING):
        return NoFix("it calls several functions" if others else "`reduce_retracing` needs TensorFlow 2.9")
    node = node.decorator if isinstance(node, cst.Decorator) else node
    if isinstance(node, cst.Call) and not arguments.is_open(node):
        changes = arguments.assign(tree, node, None, "reduce_retracing", "True")
    elif isinstance(node, cst.Name | cst.Attribute):
        changes = edits.surround(tree, node, "", "(reduce_retracing=True)")
    else:
        return NoFix("the `tf.function`'s arguments cannot be seen")
    description = "Trace it for any length. Python code that reads the changing axis of `.shape` then sees None."
    return edits.make_fix("unsafe", description, changes, tree)
