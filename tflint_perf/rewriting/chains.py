"""Reorders the method calls of a chain, such as a `tf.data` pipeline."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, names
from tflint_perf.source.tree import SourceTree


def swap(first: Site, second: Site) -> list[Edit] | None:
    """Exchanges two links, if the second directly follows the first and nothing else sees what is between them."""
    tree, one, other = first.tree, first.node, second.node
    if second.tree is not tree or not (isinstance(one, cst.Call) and isinstance(other, cst.Call)):
        return None
    if not (isinstance(one.func, cst.Attribute) and isinstance(other.func, cst.Attribute)):
        return None
    if other.func.value is not one and not _rebinds_in_turn(tree, one, other, names.dotted(other.func.value)):
        return None
    a, b = (
        (tree.span(one.func.attr).start, tree.span(one).end),
        (tree.span(other.func.attr).start, tree.span(other).end),
    )
    return [Edit(tree.path, *a, tree.code[b[0] : b[1]]), Edit(tree.path, *b, tree.code[a[0] : a[1]])]


def _rebinds_in_turn(tree: SourceTree, one: cst.Call, other: cst.Call, path: str | None) -> bool:
    """`data = ....one()`, and on the next line `data = data.other()...` or `return data.other()...`."""
    lines = [blocks.own_line(tree, call) for call in (one, other)]
    if path is None or lines[0] is None or lines[1] is None or not blocks.runs_with_its_statement(tree, other):
        return False
    block = blocks.siblings(tree, lines[0])
    if lines[1] not in block or block.index(lines[1]) != block.index(lines[0]) + 1:
        return False
    made = lines[0].body[0]
    if not isinstance(made, cst.Assign) or made.value is not one or names.paths_changed(tree, made) != {path}:
        return False
    is_replaced = isinstance(lines[1].body[0], cst.Return) or names.paths_changed(tree, lines[1]) == {path}
    reads = [read for _, read in names.reads(tree, lines[1], *one.args) if names.overlap([read], [path])]
    return is_replaced and len(reads) == 1
