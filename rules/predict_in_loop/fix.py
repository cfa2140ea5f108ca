"""Replaces `predict` with `predict_on_batch`."""

from __future__ import annotations

import ast

import libcst as cst

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.events import Predict
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, edits, keras_calls
from tflint_perf.rewriting.effects import Code, facts, syntax
from tflint_perf.rewriting.effects.facts import Facts, Sort
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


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
    code = Code(program, uses)
    node = code.call(first.site)
    given = code.of(syntax.argument(node, 0, "x") or node)
    if kind := keras_calls.converted_by_keras(given):
        return NoFix(f"`predict_on_batch` does not take {kind}; make an array of it first")
    doubt = _doubt(code, node, given, uses)
    return edits.make_fix("unsafe" if doubt else "safe", f"Use `predict_on_batch`. {doubt}".strip(), changes, tree)


def _doubt(code: Code, call: ast.Call, given: Facts, uses: list[Predict]) -> str:
    if not facts.must_be(given, Sort.ARRAY, Sort.TENSOR) or any(fact.name == "nest" for fact in given):
        return "The input must be an array or a tensor, and then runs as one batch."
    if any(fact.rows != 1 for fact in given):
        return "The input then runs as one batch, so it must fit in memory."
    if code.sources.imports("pandas") and any(fact.sort is Sort.ARRAY and not fact.dtype for fact in given):
        return "The array must be numeric, which one from a DataFrame of mixed types is not."
    if not all(use.model.api and not use.model.overrides("predict") and not use.context.entry_points for use in uses):
        return "The model may have a `predict` of its own."
    if any(syntax.argument(each, None, "steps_per_execution") for each in keras_calls.compiles(code, call)):
        return "On Keras 2 it fails for a model that is compiled with `steps_per_execution`."
    return ""


def _is_a_stream(use: Predict) -> bool:
    options = use.call.first("x").possible()
    return any(isinstance(option, Instance) or getattr(option, "kind", "") == "generator" for option in options)
