"""Replaces repeated calls of `fit` with one call, or with `train_on_batch`."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.events import Fit
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

from . import batches, epochs, epochs_per_call, strategy_scope


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, Fit)
    fits, shapes = program.at_same_place(first), {diagnosis.facts["shape"] for diagnosis in diagnoses}
    call = first.site.node
    if (
        not (isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute))
        or call.func.attr.value != first.method
    ):
        return NoFix(f"`{first.method}` is called through another name")
    if arguments.is_open(call):
        return NoFix("the call takes `*` or `**` arguments, which cannot be rewritten")
    if "file" in shapes:
        return NoFix("each call trains on a new piece of data; a `tf.data.Dataset` of them must be written by hand")
    if len(shapes) > 1:
        return NoFix("its callers use it in different ways, and no one rewrite suits them all")
    if any(epochs_per_call(fit) != 1 for fit in fits):
        return NoFix("a call may run more than one epoch")
    if shapes == {"epoch"}:
        return epochs.merge(program, fits, call)
    if any(map(strategy_scope, fits)):
        return batches.merge(program, fits, call)
    return batches.train_on_batch(program, fits, call)
