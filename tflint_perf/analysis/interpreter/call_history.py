"""What earlier runs of a function have shown. A summary says what a call may do; these say what it does.

Each choice of class or setting on the way to a call multiplies it, nearly always to the same effect. So once two runs
in the same circumstances have emitted no new event and returned no constant, their writes and a copy of their result
stand for the next.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Context
from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Class, Deferred, Function, Instance, held_by
from tflint_perf.analysis.domain.values import (
    MISSING,
    NONE,
    Const,
    External,
    Unknown,
    Value,
    is_number,
)
from tflint_perf.analysis.interpreter.call_cache import is_blank
from tflint_perf.analysis.interpreter.replay import PastCall, objects_given, replay

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_RUNS_AS_PROOF = 2
MAX_REPEATS = 800
"""How many calls may be followed from a place for a third time or more. After that, only a few variants of each are."""
_TOO_MANY_REPEATS = "the program has too many variants, so from here on each call was followed for only a few of them"


class CallHistory:
    def __init__(self) -> None:
        self._runs: dict[Hashable, list[PastCall]] = {}
        self._runs_by_place: dict[Hashable, list[PastCall]] = {}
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
        # A copied tensor keeps the original's layers, so their weights must belong to the same strategy.
        around = (context.tracer, bool(context.loops), len(context.managers), *[s.strategy for s in context.scopes])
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

        events, signatures = self._events, len(self._signatures)
        mark, began = m.store.open(), m.store.clock
        result = run()
        done = PastCall(
            call, result, m.store.changes(mark), began, _details_of(call) if self._events > events else None
        )
        m.store.close(mark)
        here.append(done)
        # A copy cannot stand for a model or an optimizer that it made and hands on.
        made = (value for value in done.made if isinstance(value, Instance))
        hands_on = any(instance.kind in m.pruner.focus.kinds or instance.api == "Embedding" for instance in made)
        if hands_on or len(self._signatures) > signatures or (result is not NONE and result.literal is not MISSING):
            self._runs.pop(key, None)
        else:
            self._runs.setdefault(key, []).append(done)
        return result

    def _precedents(self, key: Hashable, call: Call) -> list[PastCall]:
        """The runs that stand for `call`, if there are enough."""
        # Another caller may put an object that is returned or stored to another use.
        runs = [run for run in self._runs.get(key, ()) if run.call.site.node is call.site.node or _is_plain(run)]
        if len(runs) >= _RUNS_AS_PROOF and any(run.details for run in runs):
            details = _details_of(call)
            runs = [run for run in runs if run.details == details]
        return runs if len(runs) >= _RUNS_AS_PROOF else []

    def _replay(self, m: Machine, runs: list[PastCall], call: Call) -> Value:
        objects = objects_given(call)
        run = next((run for run in reversed(runs) if run.objects == objects), runs[-1])
        self._events += bool(run.details)
        return replay(m, run, call)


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


def _is_plain(run: PastCall) -> bool:
    return not run.written and not run.details and is_blank(run.result)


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
