"""Executes statements. A handler returns None where control does not reach the next statement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import libcst as cst

from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.objects import DictValue
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import (
    FALSE,
    NO_RETURN,
    NONE,
    Choice,
    Condition,
    Const,
    ListValue,
    Unknown,
    Value,
    configurable,
    is_number,
    join,
)
from tflint_perf.analysis.interpreter import (
    containers,
    definitions,
    expressions,
    imports,
    lazy_initialisation,
    loops,
    managers,
    variables,
)
from tflint_perf.analysis.interpreter.machine import Alternative

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine


def execute_block(m: Machine, block: Sequence[cst.CSTNode]) -> Value | None:
    for statement in block:
        if type(statement) is cst.SimpleStatementLine:
            if execute_block(m, statement.body) is None:
                return None
        elif (handler := _HANDLERS.get(type(statement))) and handler(m, statement) is None:
            return None
    return NONE


def _expression(m: Machine, node: cst.Expr) -> Value | None:
    if type(node.value) is cst.SimpleString:
        return NONE
    return None if expressions.evaluate(m, node.value) is NO_RETURN else NONE


def _assign(m: Machine, node: cst.Assign) -> Value | None:
    value = _assigned_value(m, node.targets[0].target, node.value)
    for target in node.targets:
        variables.assign(m, target.target, value)
    return NONE


def _annotated(m: Machine, node: cst.AnnAssign) -> Value | None:
    if isinstance(node.target, cst.Name) and m.frame.defining:
        m.frame.defining.fields.append(node.target.value)
    if node.value is not None:
        variables.assign(m, node.target, _assigned_value(m, node.target, node.value))
    return NONE


def _assigned_value(m: Machine, target: cst.CSTNode, node: cst.CSTNode) -> Value:
    """A constant that is assigned is configurable, unless it records which way the program went."""
    value = expressions.evaluate(m, node)
    if type(value) is not Const:
        return value
    if not isinstance(target, cst.Name):
        return expressions.as_configurable(value, node, target.attr.value if isinstance(target, cst.Attribute) else "")
    if isinstance(node, cst.Name) and node.value == "None" and target.value.isupper():
        return configurable(target.value, None)
    entered = m.frame.context
    in_branch = m.context.branches != entered.branches or m.context.loops != entered.loops
    if in_branch and isinstance(value.literal, bool | str):
        return value
    return expressions.as_configurable(value, node, target.value)


def _augmented(m: Machine, node: cst.AugAssign) -> Value | None:
    old, change = expressions.evaluate(m, node.target), expressions.evaluate(m, node.value)
    if isinstance(old, ListValue) and old.kind == "list" and isinstance(node.operator, cst.AddAssign):
        containers.mutate(m, old)
        containers.extend(m, old, change)
        return NONE
    if m.context.loops and is_number(old) and is_number(change):
        value: Value = m.fresh(value_kind=ValueKind.COUNTER, op=Op.COUNT)
    else:
        value = expressions.operate(m, node.operator, old, change)
    variables.assign(m, node.target, value)
    return NONE


def _delete(m: Machine, node: cst.Del) -> Value:
    """A deleted entry reads as None, as an absent argument does."""
    if isinstance(node.target, cst.Subscript):
        table, key = expressions.evaluate(m, node.target.value), expressions.index_of(m, node.target)
        if isinstance(table, DictValue) and key.literal in table.entries:
            containers.store(m, table, key, NONE)
    return NONE


def _return(m: Machine, node: cst.Return) -> None:
    value = expressions.evaluate(m, node.value) if node.value else NONE
    if m.frame.returns:
        m.leave(m.frame.returns, "return", value)


def _leave_iteration(m: Machine, node: cst.Break | cst.Continue) -> None:
    if m.frame.iteration_exits:
        m.leave(m.frame.iteration_exits, "break" if isinstance(node, cst.Break) else "continue", NONE)


def _assert(m: Machine, node: cst.Assert) -> Value | None:
    result = m.branch(expressions.evaluate(m, node.test), lambda: NONE, lambda: None)
    # Outside a branch, a check that could never pass more likely shows that the code is run in another way.
    is_unconditional = m.frame.function is None and not m.context.branches
    return NONE if is_unconditional else result


def _execute_in(m: Machine, repeating: tuple[Loop, ...], block: Sequence[cst.CSTNode]) -> Value | None:
    """Execute a block that only some of the open loops repeat."""
    around = m.context.loops
    if repeating == around:
        return execute_block(m, block)
    m.context = m.context._replace(loops=repeating)
    result = execute_block(m, block)
    m.context = m.context._replace(loops=around)
    return result


def _narrow(m: Machine, test: cst.BaseExpression) -> None:
    """Where `isinstance(name, ...)` holds, drop the possibilities of `name` that it rules out."""
    if type(test) is not cst.Call or type(test.func) is not cst.Name or test.func.value != "isinstance":
        return
    subject = test.args[0].value if test.args else None
    if isinstance(subject, cst.Name) and isinstance(held := m.frame.namespace.values.get(subject.value), Choice):
        kept = []
        for option, guard in held.options:
            variables.bind(m, subject.value, option)
            if expressions.evaluate(m, test).key != FALSE.key:
                kept.append((option, guard))
        variables.bind(m, subject.value, join(kept))


def _if(m: Machine, node: cst.If) -> Value | None:
    def otherwise() -> Value | None:
        if isinstance(node.orelse, cst.If):
            return _if(m, node.orelse)
        return execute_block(m, node.orelse.body.body) if node.orelse else NONE

    def then() -> Value | None:
        _narrow(m, node.test)
        return _execute_in(m, m.context.loops and lazy_initialisation.repeating_loops(m, node), node.body.body)

    return m.branch(expressions.evaluate(m, node.test), then, otherwise)


def _try(m: Machine, node: cst.Try | cst.TryStar) -> Value | None:
    def attempt() -> Value | None:
        return execute_block(m, node.body.body) and execute_block(m, node.orelse.body.body if node.orelse else ())

    def handle(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Value | None:
        if handler.name:
            variables.assign(m, handler.name.name, m.fresh())
        return _execute_in(m, lazy_initialisation.repeating_loops_of_handler(m, handler), handler.body.body)

    if node.handlers:
        raises = Condition(Unknown(Op.RAISES), True)
        handlers: list[Alternative] = [(frozenset({raises}), partial(handle, handler)) for handler in node.handlers]
        result = m.fork([(frozenset({raises.opposite}), attempt), *handlers])
    else:
        result = attempt()
    return execute_block(m, node.finalbody.body.body if node.finalbody else ()) and result


def _with(m: Machine, node: cst.With) -> Value | None:
    before, open_ended_scopes = m.context, m.open_ended_scopes
    entered = []
    for item in node.items:
        entered.append((expressions.evaluate(m, item.item), item.item))
        value = managers.enter(m, *entered[-1])
        if item.asname:
            variables.assign(m, item.asname.name, value)
    result = execute_block(m, node.body.body)
    for manager, place in reversed(entered):
        managers.leave(m, manager, place)
    m.context = before._replace(conditions=m.context.conditions, required=m.context.required)
    m.open_ended_scopes = open_ended_scopes
    return result


def _match(m: Machine, node: cst.Match) -> Value | None:
    subject = expressions.evaluate(m, node.subject)

    def from_case(index: int) -> Value | None:
        if index == len(node.cases):
            return NONE
        case = node.cases[index]
        test = _pattern_test(m, case.pattern, subject)
        if case.guard:
            test = m.symbols.apply(Op.AND, test, expressions.evaluate(m, case.guard))
        return m.branch(test, lambda: execute_block(m, case.body.body), lambda: from_case(index + 1))

    return from_case(0)


def _pattern_test(m: Machine, pattern: cst.MatchPattern, subject: Value) -> Value:
    if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
        return m.symbols.equal(subject, expressions.evaluate(m, pattern.value))
    for part in m.frame.tree.walk(pattern):
        if isinstance(part, cst.MatchAs | cst.MatchStar) and part.name:
            variables.bind(m, part.name.value, subject if part is pattern else m.fresh(subject))
    catches_all = isinstance(pattern, cst.MatchAs) and pattern.pattern is None
    return Const(True) if catches_all else Unknown(Op.MATCHES, (subject,))


def _goes_on(handler: Callable[[Machine, Any], None]) -> Callable[[Machine, Any], Value]:
    def run(m: Machine, node: cst.CSTNode) -> Value:
        handler(m, node)
        return NONE

    return run


_HANDLERS: dict[type[cst.CSTNode], Callable[[Machine, Any], Value | None]] = {
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Del: _delete,
    cst.Return: _return,
    cst.Raise: lambda m, node: None,
    cst.Break: _leave_iteration,
    cst.Continue: _leave_iteration,
    cst.Assert: _assert,
    cst.If: _if,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.With: _with,
    cst.Match: _match,
    cst.For: lambda m, node: loops.execute_for(m, node),
    cst.While: lambda m, node: loops.execute_while(m, node),
    cst.Import: _goes_on(lambda m, node: imports.execute_import(m, node)),
    cst.ImportFrom: _goes_on(lambda m, node: imports.execute_import_from(m, node)),
    cst.Global: _goes_on(lambda m, node: variables.declare_outer(m, node)),
    cst.Nonlocal: _goes_on(lambda m, node: variables.declare_outer(m, node)),
    cst.FunctionDef: _goes_on(lambda m, node: definitions.execute_def(m, node)),
    cst.ClassDef: _goes_on(lambda m, node: definitions.execute_class(m, node)),
}
