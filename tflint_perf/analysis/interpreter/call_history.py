"""What earlier runs of a function have shown. A summary says what a call may do; these say what it does.

Each choice of class or setting on the way to a call multiplies it, nearly always to the same effect. So once two runs
in the same circumstances have emitted no new event and returned no constant, their writes and a copy of their result
stand for the next.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis.domain.context import Call, Context
from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Class, Deferred, DictValue, Function, Instance, Kind, held_by
from tflint_perf.analysis.domain.store import Changes
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import (
    MISSING,
    NONE,
    Choice,
    Const,
    External,
    ListValue,
    Unknown,
    Value,
    either,
    is_number,
)
from tflint_perf.analysis.interpreter.call_cache import is_blank

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_RUNS_AS_PROOF = 2
MAX_REPEATS = 800
"""How many calls may be followed from a place for a third time or more. After that, only a few variants of each are."""
_TOO_MANY_REPEATS = "the program has too many variants, so from here on each call was followed for only a few of them"
_DEPTH = 4


class Run(NamedTuple):
    call: Call
    result: Value
    written: Changes
    """What it stored in older objects and variables."""
    made_from: int
    """The serial of the first object that it made."""
    details: Hashable
    """If it emitted events, which were all repeats: its surroundings and numbers, which rules look at."""


class CallHistory:
    def __init__(self) -> None:
        self._runs: dict[Hashable, list[Run]] = {}
        self._runs_by_place: dict[Hashable, list[Run]] = {}
        self._signatures: set[object] = set()
        self._events = self._repeats = 0
        self.is_exhausted = False

    def note(self, event: Event) -> None:
        """It is new if it is the first of its type at its place, about objects from those places, in such a context."""
        objects = (value.origin.site.node for value in vars(event).values() if isinstance(value, Instance))
        self._signatures.add((type(event).__name__, event.site.node, _surroundings(event.context), *objects))
        self._events += 1

    def follow(self, m: Machine, callee: Function | Class, call: Call, run: Callable[[], Value]) -> Value:
        """The result of `run`, unless earlier calls like this one have shown all that it does."""
        if not m.pruner.enabled or m.pruner.focus.needs_every_op(m.context):
            return run()
        context = call.context
        around = (context.tracer, bool(context.loops), bool(context.scopes), len(context.managers))
        here = self._runs_by_place.setdefault((call.site.node, callee.site.node, around), [])
        if len(here) >= _RUNS_AS_PROOF and self.is_exhausted:
            return self._replay(m, here, call)
        key = (callee, around, *call.keywords, *[_shape_of(value, 1) for value in call.values])
        if earlier := self._precedents(key, call):
            return self._replay(m, earlier, call)
        self._repeats += len(here) >= _RUNS_AS_PROOF
        if self._repeats == MAX_REPEATS:
            self.is_exhausted = True
            m.trace.bounds_hit.setdefault(_TOO_MANY_REPEATS, call.site)

        events, signatures, emitted = self._events, len(self._signatures), len(m.trace.events)
        made_from, mark = m.process.instances_made, m.store.open()
        result = run()
        written = m.store.changes(mark)
        m.store.close(mark)
        done = Run(call, result, written, made_from, _details_of(call) if self._events > events else None)
        here.append(done)
        # A copy cannot stand for a model or an optimizer that it made and hands on.
        hands_on = len(m.trace.events) > emitted and _holds_new_objects(m, done)
        if hands_on or len(self._signatures) > signatures or (result is not NONE and result.literal is not MISSING):
            self._runs.pop(key, None)
        else:
            self._runs.setdefault(key, []).append(done)
        return result

    def _precedents(self, key: Hashable, call: Call) -> list[Run]:
        """The runs that stand for `call`, if there are enough."""
        # Another caller may put an object that is returned or stored to another use.
        runs = [run for run in self._runs.get(key, ()) if run.call.site.node is call.site.node or _is_plain(run)]
        if len(runs) >= _RUNS_AS_PROOF and any(run.details for run in runs):
            details = _details_of(call)
            runs = [run for run in runs if run.details == details]
        return runs if len(runs) >= _RUNS_AS_PROOF else []

    def _replay(self, m: Machine, runs: list[Run], call: Call) -> Value:
        """Makes a run's writes again, on this call's objects, and gives a result like the run's."""
        objects = _objects(call)
        run = next((run for run in reversed(runs) if _objects(run.call) == objects), runs[-1])
        self._events += bool(run.details)
        now = {old.namespace: new.namespace for old, new in zip(_objects(run.call), objects, strict=False)}
        for (namespace, name), value in run.written.items():
            m.store.write(now.get(namespace, namespace), name, _copy(m, value, call, run.made_from))
        m.trace.operations.append("unseen")
        given = dict(zip(run.call.values, call.values, strict=False))
        return given.get(run.result) or _copy(m, run.result, call, run.made_from)


def _holds_new_objects(m: Machine, run: Run) -> bool:
    level = {run.result, *run.written.values()}
    for _ in range(_DEPTH):
        made = (value for value in level if isinstance(value, Instance) and value.serial >= run.made_from)
        if any(instance.kind in m.pruner.focus.kinds or instance.api == "Embedding" for instance in made):
            return True
        level = {part for value in level for part in held_by(value)}
    return False


def _details_of(call: Call) -> Hashable:
    loops = call.context.loops
    held = (part.literal for value in call.values for part in (value, *held_by(value)) if is_number(part))
    return (
        _surroundings(call.context),
        *held,
        *(loop in value.varies_with for loop in loops for value in call.values),
        *(x.trip_count for x in loops),
    )


def _surroundings(context: Context) -> Hashable:
    loops = tuple([loop.site.node for loop in context.loops])
    opened = [scope.strategy for scope in context.scopes] + list(context.managers)
    return (
        context.tracer,
        loops,
        *[each.origin.site.node for each in opened],
        *[f.node for f in context.entry_points[-1:]],
    )


def _copy(m: Machine, value: Value, call: Call, made_from: int, depth: int = 2) -> Value:
    if isinstance(value, ListValue) and depth:
        return m.items(
            value.kind, [_copy(m, item, call, made_from, depth - 1) for item in value.items], exact=value.exact
        )
    if isinstance(value, Choice) and depth and not is_blank(value):
        return either(_copy(m, option, call, made_from, depth - 1) for option in value.possible())
    if isinstance(value, Instance) and value.serial >= made_from and (value.cls or value.kind is Kind.MODEL):
        twin = m.create(value.kind, value.api, value.origin.at(call.context), value.cls)
        twin.spelling, twin.arguments = value.spelling, value.arguments
        twin.namespace.values.update(value.namespace.values)
        return twin
    if not isinstance(value, Unknown | Choice) or not is_blank(value) or value.literal is not MISSING:
        return value
    loops = frozenset(m.context.loops if value.varies_with else ())
    copy = Unknown(Op.CALL, call.values, name=value.name, value_kind=value_kind_of(value), varies_with=loops)
    # The original is its first operand, so that any skipped call behind that can still be asked for.
    copy.operands, copy.layers = (value, *copy.operands), copy.layers | value.layers
    return copy


def _is_plain(run: Run) -> bool:
    return not run.written and not run.details and is_blank(run.result)


def _objects(call: Call) -> list[Instance | DictValue]:
    return [value for value in call.values if isinstance(value, Instance | DictValue)]


def _shape_of(value: Value, depth: int) -> object:
    """What decides which way a call goes, as far as flags, classes and functions do."""
    if type(value) is Unknown or type(value) is Const:
        is_a_flag = isinstance(value.literal, str | bool | None)
        return value.literal if is_a_flag else getattr(value, "role", None) or MISSING
    if isinstance(value, Function):
        return value.node
    if isinstance(value, Deferred):
        return (value.module, value.name)
    if isinstance(value, Class | External):
        return value.key
    held = frozenset([_shape_of(part, depth - 1) for part in held_by(value)]) if depth else None
    return ((value.cls, value.kind, value.api) if isinstance(value, Instance) else type(value), held)
