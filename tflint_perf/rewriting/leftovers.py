"""Removes an import or a local variable whose only use a fix takes away."""

from __future__ import annotations

import re

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, imports, layout
from tflint_perf.source.tree import SourceTree


def unused_import(tree: SourceTree, use: cst.CSTNode) -> list[Edit]:
    """Removes `use` from its `from ... import`, if it is a name that the file has nowhere else."""
    if not isinstance(use, cst.Name) or _occurrences(tree, use.value) != 2:
        return []
    for found in imports.visible_imports(tree, use):
        statement = blocks.only_statement(found.statement)
        if found.local == use.value and isinstance(statement, cst.ImportFrom):
            aliases = [] if isinstance(statement.names, cst.ImportStar) else list(statement.names)
            if len(aliases) == 1:
                line = layout.first_line(tree, found.statement)
                is_alone = len(blocks.siblings(tree, found.statement)) == 1
                return [] if is_alone else [layout.replace_lines(tree, line, tree.span(statement).end_line, "")]
            index = [alias.evaluated_alias or alias.evaluated_name for alias in aliases].index(use.value)
            spans = [(tree.span(each.name).start, tree.span(each.asname or each.name).end) for each in aliases]
            start, end = (spans[index - 1][1], spans[index][1]) if index else (spans[0][0], spans[1][0])
            return [] if "#" in tree.code[start:end] else [Edit(tree.path, start, end, "")]
    return []


def unused_local(tree: SourceTree, use: cst.CSTNode, value: cst.CSTNode) -> list[Edit]:
    """Removes `use = value`, if nothing else in the function reads it. Other modules may read a global."""
    statement, scope = tree.parent(value), blocks.enclosing_scope(tree, use)
    if not (isinstance(use, cst.Name) and isinstance(statement, cst.Assign) and isinstance(scope, cst.FunctionDef)):
        return []
    nodes = list(tree.walk(scope))
    keywords = {node.keyword for node in nodes if isinstance(node, cst.Arg)}
    mentions = [node for node in nodes if isinstance(node, cst.Name) and node.value == use.value]
    line = blocks.own_line(tree, value)
    is_unused = {*mentions} - keywords == {use, *(target.target for target in statement.targets)}
    return [layout.delete(tree, line)] if line and is_unused else []


def _occurrences(tree: SourceTree, name: str) -> int:
    return len(re.findall(rf"(?<![\w.]){name}(?!\w)", tree.code))
