"""Adds `num_parallel_calls`."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, edits, imports
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    tree, call = site = diagnoses[0].call.site
    target = program.target(site)
    if not (isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)) or arguments.is_open(call):
        return NoFix("the call's arguments cannot all be seen")
    if target.before((1, 13)):
        return NoFix("this TensorFlow has no `AUTOTUNE`, so the number of calls must be chosen by hand")
    name = "tf.data.experimental.AUTOTUNE" if target.before((2, 4)) else "tf.data.AUTOTUNE"
    autotune = imports.spell(tree, call, name)
    effect = "Seeded random values then differ between runs, and the function must be thread-safe."
    if call.func.attr.value == "interleave":
        effect = "The order of the elements may change, unless `cycle_length` is given."
    changes = [*autotune.edits, *arguments.append(tree, call, f"num_parallel_calls={autotune.text}")]
    return edits.make_fix("unsafe", f"Run the calls in parallel. {effect}", changes, tree)
