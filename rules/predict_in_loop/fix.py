"""Replaces `predict` with `predict_on_batch`."""

from __future__ import annotations

import re

import libcst as cst

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.events import Predict
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, edits, hoisting, names
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

_ONE_ROW = re.compile(
    r"[\w.]+(\[[^\[\]]*\])*\[(None|\w+\.newaxis)(,[^\[\]]*)?\]"
    r"|[\w.]+\[(?P<index>\w+):(?P=index)\+1\]"
    r"|(np|numpy)\.expand_dims\([^()]+,(axis=)?0\)"
    r"|(np|numpy)\.(as)?array\(\[[\w.]+\]\)"
    r"|(np|numpy)\.reshape\([\w.]+,[(\[]1,[^()]*[)\]]\)"
    r"|[\w.]+(\[[^\[\]]*\])*\.reshape\([(\[]?1,[^()]*[)\]]?\)"
)


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, Predict)
    uses, (tree, call) = program.at_same_place(first), first.site
    if first.method != "predict":
        return NoFix(f"`{first.method}` has no form for one batch")
    if not (isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)) or call.func.attr.value != "predict":
        return NoFix("`predict` is called through another name")
    if any(strategies.distributes(scope.strategy) for use in uses for scope in use.scopes):
        return NoFix("under a strategy, Keras 3's `predict_on_batch` repeats its rows")
    target = program.target(first.site)
    if target.at_least((2, 0)) and target.before((2, 2)):
        return NoFix("in TensorFlow 2.0 and 2.1, `predict_on_batch` may return tensors")
    data = arguments.find(call, 0, "x")
    dropped = [arguments.find(call, 1, "batch_size"), arguments.find(call, 2, "verbose")]
    if data is None or any(argument is not data and argument not in dropped for argument in call.args):
        return NoFix("the call has arguments that `predict_on_batch` does not take")
    if any(map(_is_a_stream, uses)):
        return NoFix("another caller gives this call a Dataset, which `predict_on_batch` does not take")
    changes = [
        edits.replace(tree, call.func.attr, "predict_on_batch"),
        *arguments.remove(tree, call, *filter(None, dropped)),
    ]
    if _is_one_row(tree, data.value) and all(use.model.api and not use.context.entry_points for use in uses):
        return edits.make_fix("safe", "Use `predict_on_batch`.", changes, tree)
    description = (
        "Use `predict_on_batch`. The input then runs as one batch, so it must be an array that fits in memory."
    )
    return edits.make_fix("unsafe", description, changes, tree)


def _is_a_stream(use: Predict) -> bool:
    options = use.call.first("x").possible()
    return any(isinstance(option, Instance) or getattr(option, "kind", "") == "generator" for option in options)


def _is_one_row(tree: SourceTree, data: cst.BaseExpression) -> bool:
    if isinstance(data, cst.Name) and hoisting.is_bound_once(tree, data.value, data):
        (target,) = names.bindings_around(tree, data, data.value)
        assignment = tree.parent(tree.parent(target))
        if isinstance(tree.parent(target), cst.AssignTarget) and isinstance(assignment, cst.Assign):
            data = assignment.value
    return _ONE_ROW.fullmatch("".join(tree.text(data).split())) is not None
