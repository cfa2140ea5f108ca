"""The units of a step: its statements, those in its tapes' blocks, and the headers of such blocks."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tflint_perf.rewriting.effects import Code, library, syntax
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.syntax import Variable

_CONDITIONAL = ast.If | ast.IfExp | ast.BoolOp | ast.Try | syntax.Loop | syntax.Function | syntax.Comprehension


def of(code: Code, statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        if isinstance(statement, ast.With) and any(is_a_tape(code, item.context_expr) for item in statement.items):
            yield from (*statement.items, *of(code, statement.body))
        else:
            yield statement


def is_a_tape(code: Code, node: ast.AST) -> bool:
    return any(library.role_of(fact.name) is Role.TAPE for fact in code.of(node))


def holds_any(unit: ast.AST, nodes: Iterable[ast.AST]) -> bool:
    return any(syntax.is_within(node, [unit]) for node in nodes)


def read(*units: ast.AST) -> set[Variable]:
    return set(map(syntax.variable_of, syntax.loads(*units)))


def touched(unit: ast.AST) -> set[Variable]:
    """The variables that a unit binds, changes in place, or has a tape watch."""
    found = syntax.stores(unit)
    for name in syntax.loads(unit):
        above = syntax.parent(name)
        is_changed = isinstance(above, ast.Attribute) and above.attr in library.MUTATING_METHODS
        is_stored = isinstance(above, ast.Subscript) and above.value is name and not isinstance(above.ctx, ast.Load)
        calls = (each for each in syntax.enclosing(name) if isinstance(each, ast.Call))
        watches = (call for call in calls if getattr(call.func, "attr", "") == "watch")
        if is_changed or is_stored or any(syntax.is_within(name, call.args) for call in watches):
            found.add(syntax.variable_of(name))
    return found


def can_swap(one: ast.AST, other: ast.AST) -> bool:
    """Whether neither touches a variable that the other uses."""
    return not (touched(one) & (read(other) | touched(other)) or touched(other) & read(one))


def is_guarded(node: ast.AST, unit: ast.AST) -> bool:
    """Whether a run of `unit` may evaluate `node` more or less than once."""
    between = (above for above in syntax.enclosing(node) if syntax.is_within(above, [unit]))
    return any(
        not (isinstance(above, ast.If | ast.IfExp) and syntax.is_within(node, [above.test]))
        for above in between
        if isinstance(above, _CONDITIONAL)
    )


def where_bound(name: ast.Name) -> tuple[int, int]:
    return min(map(syntax.start, syntax.reaching(name)))


def is_repeatable(node: ast.AST) -> bool:
    """Whether two copies of an expression give the same value."""
    calls = (part for part in syntax.walk(node) if isinstance(part, ast.Call))
    return all(syntax.dotted(call.func) in ("int", "float", "len", "bool") for call in calls)


def last_word(node: ast.AST) -> str:
    """The name of the variable, attribute or container that an expression reads or changes."""
    match node:
        case ast.AugAssign(target=inner) | ast.Subscript(value=inner) | ast.Call(func=ast.Attribute(value=inner)):
            return last_word(inner)
        case ast.Attribute(attr=word) | ast.Name(id=word):
            return word
    return ""
