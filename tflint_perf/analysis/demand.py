"""Finds the skipped calls that must be followed after all, because a finding could rest on them.

An unknown mostly makes a rule bolder: its loop may be long, and it may change with every iteration. So all that a
reported event was computed from is followed, to see if the finding stands. Where a rule met its trigger and stayed
quiet, only an unknown that it was handed directly can be why, or a write to such a value that it did not see.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tflint_perf.analysis.domain.context import Call, Loop, Tracer, many_iterations
from tflint_perf.analysis.domain.events import Created, Event
from tflint_perf.analysis.domain.objects import DefinitionKey, DictValue, Instance, Kind, held_by
from tflint_perf.analysis.domain.signals import Api, InLoop, Signal, Trigger
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import Choice, ListValue, Unknown, Value, is_number
from tflint_perf.analysis.focus import Focus
from tflint_perf.analysis.interpreter.pruning import Demand
from tflint_perf.analysis.interpreter.trace import Skip, Trace


def widened(demand: Demand, trace: Trace, focus: Focus, reported: Iterable[Event | Call]) -> Demand:
    met = frozenset(t for t in focus.triggers if _matching(trace.events, t.cause) and _is_met(trace, t))
    if not trace.skipped:
        return demand._replace(met=demand.met | met)
    roots: list[Value] = []
    for event in reported:
        roots += event.inputs if isinstance(event, Event) else ()
        roots += (*event.context.loops, *(test for test, _ in event.context.conditions))
    sources = set(_closure((*roots, *trace.revealed), _parts)) if roots else set()

    causes = [event for trigger in met for event in _matching(trace.events, trigger.cause)]
    handed = set(_closure((value for event in causes for value in event.inputs), _direct_parts))
    sources |= handed
    found = {value.skipped for value in sources if isinstance(value, Unknown) and value.skipped}

    loops = {loop for event in causes for loop in event.context.loops}
    beside = [skip for skip in trace.skipped if not loops.isdisjoint(skip.call.context.loops)]
    found |= {skip.definition for skip in beside if skip.summary & focus.beside_cause}
    changeable: set[Value] = {value for value in _closure(handed, _parts) if isinstance(value, ListValue)}
    changeable |= set(filter(is_number, handed))
    found |= _writers_of(changeable, beside, depth=2)
    found |= _writers_of({owner for value in handed if (owner := _lacking(value))}, trace.skipped, depth=1)
    writers = demand.writers or (bool(roots) and any(skip.may_write for skip in trace.skipped))
    return Demand(demand.definitions | found, writers, demand.met | met)


def _writers_of(values: set[Value], skips: Sequence[Skip], depth: int) -> set[DefinitionKey]:
    """The skipped calls that may write, and were given one of `values` or something that holds one."""
    found: set[DefinitionKey] = set()
    for skip in (skip for skip in skips if values and skip.may_write):
        level = set(skip.call.values)
        for _ in range(depth):
            level |= {part for value in level for part in held_by(value)}
        if not values.isdisjoint(level):
            found.add(skip.definition)
    return found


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
        is_eager = isinstance(event, signal.event) and event.context.tracer in (None, Tracer.GRAPH)
        return is_eager and many_iterations(event.context.repeating_loops())
    made = event.instance if isinstance(event, Created) else None
    if isinstance(signal, Api):
        return signal.name in event.call.keywords or (made is not None and made.api == signal.name)
    return made is not None and made.kind is signal


def _lacking(value: Value) -> Value | None:
    """The project's object of which `value` is an attribute that was never seen set."""
    owner = value.operands[0] if isinstance(value, Unknown) and value.op is Op.ATTRIBUTE else None
    return owner if isinstance(owner, Instance) and owner.cls is not None else None


def _closure(roots: Iterable[Value], parts: Callable[[Value], Iterable[Value]]) -> Iterator[Value]:
    pending = list(set(roots))
    seen = set(pending)
    while pending:
        yield (value := pending.pop())
        for part in parts(value):
            if part not in seen:
                seen.add(part)
                pending.append(part)


def _direct_parts(value: Value) -> Iterable[Value]:
    """What `value` is a piece of, or is computed from by operators alone."""
    if isinstance(value, Unknown):
        if value.op is Op.CALL:
            return () if value.skipped else value.operands[:1]  # The callee, or the object whose method it is.
        return () if value.value_kind is ValueKind.TENSOR else value.operands
    if isinstance(value, Instance) and value.kind is not Kind.DATASET:
        return ()
    return value.possible() if isinstance(value, Choice) else _parts(value)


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
