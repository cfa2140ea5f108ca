"""Operators on values, and which way a branch on one can go."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any

from tflint_perf.analysis.domain.objects import (
    Bound,
    Class,
    Deferred,
    DictValue,
    Function,
    Instance,
    Kind,
    Method,
    Module,
    Traced,
)
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import (
    ALWAYS,
    FALSE,
    MISSING,
    TRUE,
    Choice,
    Condition,
    Const,
    External,
    ListValue,
    PathCondition,
    Unknown,
    Value,
    exclusive,
    join,
)

_FOLDERS: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.FLOOR_DIVIDE: operator.floordiv,
    Op.MODULO: operator.mod,
    Op.POWER: operator.pow,
    Op.NEGATE: operator.neg,
    Op.NOT: operator.not_,
    Op.EQUAL: operator.eq,
    Op.LESS: operator.lt,
    Op.IN: lambda item, container: item in container,
    Op.AND: lambda left, right: left and right,
    Op.OR: lambda left, right: left or right,
    Op.INT: int,
    Op.FLOAT: float,
    Op.BOOL: bool,
    Op.LOWER: str.lower,
    Op.UPPER: str.upper,
}
_KEEPS_COUNTING = frozenset(
    {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.POWER, Op.NEGATE, Op.INT, Op.FLOAT, Op.FORMAT}
)
_ALWAYS_TRUE = (Function, Class, Deferred, Module, Bound, Method, Traced)
_LARGEST_FOLDED = 10**12


class Symbols:
    """Derives unknowns so that the same derivation gives the same object."""

    def __init__(self) -> None:
        self._derived: dict[Hashable, Unknown] = {}
        self._equalities: dict[Hashable, list[Unknown]] = {}

    def derive(self, op: Op, *operands: Value, name: str = "") -> Unknown:
        key = (op, name, *[operand.key for operand in operands])
        found = self._derived.get(key)
        if found is None:
            literal = _fold(op, operands) if op in _FOLDERS else MISSING
            found = Unknown(op, operands, name=name, value_kind=_value_kind(op, operands), literal=literal)
            self._derived[key] = found
            if found.op is Op.EQUAL and isinstance(operands[1], Const | External):
                self._equalities.setdefault(operands[0].key, []).append(found)
        return found

    def apply(self, op: Op, *operands: Value) -> Value:
        """The result of a unary or binary operator: a constant if every operand is one, else a symbol."""
        if type(operands[0]) is type(operands[-1]) is Const and (folded := _fold(op, operands)) is not MISSING:
            return Const(folded)
        return self.derive(op, *operands)

    def equal(self, left: Value, right: Value) -> Value:
        if isinstance(left, Const | External) and not isinstance(right, Const | External):
            left, right = right, left
        if isinstance(left, Choice):
            return join((self.equal(option, right), guard) for option, guard in left.options)
        if isinstance(right, Const) and isinstance(left, (*_ALWAYS_TRUE, Instance, ListValue, DictValue)):
            return FALSE
        if isinstance(left, External) and isinstance(right, External) and left.name == right.name:
            return TRUE
        if (
            isinstance(left, Unknown)
            and left.op is Op.CALL
            and right.literal is None
            and left.value_kind is ValueKind.TENSOR
        ):
            return self.derive(Op.FILLED, left)
        return self.apply(Op.EQUAL, left, right)

    def sides(self, value: Value, conditions: PathCondition) -> tuple[PathCondition | None, PathCondition | None]:
        """What is learnt where `value` is true and where it is false; None for a side that cannot be taken."""
        true, false = self._sides(value, conditions)
        if true is not None and exclusive(true, conditions):
            true = None
        if false is not None and exclusive(false, conditions):
            false = None
        return (ALWAYS, ALWAYS) if true is None and false is None else (true, false)

    def _sides(self, value: Value, conditions: PathCondition) -> tuple[PathCondition | None, PathCondition | None]:
        if isinstance(value, Const):
            return (ALWAYS, None) if value.literal else (None, ALWAYS)
        if isinstance(value, Choice):
            return self._choice_sides(value, conditions)
        if isinstance(value, ListValue) and value.kind == "tuple" and value.exact:
            return (ALWAYS, None) if value.items else (None, ALWAYS)
        if isinstance(value, _ALWAYS_TRUE) or (isinstance(value, Instance) and value.kind is not Kind.VARIABLE):
            return ALWAYS, None
        if not isinstance(value, Unknown):
            value = self.derive(Op.FILLED if isinstance(value, ListValue | DictValue) else Op.BOOL, value)
        if value.op is Op.NOT:
            true, false = self.sides(value.operands[0], conditions)
            return false, true
        if value.op is Op.BOOL and isinstance(value.operands[0], Unknown | Choice):
            return self.sides(value.operands[0], conditions)
        true, false = frozenset({Condition(value, True)}), frozenset({Condition(value, False)})
        if value.op in (Op.AND, Op.OR):
            return self._connective_sides(value, true, false, conditions)
        if value.op is Op.EQUAL and isinstance(value.operands[1], Const | External):
            rivals = self._equalities[value.operands[0].key]
            true |= {Condition(rival, False) for rival in rivals if rival is not value}
        return true, false

    def _connective_sides(
        self, value: Unknown, true: PathCondition, false: PathCondition, conditions: PathCondition
    ) -> tuple[PathCondition | None, PathCondition | None]:
        """`a and b` being true, or `a or b` being false, says the same of each part."""
        joint = 0 if value.op is Op.AND else 1
        left, right = (self.sides(operand, conditions) for operand in value.operands)
        first, second = left[joint], right[joint]
        both = None if first is None or second is None else first | second | (true, false)[joint]
        others = [side for side in (left[1 - joint], right[1 - joint]) if side is not None]
        rest = frozenset.intersection(*others) | (false, true)[joint] if others else None
        return (both, rest) if joint == 0 else (rest, both)

    def _choice_sides(
        self, value: Choice, conditions: PathCondition
    ) -> tuple[PathCondition | None, PathCondition | None]:
        learnt: tuple[list[PathCondition], list[PathCondition]] = ([], [])
        for option, guard in value.options:
            if not exclusive(guard, conditions):
                for found, side in zip(learnt, self.sides(option, conditions | guard), strict=True):
                    if side is not None:
                        found.append(side | guard)
        true, false = (frozenset.intersection(*found) if found else None for found in learnt)
        if true is None or false is None or exclusive(true, false):
            return true, false
        test = self.derive(Op.BOOL, value)
        return true | {Condition(test, True)}, false | {Condition(test, False)}


def _fold(op: Op, operands: tuple[Value, ...]) -> object:
    folder = _FOLDERS.get(op)
    literals = [operand.literal for operand in operands]
    if folder is None or MISSING in literals:
        return MISSING
    numbers = [literal for literal in literals if isinstance(literal, int | float)]
    # Source such as `"x" * 10**10` or `9**9**9` must not stall the linter.
    if op in (Op.MULTIPLY, Op.POWER, Op.MODULO) and (len(numbers) < 2 or (op is Op.POWER and abs(numbers[1]) > 64)):
        return MISSING
    try:
        result = folder(*literals)
    except (TypeError, ValueError, ArithmeticError):
        return MISSING
    too_large = abs(result) > _LARGEST_FOLDED if isinstance(result, int) else len(str(result)) > 200
    return MISSING if too_large else result


def _value_kind(op: Op, operands: tuple[Value, ...]) -> ValueKind:
    value_kinds = [value_kind_of(operand) for operand in operands if operand.literal is MISSING]
    if ValueKind.TENSOR in value_kinds:
        return ValueKind.TENSOR
    if ValueKind.ARRAY in value_kinds:
        return ValueKind.ARRAY
    # A float that is clamped goes on changing for long, where a whole number may soon stop.
    is_a_ramp = op in (Op.MIN, Op.MAX) and any(type(operand.literal) is float for operand in operands)
    if (op in _KEEPS_COUNTING or is_a_ramp) and value_kinds and ValueKind.OPAQUE not in value_kinds:
        return ValueKind.COUNTER
    return ValueKind.OPAQUE


def value_kind_of(value: Value) -> ValueKind:
    if isinstance(value, Unknown):
        return value.value_kind
    if isinstance(value, Instance) and value.kind in (Kind.VARIABLE, Kind.GRADIENTS):
        return ValueKind.TENSOR
    if isinstance(value, Choice):
        value_kinds = {value_kind_of(option) for option in value.possible()}
        return value_kinds.pop() if len(value_kinds) == 1 else ValueKind.OPAQUE
    return ValueKind.OPAQUE
