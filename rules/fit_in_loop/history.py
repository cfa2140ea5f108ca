"""How a program uses the `History` that one `fit` returns."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, edits, motion, names
from tflint_perf.source.tree import SourceTree


class Result(NamedTuple):
    name: str | None
    """The variable that takes it; None where it is thrown away."""
    reads: list[cst.CSTNode]


def result_of(tree: SourceTree, call: cst.Call) -> Result | None:
    """None where it goes anywhere but a variable of the same function that nothing else binds."""
    match tree.parent(call):
        case cst.Expr():
            return Result(None, [])
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))]):
            scope = blocks.enclosing_scope(tree, call)
            body = blocks.scope_body(tree, scope)
            if name in names.declared(tree, body) | motion.read_by_inner_functions(tree, call):
                return None
            found = (node for node, path in names.reads(tree, *body) if names.root(path) == name)
            reads = [node for node in found if blocks.enclosing_scope(tree, node) is scope]
            return Result(name, reads) if len(names.bindings_around(tree, call, name)) == 1 or not reads else None
    return None


def as_logs(tree: SourceTree, result: Result, logs: str) -> list[Edit] | None:
    """Turns each `result.history[key][0]` into `logs[key]`. None if it is read in any other way."""
    changes = []
    for node in result.reads:
        series = tree.parent(node)
        item = tree.parent(series)
        if names.dotted(node) != f"{result.name}.history" or not isinstance(series, cst.Subscript):
            return None
        if not (isinstance(item, cst.Subscript) and item.value is series and len(item.slice) == 1):
            return None
        index = item.slice[0].slice
        if not isinstance(index, cst.Index) or tree.text(index.value) not in ("0", "-1"):
            return None
        key = tree.code[tree.span(series.lbracket).start : tree.span(series.rbracket).end].strip()
        changes.append(edits.replace(tree, item, logs + key))
    return changes
