"""Decides which calls need not be followed, on the evidence of their effect summaries.

A call is skipped if neither its summary nor its arguments can lead to anything in the focus, and it changes nothing
that outlives it. Its result is an unknown that names the definition, so that `analysis.demand` can ask for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain.context import Call, Hazard
from tflint_perf.analysis.domain.events import Lookup
from tflint_perf.analysis.domain.objects import (
    Class,
    DefinitionKey,
    DictValue,
    Function,
    Instance,
    Kind,
    Module,
    Traced,
    held_by,
)
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import Choice, Const, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter.call_history import CallHistory
from tflint_perf.analysis.interpreter.trace import Skip

if TYPE_CHECKING:
    from tflint_perf.analysis.focus import Focus
    from tflint_perf.analysis.interpreter.machine import Machine

_WRITES, _GLOBAL_STATE, _DYNAMIC = map(effects.bit, (Flag.WRITES, Flag.GLOBAL_STATE, Flag.DYNAMIC))
_DEPTH = 3
"""How far into an argument's attributes and items to look for something that matters."""


class _Callee(NamedTuple):
    path: Path
    summary: int
    wanted: int


class Pruner:
    def __init__(self, focus: Focus, demanded: frozenset[DefinitionKey], *, enabled: bool) -> None:
        self.focus = focus
        self._demanded = demanded
        self._enabled = enabled
        self._exact = False
        self.history = CallHistory()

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
        summary = m.sources.summary(definition)
        if summary is None or self.focus.needs_every_op(context):
            return None
        if (
            context.loops
            and context.tracer is None
            and (context.replica or any(x.kind is Kind.TAPE for x in context.managers))
        ):
            return None
        values = call.values
        on_tensors = ValueKind.TENSOR in map(value_kind_of, values)
        wanted = self.focus.at(context)
        if self.history.shows_effect_free(definition, call):
            wanted = 0
        elif summary & wanted or (not on_tensors and context.tracer is None and _may_write(summary, values)):
            # What tensor code keeps in Python objects is tensors, which no rule follows from there.
            return None
        if is_method and values and isinstance(receiver := values[0], Instance) and receiver.kind is Kind.MODEL:
            # A model matters to whatever is given it, but to its own methods only through what it holds.
            values = (*held_by(receiver), *values[1:])
        if self._any_matters(m, values, _Callee(definition[0], summary, wanted)):
            return None
        m.trace.skipped.append(Skip(definition, summary, context))
        result = not_followed(m, definition[1].rpartition(".")[2], call)
        result.skipped, result.made = definition, call
        result.value_kind = ValueKind.TENSOR if on_tensors else ValueKind.OPAQUE
        return result

    def _any_matters(self, m: Machine, values: Iterable[Value], callee: _Callee) -> bool:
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
                    if self._matters(m, value, callee):
                        return True
                    below += held_by(value)
            level = below
        return False

    def _matters(self, m: Machine, value: Value, callee: _Callee) -> bool:
        definition, wanted = value, callee.wanted
        if isinstance(value, Instance):
            is_table = value.api == "Embedding" or value.kind is Kind.VARIABLE
            if value.kind in self.focus.kinds or (is_table and Lookup in self.focus.signals):
                return True
            # Its class's summary includes making it, which is past.
            definition, wanted = value.cls or value, wanted & ~effects.direct(self.focus.objects)
        if not isinstance(definition, Function | Class) or not wanted:
            return isinstance(value, Traced)
        if definition.definition is None or (summary := m.sources.summary(definition.definition)) is None:
            return True
        if isinstance(value, Instance) and m.sources.imports(callee.path, definition.definition[0]):
            # The callee's summary knows this class's methods by name.
            wanted = effects.direct(wanted) | effects.as_maker(effects.direct(wanted) & effects.named(callee.summary))
        return bool(summary & wanted)


def not_followed(m: Machine, name: str, call: Call) -> Unknown:
    m.hazard(Hazard.UNSEEN_CODE, call.site)
    m.trace.operations.append("unseen")
    result = m.fresh(*call.values)
    result.name = name
    return result


def _may_write(summary: int, arguments: Iterable[Value]) -> bool:
    if summary & _DYNAMIC:
        return True
    return bool(summary & _WRITES) and (bool(summary & _GLOBAL_STATE) or any(map(_is_mutable, arguments)))


def _is_mutable(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(map(_is_mutable, value.possible()))
    return isinstance(value, Instance | DictValue | Class | Module) or (
        isinstance(value, ListValue) and value.kind != "tuple"
    )
