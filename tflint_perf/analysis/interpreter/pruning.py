"""Decides which calls need not be followed, on the evidence of their effect summaries.

A call is skipped if neither its summary nor its arguments can lead to anything in the focus, and it changes nothing
that outlives it. Its result is an unknown that names the definition, so that `analysis.demand` can ask for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain.context import Call, Hazard
from tflint_perf.analysis.domain.events import Lookup
from tflint_perf.analysis.domain.objects import (
    Bound,
    Class,
    DefinitionKey,
    DictValue,
    Function,
    Instance,
    Kind,
    Method,
    Module,
    Traced,
)
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import Choice, Const, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter.trace import Skip

if TYPE_CHECKING:
    from tflint_perf.analysis.focus import Focus
    from tflint_perf.analysis.interpreter.machine import Machine

_WRITES, _GLOBAL_STATE, _DYNAMIC = map(effects.bit, (Flag.WRITES, Flag.GLOBAL_STATE, Flag.DYNAMIC))
_DEPTH = 3
"""How far into an argument's attributes and items to look for something that matters."""


class Pruner:
    def __init__(self, focus: Focus, demanded: frozenset[DefinitionKey], *, enabled: bool) -> None:
        self.focus = focus
        self._demanded = demanded
        self._enabled = enabled
        self._exact = False

    @contextmanager
    def exactly(self, is_exact: bool) -> Iterator[None]:
        """Whether the value that is being computed is in demand, so that nothing on the way to it is skipped."""
        before, self._exact = self._exact, is_exact
        try:
            yield
        finally:
            self._exact = before

    def is_exact_in(self, definition: DefinitionKey | None) -> bool:
        if self._exact or definition is None or not self._demanded:
            return self._exact
        path, name = definition
        return definition in self._demanded or (path, name.rpartition(".")[0]) in self._demanded

    def defers(self, m: Machine, module: Module, name: str) -> bool:
        """Whether `name` can be read from a module without running it yet."""
        if not self._enabled or self.is_exact_in((module.path, name)):
            return False
        summaries = (m.sources.summary((module.path, part)) for part in (name, ""))
        return all(summary is not None and not summary & self.focus.anywhere for summary in summaries)

    def skip(
        self, m: Machine, definition: DefinitionKey | None, call: Call, *, is_method: bool = False
    ) -> Value | None:
        """The call's result, if it need not be followed. A closure has no `definition` of its own."""
        context = m.context
        if definition is None or not self._enabled or self.is_exact_in(definition):
            return None
        summary, wanted = m.sources.summary(definition), self.focus.at(context)
        if summary is None or summary & wanted or self.focus.needs_every_op(context):
            return None
        if (
            context.loops
            and context.tracer is None
            and (context.replica or any(x.kind is Kind.TAPE for x in context.managers))
        ):
            return None
        values = call.values
        on_tensors = ValueKind.TENSOR in map(value_kind_of, values)
        # What tensor code keeps in Python objects is tensors, which no rule follows from there.
        if not on_tensors and context.tracer is None:
            if summary & _DYNAMIC:
                return None
            if summary & _WRITES and (summary & _GLOBAL_STATE or any(map(_is_mutable, values))):
                return None
        if is_method and values and isinstance(receiver := values[0], Instance) and receiver.kind is Kind.MODEL:
            # A model matters to whatever is given it, but to its own methods only through what it holds.
            values = (*_attributes(receiver), *values[1:])
        if self._any_matters(m, values, wanted):
            return None
        m.trace.skipped.append(Skip(definition, summary, context))
        result = not_followed(m, definition[1].rpartition(".")[2], call)
        result.skipped, result.made = definition, call
        result.value_kind = ValueKind.TENSOR if on_tensors else ValueKind.OPAQUE
        return result

    def _any_matters(self, m: Machine, values: Iterable[Value], wanted: int) -> bool:
        """Whether code that is given `values` could cause an event with them, or hand one on that could."""
        level, seen = list(values), set[Value]()
        for _ in range(_DEPTH + 1):
            below: list[Value] = []
            for value in level:
                if type(value) is Unknown:
                    if value.role is not None or (value.op is Op.WEIGHTS and Lookup in self.focus.signals):
                        return True
                elif type(value) is not Const and value not in seen:
                    seen.add(value)
                    if self._matters(m, value, wanted):
                        return True
                    below += _held_by(value)
            level = below
        return False

    def _matters(self, m: Machine, value: Value, wanted: int) -> bool:
        if isinstance(value, Instance):
            is_table = value.api == "Embedding" or value.kind is Kind.VARIABLE
            if value.kind in self.focus.kinds or (is_table and Lookup in self.focus.signals):
                return True
            # Its class's summary includes making it, which is past.
            return value.cls is not None and self._matters(m, value.cls, wanted & ~self.focus.objects)
        if isinstance(value, Function | Class):
            summary = m.sources.summary(value.definition) if value.definition else None
            return summary is None or bool(summary & wanted)
        return isinstance(value, Traced)


def not_followed(m: Machine, name: str, call: Call) -> Unknown:
    m.hazard(Hazard.UNSEEN_CODE, call.site)
    m.trace.operations.append("unseen")
    result = m.fresh(*call.values)
    result.name = name
    return result


def _is_mutable(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(map(_is_mutable, value.possible()))
    return isinstance(value, Instance | DictValue | Class | Module) or (
        isinstance(value, ListValue) and value.kind != "tuple"
    )


def _attributes(instance: Instance) -> list[Value]:
    return [value for name, value in instance.namespace.values.items() if name is not Trait.COMPILED]


def _held_by(value: Value) -> Iterable[Value]:
    if isinstance(value, Instance):
        return _attributes(value)
    if isinstance(value, ListValue):
        return value.items
    if isinstance(value, DictValue):
        return value.values
    if isinstance(value, Choice):
        return value.possible()
    if isinstance(value, Bound):
        return [value.callee, *value.args, *value.keywords.values()]
    return [value.receiver] if isinstance(value, Method) else ()
