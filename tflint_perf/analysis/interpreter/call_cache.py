"""Remembers the calls that changed nothing, so that an equal call need not be followed again."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tflint_perf.analysis.domain.context import Call, Context
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.analysis.domain.values import Choice, Const, ListValue, Unknown, Value


class Memo(NamedTuple):
    result: Value
    operations: frozenset[str]


class CallCache:
    def __init__(self) -> None:
        self.memos: dict[Hashable, Memo] = {}
        self.generation = 0
        self.latest: Hashable = None
        """The `repetition` that would match the call which has just returned, if that wrote and returned nothing."""

    def invalidate(self) -> None:
        """An event may have changed any object, and the open calls that led to it must emit it again."""
        self.generation += 1
        self.memos.clear()


def repetition(function: Function, call: Call, generation: int, writes: int) -> Hashable:
    """Equal where one function makes the same call twice running, so that the second can only repeat its events."""
    return (function, call.context, *call.keywords, *(value.key for value in call.values), generation, writes)


def signature(function: Function, call: Call, context: Context) -> Hashable:
    """Equal for calls that go the same way, as far as anything but plain unknowns decides it. None if there is none."""
    parts: list[Hashable] = [function, context.tracer, context.replica, context.loops[-1:], *call.keywords]
    for value in call.values:
        if value.layers:
            return None
        if isinstance(value, Unknown) and value.role is None:
            parts.append((value.value_kind, value.literal))
        else:
            parts.append("blank" if isinstance(value, ListValue | Choice) and is_blank(value) else value.key)
    return tuple(parts)


def is_blank(value: Value, depth: int = 3) -> bool:
    """Whether nothing that a rule asks about is lost by taking a new unknown for `value`."""
    if isinstance(value, ListValue):
        return depth > 0 and all(is_blank(item, depth - 1) for item in value.items)
    if isinstance(value, Choice):
        return all(is_blank(option, depth) for option, _ in value.options)
    return isinstance(value, Const) or (isinstance(value, Unknown) and value.role is None)
