"""Decides which calls need not be followed, on the evidence of their effect summaries.

A call is skipped if neither its summary nor its arguments can lead to anything in the focus. Its result is an unknown
that names the definition. If the run then meets a trigger, `analysis.demand` asks for another that follows the calls
whose results or writes a finding could rest on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import Built, Lookup
from tflint_perf.analysis.domain.objects import (
    WEIGHTED_KINDS,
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
from tflint_perf.analysis.domain.signals import Flag, Trigger
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import NONE, Choice, Const, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter.trace import Skip

if TYPE_CHECKING:
    from tflint_perf.analysis.focus import Focus
    from tflint_perf.analysis.interpreter.machine import Machine

_WRITES, _WRITES_GLOBAL = effects.bit(Flag.WRITES), effects.bit(Flag.WRITES_GLOBAL)
_READS_GLOBAL, _DYNAMIC = effects.bit(Flag.READS_GLOBAL), effects.bit(Flag.DYNAMIC)
_DEPTH = 3
"""How far into an argument's attributes and items to look for something that matters."""


class Demand(NamedTuple):
    """What earlier runs have shown must be followed."""

    definitions: frozenset[DefinitionKey] = frozenset()
    writers: bool = False
    """Also every call that may change an object, as it must be once a rule will look at the result."""
    met: frozenset[Trigger] = frozenset()


class _Callee(NamedTuple):
    path: Path
    summary: int
    wanted: int
    objects_matter: bool = True


class Pruner:
    def __init__(self, focus: Focus, demand: Demand, *, enabled: bool) -> None:
        self.focus = focus
        self._demand, self._demanded = demand, demand.definitions
        self.enabled = enabled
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
        if not self.enabled or self.is_exact_in((module.path, name)):
            return False
        summaries = (m.sources.summary((module.path, part)) for part in (name, ""))
        return all(summary is not None and not summary & self.focus.anywhere for summary in summaries)

    def skip(
        self, m: Machine, definition: DefinitionKey | None, call: Call, *, is_method: bool = False
    ) -> Value | None:
        """The call's result, if it need not be followed. A closure has no `definition` of its own."""
        context = m.context
        if definition is None or not self.enabled or self.is_exact_in(definition):
            return None
        summary = m.sources.summary(definition)
        if summary is None or self.focus.needs_every_op(context):
            return None
        values, call_name = call.values, definition[1].rpartition(".")[2]
        on_tensors = ValueKind.TENSOR in map(value_kind_of, values)
        wanted, receiver = self.focus.at(context), values[0] if is_method and values else None
        # Keras takes what a forward pass returns for a tensor, so the objects in one count only for their events.
        is_forward_pass = isinstance(receiver, Instance) and receiver.kind in WEIGHTED_KINDS and call_name == "call"
        objects_matter = not is_forward_pass or Built in self.focus.signals or Lookup in self.focus.signals
        wanted &= ~0 if objects_matter else ~self.focus.objects
        if summary & wanted:
            return None
        # What tensor code keeps in Python objects is tensors, which no rule follows from there.
        may_write = bool(summary & _WRITES) and not on_tensors and context.tracer is None
        if (may_write and summary & _WRITES_GLOBAL) or (summary & _DYNAMIC and not on_tensors):
            return None
        may_write &= bool(summary & _READS_GLOBAL) or any(map(_is_mutable, values))
        if may_write and self._demand.writers:
            return None
        if isinstance(receiver, Instance) and receiver.kind is Kind.MODEL:
            # A model matters to whatever is given it, but to its own methods only through what it holds.
            values = (*held_by(receiver), *values[1:])
        if self._any_matters(m, values, _Callee(definition[0], summary, wanted, objects_matter)):
            return None
        m.trace.skipped.append(Skip(definition, summary, call, may_write))
        result = not_followed(m, call_name, call)
        result.skipped, result.made = definition, call
        m.process.adopt(result, m.store.namespace())
        result.value_kind = ValueKind.TENSOR if on_tensors else ValueKind.OPAQUE
        if may_write:
            _forget_absences(m, call, result)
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
            if (callee.objects_matter and value.kind in self.focus.kinds) or (
                is_table and Lookup in self.focus.signals
            ):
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
    m.trace.operations.append("unseen")
    result = m.fresh(*call.values)
    result.name = name
    return result


def _forget_absences(m: Machine, call: Call, skipped: Unknown) -> None:
    """The call may have filled an attribute that was None, so no later test of one can be decided."""
    for instance in (option for value in call.values for option in value.possible() if isinstance(option, Instance)):
        for name in [name for name, value in instance.namespace.values.items() if value is NONE]:
            m.store.write(instance.namespace, name, Unknown(Op.CALL, (skipped,), name=str(name)))


def _is_mutable(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(map(_is_mutable, value.possible()))
    return isinstance(value, Instance | DictValue | Class | Module) or (
        isinstance(value, ListValue) and value.kind != "tuple"
    )
