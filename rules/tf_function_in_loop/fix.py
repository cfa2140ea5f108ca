"""Makes the `tf.function` once, above the loop."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.domain.objects import Function, underlying
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import blocks, edits, hoisting, invariance, layout, names, tracing
from tflint_perf.rewriting.effects import Code, risks
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    uses = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, TracedCall)]
    tree, node = site = diagnoses[0].call.site
    loop = hoisting.outermost_loop(site, (loop for one in diagnoses for loop in one.call.context.repeating_loops()))
    if isinstance(loop, NoFix):
        return loop
    if any(value_kind_of(value) is ValueKind.COUNTER for use in uses for value in use.call.values):
        return NoFix("it is given a changing Python value, so it would still be traced on every iteration")
    statement = blocks.enclosing_statement(tree, node)
    callees = [use.function.callee for use in uses if use.function.callee]
    functions = [f for callee in callees for f in underlying(callee) if isinstance(f, Function)]
    code = Code(program, uses, site, *(function.site for function in functions))
    lifetime = code.node(Site(tree, loop))
    lost = invariance.lost_by_one_trace(code, functions, code.node(site), lifetime)
    if risks.breaks(lost):
        return tracing.refusal(code, "the function depends on being traced again:", lost[0])
    outside: Sequence[cst.CSTNode] = [node]
    if isinstance(statement, cst.FunctionDef):
        outside = [*statement.decorators, statement.params]
    if name := hoisting.varying(tree, loop, {p for part in outside for p in _read_now(tree, part)}):
        return NoFix(f"the loop sets `{name}`, which the `tf.function` is made from")
    changes = _hoist(tree, node, statement, loop)
    if changes is None:
        return NoFix("its name is also bound to something else")
    doubt = tracing.warning(code, lost) or "Python values that it reads are then fixed at its first call."
    return edits.make_fix("unsafe", f"Make the `tf.function` once, above the loop. {doubt}", changes, tree)


def _read_now(tree: SourceTree, node: cst.CSTNode) -> set[str]:
    scope = blocks.enclosing_scope(tree, tree.parent(node))
    return {path for read, path in names.reads(tree, node) if blocks.enclosing_scope(tree, read) is scope}


def _hoist(tree: SourceTree, node: cst.CSTNode, statement: cst.CSTNode, loop: cst.CSTNode) -> list[Edit] | None:
    name = statement.name.value if isinstance(statement, cst.FunctionDef) else blocks.assigned_name(statement, node)
    if name:
        return hoisting.move_binding(tree, statement, name, loop)
    wrapped = names.dotted(node.args[0].value) if isinstance(node, cst.Call) and node.args else None
    name = names.unused_name(tree, "traced_" + (wrapped or "function").rpartition(".")[2].strip("_"))
    return [layout.assign_before(tree, loop, name, node), edits.replace(tree, node, name)]
