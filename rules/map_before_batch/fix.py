"""Swaps an elementwise `map` and the `batch` that follows it."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.objects import Function, Instance, underlying
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import blocks, chains, edits
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

_DESCRIPTION = "Batch before mapping. The function then sees an extra first axis, which may change how it broadcasts."


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    mapping = diagnoses[0].call
    batches = {diagnosis.detail.origin.site for diagnosis in diagnoses if isinstance(diagnosis.detail, Instance)}
    changes = chains.swap(mapping.site, batches.pop()) if len(batches) == 1 else None
    if changes is None:
        return NoFix("`batch` does not directly follow `map`")
    callees = (part for diagnosis in diagnoses for part in underlying(diagnosis.call.first("map_func")))
    if any(_depends_on_shape(callee) for callee in callees if isinstance(callee, Function)):
        return NoFix("the function indexes, tests or measures its input, which would then be a whole batch")
    return edits.make_fix("unsafe", _DESCRIPTION, changes, mapping.site.tree)


def _depends_on_shape(function: Function) -> bool:
    tree = function.tree
    for node in blocks.walk(tree, *blocks.scope_body(tree, function.node)):
        match node:
            case cst.Index(value=cst.SimpleString()):
                continue
            case cst.Index() | cst.Slice() | cst.If() | cst.IfExp() | cst.MatrixMultiply():
                return True
            case cst.Attribute(attr=cst.Name("shape")) | cst.Call(func=cst.Name("len")):
                return True
    return False
