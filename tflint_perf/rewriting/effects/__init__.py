"""What code reads, writes and needs from Python, worked out from syntax trees alone.

The interpreter skips code and merges possibilities, so what it did not see proves nothing. Here every possibility is
kept, if only as "unknown", so that a fix can be called safe on the strength of it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cached_property

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.program import Program
from tflint_perf.rewriting.effects import results, syntax
from tflint_perf.rewriting.effects.facts import Facts
from tflint_perf.rewriting.effects.inference import Inference
from tflint_perf.rewriting.effects.sources import Sources
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.tree import SourceTree


class Code:
    """The program around some events. Each fix makes its own, so that none depends on what another asked."""

    def __init__(self, program: Program, events: Iterable[Event], *others: Site) -> None:
        self.program = program
        sites = [site for event in events for site in (event.site, *(one.call.site for one in event.context.calls))]
        self.trees = {site.tree.path: site.tree for site in (*sites, *others)}
        self.sources = Sources(program, self.trees)
        self.inference = Inference(self.sources)
        self._found: dict[Site, ast.AST | None] = {}

    def of(self, node: ast.AST) -> Facts:
        return self.inference.of(node)

    def find(self, site: Site) -> ast.AST | None:
        """The `ast` node for a call, a lambda, a comprehension or a statement of LibCST's."""
        if site not in self._found:
            self._found[site] = self._search(*site)
        return self._found[site]

    def _search(self, tree: SourceTree, node: cst.CSTNode) -> ast.AST | None:
        if (file := self.sources.files.get(tree.path)) is None:
            return None
        node = node.decorator if isinstance(node, cst.Decorator) else node
        span = tree.span(node)
        if isinstance(node, cst.Call):
            end = (span.end_line, len(tree.lines[span.end_line - 1][: span.end_column].encode()))
            return next((call for call in file.calls if (call.end_lineno, call.end_col_offset) == end), None)
        kind = ast.stmt if isinstance(node, cst.BaseStatement) else ast.expr
        start = (span.line, len(tree.lines[span.line - 1][: span.column].encode()))
        return next((each for each in file.starting_at(start) if isinstance(each, kind)), None)

    def node(self, site: Site) -> ast.AST:
        if (found := self.find(site)) is None:
            raise UnreadableSource("it is written for a newer Python", site.tree.span(site.node).line, 1)
        return found

    def call(self, site: Site) -> ast.Call:
        found = self.node(site)
        assert isinstance(found, ast.Call)
        return found

    def chain(self, event: Event) -> list[ast.AST]:
        """The calls that lead to an event, outermost first, and its own."""
        real = (one.call.site for one in event.context.calls if one.call.site.node is not one.function.node)
        return [node for site in (*real, event.site) if isinstance(site.node, cst.Call) and (node := self.find(site))]

    @property
    def is_on_keras_2(self) -> bool:
        tree = next(iter(self.trees.values()))
        return self.program.target(Site(tree, tree.module)).keras_2

    @cached_property
    def float_dtype(self) -> str | None:
        """The dtype that layers compute in. None where the program mixes precisions."""
        if any(self.sources.references(name) for name in ("set_global_policy", "set_policy", "set_dtype_policy")):
            return None
        calls = filter(None, map(syntax.call_of, self.sources.references("set_floatx")))
        named = {results.dtype_named(self.of(call.args[0])) if call.args else None for call in calls} or {"float32"}
        return named.pop() if len(named) == 1 else None


def extent(tree: SourceTree, node: ast.AST) -> tuple[int, int]:
    """The offsets of an `ast` node, which counts columns in bytes."""
    assert isinstance(node, ast.expr | ast.stmt)
    ends = ((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0))
    start, end = (tree.offset(line, len(tree.lines[line - 1].encode()[:column].decode())) for line, column in ends)
    return start, end


def text_of(tree: SourceTree, node: ast.AST) -> str:
    start, end = extent(tree, node)
    return tree.code[start:end]


def statement_at(tree: SourceTree, node: ast.AST) -> cst.CSTNode:
    """LibCST's innermost statement that holds the start of `node`'s."""
    line = syntax.statement_of(node).lineno
    found: cst.CSTNode = tree.module
    pending = list(tree.children(found))
    while pending:
        part = pending.pop()
        if isinstance(part, cst.BaseStatement):
            if tree.span(part).line <= line <= tree.span(part).end_line:
                found, pending = part, list(tree.children(part)) if tree.span(part).line < line else []
        elif not isinstance(part, cst.BaseExpression):
            pending += tree.children(part)
    return found
