"""Builds an op once above the loop, or loads a variable without one."""

from __future__ import annotations

import ast
import re

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import GraphOp
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import Const, External, ListValue, Value
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, blocks, edits, hoisting, invariance, layout, names
from tflint_perf.rewriting.effects import Code, library, risks, syntax
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

_HAS_STATE = re.compile(r"random|truncated|multinomial|dropout|Variable$|optimizer\.|placeholder|batch$|summary|losses")


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    reported = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, GraphOp)]
    tree, node = reported[0].site
    statement = blocks.enclosing_statement(tree, node)
    parts = set(tree.walk(statement)) if isinstance(statement, cst.SimpleStatementLine) else set(tree.walk(node))
    ops = [op for op in program.of(GraphOp) if op.site.node in parts]
    hoisted = _hoist(program, tree, statement, ops)
    return hoisted if isinstance(hoisted, Fix) else _load(tree, ops) or hoisted


def _hoist(program: Program, tree: SourceTree, statement: cst.CSTNode, ops: list[GraphOp]) -> Fix | NoFix:
    loop = hoisting.outermost_loop(ops[0].site, (loop for op in ops for loop in op.context.repeating_loops()))
    if isinstance(loop, NoFix):
        return loop
    if any(_HAS_STATE.search(op.name) for op in ops):
        return NoFix("the op has state of its own, or joins a collection, so one shared copy would act differently")
    nodes = {op.site.node: op.name for op in ops}
    outer = sorted((n for n in nodes if nodes.keys().isdisjoint(tree.ancestors(n))), key=lambda n: tree.span(n).start)
    paths = names.paths_read(tree, *outer)
    changing = hoisting.varying(tree, loop, paths) or hoisting.unbound_above(tree, loop, paths)
    if changing or any(value.varies_with & set(op.context.loops) for op in ops for value in op.call.values):
        return NoFix(
            f"{f'`{changing}`' if changing else 'its input'} changes in the loop; feed it through a placeholder"
        )
    if hoisting.is_inside_a_with(tree, statement, loop):
        return NoFix("the op is built inside a `with` or `try` that it would have to leave")
    variable = blocks.assigned_name(statement, outer[0]) if len(outer) == 1 else None
    changes = hoisting.move_binding(tree, statement, variable, loop) if variable else None
    if changes is None:
        made: dict[str, cst.CSTNode] = {}
        for node in outer:
            made[names.unused_name(tree, nodes[node].rpartition(".")[2].lower() + "_op", taken=made)] = node
        above = [layout.assign_before(tree, loop, name, node) for name, node in made.items()]
        changes = [edits.insert(tree, above[0].start, "".join(edit.text for edit in above))]
        changes += [edits.replace(tree, node, name) for name, node in made.items()]
    action = "Build the op once, above the loop."
    if any("Saver" in op.name for op in ops):
        doubt = "It keeps the inputs that it has there, and a Saver prunes old files."
    elif not all(_is_fixed(value) for op in ops for value in op.call.values):
        doubt = "It will not see later changes to an array that it is given."
    elif unproven := _unproven(Code(program, ops), [Site(tree, node) for node in outer], Site(tree, loop)):
        doubt = unproven
    else:
        return edits.make_fix("safe", action, changes, tree)
    return edits.make_fix("unsafe", f"{action} {doubt}", changes, tree)


def _unproven(code: Code, ops: list[Site], loop: Site) -> str | None:
    """Safe needs every call to be a pure op, and nothing that they read to change in the loop."""
    nodes = [code.node(op) for op in ops]
    for call in (part for part in syntax.walk(*nodes) if isinstance(part, ast.Call)):
        if not all(library.is_pure_op(callee.name) for callee in code.of(call.func)):
            return f"`{risks.spelled(call.func)}` is then called only once."
    changed = invariance.changed_by(invariance.survey_of(code, nodes), [code.node(loop)])
    return f"It will not see later changes to `{changed[0].subject}`." if changed else None


def _is_fixed(value: Value) -> bool:
    """A constant, or a part of the graph, which Python code cannot change in place."""
    if isinstance(value, ListValue):
        return value.kind == "tuple" and all(map(_is_fixed, value.items))
    return isinstance(value, Const | External) or value_kind_of(value) is ValueKind.TENSOR


def _load(tree: SourceTree, ops: list[GraphOp]) -> Fix | NoFix | None:
    """`session.run(tf.assign(variable, value))` becomes `variable.load(value, session)`."""
    op, call = ops[0], ops[0].site.node
    if len({other.site for other in ops}) > 1 or op.name not in ("tf.assign", "variable.assign"):
        return None
    run = tree.parent(tree.parent(call))
    match run:
        case cst.Call(func=cst.Attribute(value=session, attr=cst.Name("run")), args=[_]) if isinstance(call, cst.Call):
            given = [argument.value for argument in call.args]
            if op.name == "variable.assign" and isinstance(call.func, cst.Attribute):
                given.insert(0, call.func.value)
            is_plain = len(given) == 2 and len(arguments.positional(call)) == len(call.args)
            if not is_plain or not isinstance(tree.parent(run), cst.Expr):
                return None
            if any(value_kind_of(other.call.args[-1]) is ValueKind.TENSOR for other in ops):
                return None
            text = f"{edits.operand(tree, given[0])}.load({edits.source_of(tree, given[1])}, {tree.text(session)})"
            description = "Feed the value with `Variable.load`, which adds no op. It must be a number or an array."
            return edits.make_fix("unsafe", description, [edits.replace(tree, run, text)], tree)
    return None
