"""What a loop's code says about ending it early."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Union

Statement = Union[ast.For, ast.While]
Comprehension = Union[ast.ListComp, ast.SetComp, ast.DictComp]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Shape(NamedTuple):
    """Only constants, so that it can be written into the instrumented code."""

    header: str
    may_be_cut: bool = True
    """Falling out of it is one of the ways in which it really ends."""
    leaves_early: bool = False
    """It has a `break` or a `return`, so its iterable does not tell its length."""
    fills: bool = False
    """It fills in a result that cannot be made up."""
    needs: tuple[str, ...] = ()
    """Names that it binds, and that later code reads."""
    collects: tuple[str, ...] = ()
    """Expressions, free of calls, for what it appends to."""


def of_statement(loop: Statement, scope: ast.AST) -> Shape:
    """`scope` is the function or module that holds it."""
    inside = list(_own_nodes(loop.body))
    breaks = any(isinstance(node, ast.Break) for node in _own_nodes(loop.body, (*_SCOPES, ast.For, ast.While)))
    returns = [node for node in inside if isinstance(node, ast.Return)]
    bound = {node.id for node in inside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    counters = _names(loop.target) if isinstance(loop, ast.For) else set()
    stores = [node for node in inside if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)]
    grown = {node.target.id for node in inside if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)}
    collected = [node.value for node in inside if isinstance(node, ast.Attribute) and node.attr in ("append", "extend")]
    lists = {ast.unparse(node) for node in collected if _is_plain(node) and not _names(node) & (bound | counters)}
    return Shape(
        header=ast.unparse(loop.iter if isinstance(loop, ast.For) else loop.test)[:200],
        may_be_cut=breaks or _may_run_out(loop, scope, returns),
        leaves_early=breaks or bool(returns),
        fills=any(_names(node.slice) & counters and not _names(node.value) & bound for node in stores),
        needs=tuple(sorted(bound & _read_first(scope, loop.end_lineno or loop.lineno))),
        collects=tuple(sorted(lists | grown)),
    )


def of_comprehension(node: Comprehension) -> Shape:
    return Shape(ast.unparse(node.generators[0].iter)[:200], fills=not is_one_for_each(node))


def is_one_for_each(node: Comprehension) -> bool:
    return isinstance(node, ast.ListComp) and len(node.generators) == 1 and not node.generators[0].ifs


def _may_run_out(loop: Statement, scope: ast.AST, returns: list[ast.Return]) -> bool:
    """Whether the code around a loop with no `break` is prepared for it to end without returning."""
    nodes = list(_own_nodes(getattr(scope, "body", [])))
    if isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant):
        # It ends by an exception, such as the end of its data or, in a notebook, the user's interrupt.
        is_caught = any(isinstance(each, ast.Try) and each.handlers and _holds(each.body, loop) for each in nodes)
        return is_caught or isinstance(scope, ast.Module)
    last = loop.end_lineno or loop.lineno
    later = [node for node in nodes if isinstance(node, ast.stmt) and node.lineno > last]
    following = loop.orelse[:1] or sorted(later, key=lambda node: node.lineno)[:1]
    if returns and any(isinstance(node, ast.Raise) for node in following):
        return False
    returns_later = any(isinstance(node, ast.Return) for node in (*later, *_own_nodes(loop.orelse)))
    return returns_later or not any(node.value for node in returns)


def _holds(block: list[ast.stmt], loop: Statement) -> bool:
    return block[0].lineno <= loop.lineno <= (block[-1].end_lineno or 0)


def _own_nodes(block: Iterable[ast.AST], closed: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    pending = list(block)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, closed):
            pending += ast.iter_child_nodes(node)


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Constant) and _is_plain(node.value)
    return _is_plain(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _read_first(scope: ast.AST, after: int) -> set[str]:
    """The names whose first use after a line is a read."""
    names = [node for node in _own_nodes(getattr(scope, "body", [])) if isinstance(node, ast.Name)]
    later = [node for node in names if getattr(node, "lineno", 0) > after]
    later.sort(key=lambda node: (node.lineno, isinstance(node.ctx, ast.Store)), reverse=True)
    return {name for name, node in {node.id: node for node in later}.items() if isinstance(node.ctx, ast.Load)}
