"""Loops. The body is followed once, from a state that stands for any iteration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis.domain.context import Call, Loop, Tracer, many_iterations
from tflint_perf.analysis.domain.events import RowLoop, TracedLoop
from tflint_perf.analysis.domain.objects import DictValue, Exit, Exits, Frame
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import (
    ALWAYS,
    NONE,
    Const,
    ListValue,
    PathCondition,
    Unknown,
    Value,
    whole_number,
)
from tflint_perf.analysis.interpreter import calls, containers, expressions, rebinding, statements, variables

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

Comprehension = cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp
_MAX_UNROLLED = 40


def execute_for(m: Machine, node: cst.For) -> Value | None:
    source = expressions.evaluate(m, node.iter)
    if (items := _named_items(source)) and _only_stores_by_name(m, node):
        for item in items:
            variables.assign(m, node.target, item)
            statements.execute_block(m, node.body.body)
        return _orelse(m, node)
    loop = Loop(m.site(node), m.here(), source, containers.size(m, source), (node.target, node.iter))

    def one_iteration() -> Value | None:
        rebinding.forget_rebound(m, loop, rebinding.assignments(node.body.body))
        variables.assign(m, node.target, containers.element(m, source, loop))
        return statements.execute_block(m, node.body.body)

    operations = len(m.trace.operations)
    run(m, loop, one_iteration)
    wanted = m.pruner.focus.signals
    if m.context.tracer is Tracer.FUNCTION and loop.trip_count and TracedLoop in wanted and many_iterations([loop]):
        m.emit(TracedLoop(Call(loop.site, loop.context), loop, frozenset(m.trace.operations[operations:])))
    if m.context.tracer and m.frame.function and m.frame.function.name == "call" and RowLoop in wanted:
        m.emit(RowLoop(Call(loop.site, loop.context), loop))
    return _orelse(m, node)


def _named_items(source: Value) -> list[Value]:
    """The items of a short collection of names, or of pairs that start with one."""
    items = source.items if isinstance(source, ListValue) and source.exact else []
    if isinstance(source, DictValue) and not source.others:
        items = [Const(key) for key in source.entries]
    keys = (item.items[0] if isinstance(item, ListValue) and item.items else item for item in items)
    return list(items) if len(items) <= _MAX_UNROLLED and all(isinstance(key.literal, str) for key in keys) else []


def _only_stores_by_name(m: Machine, node: cst.For) -> bool:
    """`setattr(self, name, ...)` or `table[name] = ...`. Each iteration sets another slot, so each is followed."""
    match node.body.body:
        case [*rest, cst.SimpleStatementLine(body=[last])] if len(rest) < 2:
            if not all(isinstance(line, cst.SimpleStatementLine) for line in rest):
                return False
            match last:
                case cst.Expr(value=cst.Call(func=cst.Name(value="setattr"))):
                    return True
                case cst.Assign(targets=[cst.AssignTarget(target=cst.Subscript())], value=value):
                    return not rest and "function" in m.frame.tree.identifiers([value]).split()
    return False


def execute_while(m: Machine, node: cst.While) -> Value | None:
    rebindings = list(rebinding.assignments(node.body.body))
    loop = Loop(m.site(node), m.here(), None, rebinding.trip_count_of(m, node.test, rebindings), (node.test,))

    def one_iteration() -> Value | None:
        rebinding.forget_rebound(m, loop, rebindings)
        loop.bounds.append(expressions.evaluate(m, node.test))
        if statements.execute_block(m, node.body.body) is None:
            return None
        flag = node.test.expression if isinstance(node.test, cst.UnaryOperation) else node.test
        if not isinstance(flag, cst.Name) or m.frame.iteration_exits is None:
            return NONE
        exits = m.frame.iteration_exits
        # `while not done`: an iteration that sets the flag is the last.
        return m.branch(expressions.evaluate(m, node.test), lambda: NONE, lambda: m.leave(exits, "break", NONE))

    run(m, loop, one_iteration)
    return _orelse(m, node)


def comprehension(m: Machine, node: Comprehension) -> Value:
    outer = m.frame
    frame = Frame(outer.tree, outer.module, m.store.namespace(), m.context)
    frame.parent, frame.function, frame.receiver, frame.owner = outer, outer.function, outer.receiver, outer.owner
    result, table = m.new_list("list", exact=False), m.new_dict()

    def produce() -> Value:
        if isinstance(node, cst.DictComp):
            key = expressions.evaluate(m, node.key)
            table.others.append(expressions.evaluate(m, node.value))
            table.varies_with |= key.varies_with | table.others[-1].varies_with
        else:
            result.add(expressions.evaluate(m, node.elt))
        return NONE

    def iterate(clause: cst.CompFor | None) -> Value:
        if clause is None:
            return produce()
        source = expressions.evaluate(m, clause.iter)
        loop = Loop(m.site(node), m.here(), source, containers.size(m, source), (clause.target, clause.iter))
        result.is_filtered |= bool(clause.ifs)
        if clause is node.for_in and clause.inner_for_in is None and not clause.ifs:
            result.length = loop.trip_count

        def one_iteration() -> Value | None:
            variables.assign(m, clause.target, containers.element(m, source, loop))
            test: Value = Const(True)
            for condition in clause.ifs:
                test = m.symbols.apply(Op.AND, test, expressions.evaluate(m, condition.test))
            return m.branch(test, lambda: iterate(clause.inner_for_in), lambda: NONE)

        run(m, loop, one_iteration)
        return NONE

    with m.inside(frame, m.context):
        iterate(node.for_in)
    return table if isinstance(node, cst.DictComp) else result


def call_for_each(m: Machine, function: Value, sources: Sequence[Value], at: Call) -> Value:
    """The loop inside `map` and its like. Returns any one result."""
    node = at.site.node
    header = [node.func, *node.args[1:]] if isinstance(node, cst.Call) else []
    loop = Loop(at.site, m.here(), sources[0], containers.size(m, sources[0]), header)
    results: list[Value] = []

    def one_iteration() -> Value:
        results.append(calls.call_with(m, function, at, [containers.element(m, source, loop) for source in sources]))
        return NONE

    run(m, loop, one_iteration)
    return results[0]


def run(m: Machine, loop: Loop, one_iteration: Callable[[], Value | None]) -> None:
    before, outer_exits = m.context, m.frame.iteration_exits
    exits = m.frame.iteration_exits = Exits(m.store.open(), before.conditions)
    m.context = before._replace(loops=(*before.loops, loop))
    if one_iteration() is not None:
        m.leave(exits, "end", NONE)
        loop.replaced |= {value for old in m.store.overwritten(exits.mark) for value in old.possible()}
    loop.continues_under = [taken.guard for taken in exits.taken if taken.how != "break"]
    loop.can_break = any(taken.how == "break" for taken in exits.taken)
    bounds = (_trip_count_until(loop, taken.guard) for taken in exits.taken if taken.how == "break")
    loop.trip_count = min((bound for bound in (loop.trip_count, *bounds) if bound is not None), default=None)
    if not exits.taken:
        exits.taken.append(Exit("skipped", ALWAYS, {}, NONE))
    # After the loop, what one iteration decided says nothing: another iteration may have gone the other way.
    exits.taken = [taken._replace(guard=ALWAYS) for taken in exits.taken]
    m.rejoin(exits)
    m.context, m.frame.iteration_exits = before, outer_exits


def _trip_count_until(loop: Loop, leaves_if: PathCondition) -> int | None:
    """The most iterations of a loop that breaks on nothing but `i == 3`, `i >= 3` or `i > 3`, for a counter from 0."""
    match list(leaves_if):
        case [(Unknown(op=Op.EQUAL, operands=(counter, limit)), True)]:
            last = whole_number(limit)
        case [(Unknown(op=Op.LESS, operands=(counter, limit)), False)]:
            last = whole_number(limit)
        case [(Unknown(op=Op.LESS, operands=(limit, counter)), True)]:
            last = None if (below := whole_number(limit)) is None else below + 1
        case _:
            return None
    if last is None or last < 0 or not isinstance(counter, Unknown) or counter.varies_with != loop.varies_with:
        return None
    source = counter.operands[0] if counter.op is Op.ITEM and counter.operands else None
    in_plain_range = isinstance(source, Unknown) and source.op is Op.RANGE and len(source.operands) == 1
    return last + 1 if counter.op is Op.INDEX or in_plain_range else None


def _orelse(m: Machine, node: cst.For | cst.While) -> Value | None:
    if node.orelse is None:
        return NONE
    block = node.orelse.body.body
    return m.branch(Unknown(Op.RAISES), lambda: NONE, lambda: statements.execute_block(m, block))
