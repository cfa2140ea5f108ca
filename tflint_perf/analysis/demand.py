"""Finds the skipped calls that must be followed after all, because a finding could rest on what they return."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from tflint_perf.analysis.domain.context import Loop, Tracer
from tflint_perf.analysis.domain.events import Created, Event
from tflint_perf.analysis.domain.objects import DefinitionKey, DictValue, Instance, Kind
from tflint_perf.analysis.domain.signals import Api, InLoop, Signal, Trigger
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import Choice, ListValue, Unknown, Value
from tflint_perf.analysis.focus import Focus
from tflint_perf.analysis.interpreter.pruning import Demand
from tflint_perf.analysis.interpreter.trace import Trace


def widened(demand: Demand, trace: Trace, focus: Focus) -> Demand:
    """Adds the definitions whose results reach an event of a trigger that the run met, or its loops or conditions."""
    if not trace.skipped:
        return demand
    found: set[DefinitionKey] = set()
    roots: list[Value] = []
    for trigger in focus.triggers:
        causes = _matching(trace.events, trigger.cause)
        if causes and _is_met(trace, trigger):
            roots += trace.revealed
            for event in (*causes, *(event for need in trigger.needs for event in _matching(trace.events, need))):
                context = event.context
                roots += (*event.inputs, *context.loops, *(test for test, _ in context.conditions))
            if any(isinstance(need, InLoop) and need.event.is_frequent for part in trigger.needs for need in part):
                loops = {loop for event in causes for loop in event.context.loops}
                beside = (skip for skip in trace.skipped if skip.summary & focus.beside_cause)
                found |= {skip.definition for skip in beside if not loops.isdisjoint(skip.context.loops)}
    found |= {value.skipped for value in _sources(roots) if isinstance(value, Unknown) and value.skipped}
    writers = demand.writers or (bool(roots) and any(skip.may_write for skip in trace.skipped))
    return Demand(demand.definitions | found, writers)


def _is_met(trace: Trace, trigger: Trigger) -> bool:
    def may_hold(need: Signal) -> bool:
        if isinstance(need, Kind):
            return need in trace.kinds
        is_unseen = isinstance(need, Api) or (isinstance(need, InLoop) and need.event.is_frequent)
        return is_unseen or bool(_matching(trace.events, [need]))

    return all(any(map(may_hold, part)) for part in trigger.needs)


def _matching(events: Sequence[Event], signals: Sequence[Signal]) -> list[Event]:
    return [event for signal in signals for event in events if _matches(event, signal)]


def _matches(event: Event, signal: Signal) -> bool:
    if isinstance(signal, type):
        return isinstance(event, signal)
    if isinstance(signal, InLoop):
        # A graph runs its loops by itself, so no rule is about what Python repeats while a function is traced.
        is_repeated = bool(event.context.loops) and event.context.tracer in (None, Tracer.GRAPH)
        return is_repeated and isinstance(event, signal.event)
    made = event.instance if isinstance(event, Created) else None
    if isinstance(signal, Api):
        return signal.name in event.call.keywords or (made is not None and made.api == signal.name)
    return made is not None and made.kind is signal


def _sources(roots: Iterable[Value]) -> Iterator[Value]:
    pending = list(set(roots))
    seen = set(pending)
    while pending:
        yield (value := pending.pop())
        for part in _parts(value):
            if part not in seen:
                seen.add(part)
                pending.append(part)


def _parts(value: Value) -> Iterable[Value]:
    if isinstance(value, Unknown):
        # All that rules ask of an op's result is whether it changes with a loop.
        is_settled = value.op is Op.CALL and value.value_kind is ValueKind.TENSOR and not value.varies_with
        return () if is_settled else value.operands
    if isinstance(value, Choice):
        return [part for option, guard in value.options for part in (option, *(test for test, _ in guard))]
    if isinstance(value, ListValue):
        return value.items
    if isinstance(value, DictValue):
        return value.values
    if isinstance(value, Loop):
        exits = (test for guard in value.continues_under for test, _ in guard)
        return [*value.bounds, *exits]
    if isinstance(value, Instance) and value.api and value.kind is not Kind.MODEL:
        return [*value.arguments.values, *filter(None, [value.get(Trait.INPUT)])]
    return ()
