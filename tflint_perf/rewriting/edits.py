"""Single edits, and the fix that they add up to."""

from __future__ import annotations

from collections.abc import Iterable

import libcst as cst

from tflint_perf.core.findings import Edit, Fix, Safety
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree


def extent(tree: SourceTree, node: cst.CSTNode) -> tuple[int, int]:
    """The node's offsets, with its own parentheses."""
    first, last = getattr(node, "lpar", None), getattr(node, "rpar", None)
    if first and last and isinstance(first, list | tuple):
        return tree.span(first[0]).start, tree.span(last[-1]).end
    span = tree.span(node)
    return span.start, span.end


def source_of(tree: SourceTree, node: cst.CSTNode) -> str:
    """The node's text, with its own parentheses."""
    start, end = extent(tree, node)
    return tree.code[start:end]


def operand(tree: SourceTree, node: cst.BaseExpression) -> str:
    """The node's text, in a form that binds tighter than any operator."""
    atoms = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.Integer, cst.Float, cst.List, cst.ListComp)
    text = source_of(tree, node)
    return text if node.lpar or isinstance(node, atoms) else f"({text})"


def replace(tree: SourceTree, node: cst.CSTNode, text: str) -> Edit:
    span = tree.span(node)
    return Edit(tree.path, span.start, span.end, text)


def insert(tree: SourceTree, offset: int, text: str) -> Edit:
    return Edit(tree.path, offset, offset, text)


def surround(tree: SourceTree, node: cst.CSTNode, before: str, after: str) -> list[Edit]:
    start, end = extent(tree, node)
    return [insert(tree, start, before), insert(tree, end, after)]


def make_fix(safety: Safety, description: str, edits: Iterable[Edit], *trees: SourceTree) -> Fix | NoFix:
    """A fix of the files in `trees`, or why one of them cannot take it. An edit given twice is made once."""
    distinct = tuple(dict.fromkeys(edits))
    documents = {tree.path: tree.document for tree in trees}
    for path in dict.fromkeys(edit.path for edit in distinct):
        if cause := documents[path].can_rewrite([edit for edit in distinct if edit.path == path]):
            return NoFix(cause)
    return Fix(safety, description, distinct)
