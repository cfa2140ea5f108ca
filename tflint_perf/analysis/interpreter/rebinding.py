"""What a loop's body rebinds: the counters that it moves, and the values that a second iteration cannot count on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import libcst as cst

from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.domain.store import Namespace
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import NONE, Const, ListValue, Unknown, either, is_number, whole_number
from tflint_perf.analysis.interpreter import expressions, variables

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

Rebinding = cst.Assign | cst.AnnAssign | cst.AugAssign


def assignments(block: Sequence[cst.CSTNode]) -> Iterator[tuple[cst.CSTNode, Rebinding]]:
    """The targets that a block assigns, at any depth short of a nested definition."""
    for node in block:
        if type(node) is cst.SimpleStatementLine:
            yield from assignments(node.body)
        elif type(node) in (cst.Assign, cst.AnnAssign, cst.AugAssign):
            assert isinstance(node, Rebinding)
            for target in [t.target for t in node.targets] if isinstance(node, cst.Assign) else [node.target]:
                parts = [part.value for part in target.elements] if isinstance(target, cst.Tuple) else [target]
                yield from ((part, node) for part in parts)
        elif type(node) not in (cst.Expr, cst.FunctionDef, cst.ClassDef):
            for field in ("body", "handlers", "cases", "orelse", "finalbody"):
                if inner := getattr(node, field, None):
                    yield from assignments(inner if isinstance(inner, list | tuple) else [inner])


def forget_rebound(m: Machine, loop: Loop, rebindings: Iterable[tuple[cst.CSTNode, Rebinding]]) -> None:
    """A constant or a tensor that the body assigns may be something else by the second iteration."""
    counters: dict[str, bool] = {}
    decays = _decays(m, cast(cst.For | cst.While, loop.site.node))
    for target, node in rebindings:
        if isinstance(target, cst.Name):
            counters[target.value] = counters.get(target.value, True) and (_step(node) is not None or node in decays)
        elif isinstance(target, cst.Subscript) and isinstance(target.value, cst.Name):
            filled = variables.load(m, target.value.value)
            if isinstance(filled, ListValue) or value_kind_of(filled) is ValueKind.ARRAY:
                filled.varies_with |= loop.varies_with
    for name, counts in counters.items():
        old = m.frame.outer_names.get(name, m.frame.namespace).values.get(name)
        if old is None:
            continue
        plain = [value for value in old.possible() if isinstance(value, Const | Unknown)]
        if plain:
            value_kind = ValueKind.COUNTER if counts and is_number(old) else ValueKind.OPAQUE
            widened = Unknown(Op.REBOUND, tuple(plain), name=name, value_kind=value_kind, varies_with=loop.varies_with)
            if value_kind is ValueKind.OPAQUE and isinstance(old, Unknown) and old.value_kind is not ValueKind.COUNTER:
                widened.value_kind = old.value_kind
            variables.bind(m, name, either([*(value for value in old.possible() if value not in plain), widened]))


def trip_count_of(m: Machine, test: cst.CSTNode, rebindings: list[tuple[cst.CSTNode, Rebinding]]) -> int | None:
    """The iterations of `while n:` or `while n < limit:`, where one statement moves `n`."""
    limit: int | None = 0
    if isinstance(test, cst.Comparison) and isinstance(bound := test.comparisons[0].comparator, cst.Name | cst.Integer):
        limit = whole_number(expressions.evaluate(m, bound))
        test = test.left
    if not isinstance(test, cst.Name) or limit is None:
        return None
    steps = [_step(node) for target, node in rebindings if getattr(target, "value", None) == test.value]
    start = whole_number(expressions.evaluate(m, test))
    if len(steps) != 1 or not steps[0] or start is None:
        return None
    return max(math.ceil((limit - start) / steps[0]), 0) or None


def note_dropped(m: Machine, namespace: Namespace, name: str) -> None:
    """A variable is being set to None, so whatever the next iteration finds there will be another object."""
    old = namespace.values.get(name, NONE)
    for loop in m.context.loops:
        loop.replaced.update(value for value in old.possible() if isinstance(value, Instance))
        loop.cleared.add(name)


def _step(node: Rebinding) -> int | None:
    """The constant by which `n += 1`, `n -= 1` or `n = n + 1` moves a counter."""
    match node:
        case cst.AugAssign(operator=cst.AddAssign() | cst.SubtractAssign() as operator, value=cst.Integer(value=text)):
            return int(text, 0) * (1 if isinstance(operator, cst.AddAssign) else -1)
        case cst.Assign(
            targets=[cst.AssignTarget(target=cst.Name(value=name))],
            value=cst.BinaryOperation(left=cst.Name(value=read), operator=cst.Add(), right=cst.Integer(value=text)),
        ) if name == read:
            return int(text, 0)
    return None


def _decays(m: Machine, loop: cst.For | cst.While) -> list[cst.CSTNode]:
    """The statements like `rate *= 0.99` that run on every iteration."""
    lines = (line.body for line in loop.body.body if type(line) is cst.SimpleStatementLine)
    steps = (part for line in lines for part in line if type(part) is cst.AugAssign)
    return [s for s in steps if type(s.value) in (cst.Float, cst.Name) and is_number(expressions.evaluate(m, s.value))]
