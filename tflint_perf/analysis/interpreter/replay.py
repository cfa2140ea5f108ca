"""A record of what one call wrote and returned, from which another call's effects can be made."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import DictValue, Instance, held_by
from tflint_perf.analysis.domain.store import Changes
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import MISSING, Choice, Const, ListValue, Unknown, Value, either
from tflint_perf.analysis.interpreter.call_cache import is_blank

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine


class PastCall:
    def __init__(self, call: Call, result: Value, written: Changes, began: int, details: Hashable) -> None:
        """`began` is the store's clock at the start of the call."""
        self.call = call
        self.result = result
        self.written = written
        """What it stored in older objects and variables."""
        self.details = details
        """If it emitted events: its surroundings and numbers, which rules look at."""
        self.objects = objects_given(call)
        self.made: dict[Value, dict[Hashable, Value]] = {}
        """The objects and containers that it made and handed on, with their contents as it left them."""
        pending, seen = [result, *written.values()], set[Value]()
        for value in pending:
            if type(value) is Unknown or type(value) is Const or value in seen:
                continue
            seen.add(value)
            if isinstance(value, Instance | DictValue) and value.namespace.born >= began:
                self.made[value] = dict(value.namespace.values)
            elif isinstance(value, ListValue) and (value.born >= began or value.kind == "tuple"):
                self.made[value] = dict(enumerate(value.items))
            elif not isinstance(value, Choice):
                continue
            pending += held_by(value)


def objects_given(call: Call) -> list[Instance | DictValue]:
    return [value for value in call.values if isinstance(value, Instance | DictValue)]


def replay(m: Machine, run: PastCall, call: Call) -> Value:
    """Makes the run's writes again, on this call's objects, and gives a result like the run's."""
    pairs = list(zip(run.objects, objects_given(call), strict=False))
    copier = _Copier(m, run, call, dict(pairs))
    namespaces = {old.namespace: new.namespace for old, new in pairs}
    for (namespace, name), value in run.written.items():
        m.store.write(namespaces.get(namespace, namespace), name, copier.copy(value))
    m.trace.operations.append("unseen")
    return dict(zip(run.call.values, call.values, strict=False)).get(run.result) or copier.copy(run.result)


class _Copier:
    def __init__(self, m: Machine, run: PastCall, call: Call, copies: dict[Value, Value]) -> None:
        self._m = m
        self._run = run
        self._call = call
        self._copies = copies

    def copy(self, value: Value) -> Value:
        if value in self._copies:
            return self._copies[value]
        if (contents := self._run.made.get(value)) is not None:
            return self._twin(value, contents)
        if not isinstance(value, Unknown | Choice) or value.literal is not MISSING:
            return value
        if not is_blank(value):
            return either(map(self.copy, value.possible())) if isinstance(value, Choice) else value
        call, loops = self._call, frozenset(self._m.context.loops if value.varies_with else ())
        fresh = Unknown(Op.CALL, call.values, name=value.name, value_kind=value_kind_of(value), varies_with=loops)
        # The original is its first operand, so that any skipped call behind that can still be asked for.
        fresh.operands, fresh.layers = (value, *fresh.operands), fresh.layers | value.layers
        return fresh

    def _twin(self, value: Value, contents: dict[Hashable, Value]) -> Value:
        m = self._m
        if isinstance(value, ListValue):
            items = self._copies[value] = m.new_list(value.kind, exact=value.exact)
            for item in contents.values():
                items.add(self.copy(item))
            return items
        twin: Instance | DictValue
        if isinstance(value, Instance):
            twin = m.create(value.kind, value.api, value.origin.at(self._call.context), value.cls)
            twin.spelling, twin.arguments = value.spelling, value.arguments
        else:
            twin = m.new_dict()
            twin.others = list(value.others) if isinstance(value, DictValue) else []
        self._copies[value] = twin
        # Plain attributes are shared: only what can be changed in place, or tells objects apart, needs a copy.
        twin.namespace.values.update(
            (name, part if type(part) is Unknown else self.copy(part)) for name, part in contents.items()
        )
        return twin
