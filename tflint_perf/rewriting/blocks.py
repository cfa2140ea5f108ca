"""Finds statements, and their neighbours, in a tree."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.source.tree import SourceTree, memoized

SCOPES = (cst.FunctionDef, cst.Lambda, cst.ClassDef, cst.Module)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)


def enclosing_statements(tree: SourceTree, node: cst.CSTNode) -> Iterator[cst.BaseStatement]:
    """The statements that start a line and are or hold `node`, innermost first."""
    for current in (node, *tree.ancestors(node)):
        # An `elif` is an `If` below an `If`.
        if isinstance(current, cst.BaseStatement) and not isinstance(tree.parent(current), cst.If):
            yield current


def enclosing_statement(tree: SourceTree, node: cst.CSTNode) -> cst.BaseStatement:
    return next(enclosing_statements(tree, node))


def only_statement(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """What a simple line holds, if that is one statement."""
    return statement.body[0] if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1 else None


def assigned_name(statement: cst.CSTNode, value: cst.CSTNode | None = None) -> str | None:
    """The variable of a line that is just `name = ...`; with `value`, only if that is its whole right side."""
    match only_statement(statement):
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))]) as assignment:
            return name if value is None or value is assignment.value else None
    return None


def own_line(tree: SourceTree, node: cst.CSTNode) -> cst.SimpleStatementLine | None:
    """The simple statement that holds `node`, unless it shares its line with another or with a header."""
    statement = enclosing_statement(tree, node)
    return statement if isinstance(statement, cst.SimpleStatementLine) and only_statement(statement) else None


def call_statement(tree: SourceTree, call: cst.CSTNode) -> cst.SimpleStatementLine | None:
    """The line of a call that is all of it, and so is made only for its effect."""
    return own_line(tree, call) if isinstance(tree.parent(call), cst.Expr) else None


def runs_with_its_statement(tree: SourceTree, node: cst.CSTNode) -> bool:
    """Whether `node` is evaluated exactly once whenever the simple statement around it runs."""
    statement = enclosing_statement(tree, node)
    for above in tree.ancestors(node):
        if above is statement:
            break
        if isinstance(above, (*COMPREHENSIONS, cst.Lambda, cst.IfExp, cst.BooleanOperation)):
            return False
    return isinstance(statement, cst.SimpleStatementLine)


def siblings(tree: SourceTree, statement: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The statements of the block that `statement` is in, itself among them."""
    parent = tree.parent(statement)
    if isinstance(parent, cst.FunctionDef):
        return tree.body(parent)
    return parent.body if isinstance(parent, cst.IndentedBlock | cst.Module) else [statement]


def owner(tree: SourceTree, statement: cst.CSTNode) -> cst.CSTNode:
    """The module, compound statement or clause (such as `Else`) whose block holds `statement`."""
    parent = tree.parent(statement)
    return tree.parent(parent) if isinstance(parent, cst.IndentedBlock) else parent


def enclosing_scope(tree: SourceTree, node: cst.CSTNode) -> cst.CSTNode:
    """The function, lambda, class or module whose code evaluates `node`. Defaults belong to the one outside."""
    below = node
    for above in tree.ancestors(node):
        in_header = isinstance(below, cst.Parameters | cst.Decorator | cst.Arg)
        if isinstance(above, SCOPES) and not in_header:
            return above
        below = above
    return tree.module


def scope_body(tree: SourceTree, scope: cst.CSTNode) -> Sequence[cst.CSTNode]:
    if isinstance(scope, cst.FunctionDef):
        return tree.body(scope)
    if isinstance(scope, cst.ClassDef):
        return scope.body.body
    return [scope.body] if isinstance(scope, cst.Lambda) else tree.module.body


def body_around(tree: SourceTree, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The statements of the scope that evaluates `node`."""
    return scope_body(tree, enclosing_scope(tree, node))


def enclosing_functions(tree: SourceTree, node: cst.CSTNode) -> Iterator[cst.FunctionDef]:
    """Innermost first."""
    return (above for above in tree.ancestors(node) if isinstance(above, cst.FunctionDef))


def contains(tree: SourceTree, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
    return outer is node or any(above is outer for above in tree.ancestors(node))


def walk(tree: SourceTree, *nodes: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The nodes and everything below them."""
    return (part for node in nodes for part in tree.walk(node))


def walk_scope(tree: SourceTree, *nodes: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Like `walk`, but stops at the functions, lambdas and classes that it meets, `nodes` among them."""
    return itertools.chain.from_iterable(_scope_parts(tree, node) for node in nodes)


@memoized
def _scope_parts(tree: SourceTree, node: cst.CSTNode) -> list[cst.CSTNode]:
    parts, pending = [], [node]
    while pending:
        parts.append(current := pending.pop())
        if type(current) not in (cst.FunctionDef, cst.Lambda, cst.ClassDef):
            pending.extend(tree.children(current))
    return parts


def jumps_out(tree: SourceTree, statement: cst.CSTNode) -> list[cst.CSTNode]:
    """The `return`, `yield`, `await`, `break` and `continue` nodes that pass control out of `statement`."""
    inside = set(walk_scope(tree, statement))
    return [
        node
        for node in inside
        if isinstance(node, cst.Return | cst.Yield | cst.Await)
        or (isinstance(node, cst.Break | cst.Continue) and loop_of(tree, node) not in inside)
    ]


def loop_of(tree: SourceTree, node: cst.CSTNode) -> cst.For | cst.While | None:
    """The innermost loop statement of the same function whose body holds `node`."""
    below = node
    for above in tree.ancestors(node):
        if isinstance(above, SCOPES):
            break
        if isinstance(above, cst.For | cst.While) and below is above.body:
            return above
        below = above
    return None
