"""tf.function: where each is made, and which calls trace it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .. import events, loops, patching, private, sites, state
from ..comparing import clock
from ..protocol.observations import (
    ClockRead,
    EagerSwitch,
    FunctionCall,
    FunctionMade,
    HostOp,
    StrategyRun,
    TableGradient,
    TracedLoop,
    Update,
)
from ..protocol.records import Lines

KINDS = (FunctionMade, FunctionCall, EagerSwitch)
_LONGEST_VALUE = 40
_WARM_UP_TRACES = 2


@dataclass
class RunningFunction:
    """A call of a tf.function from eager code."""

    function: int
    trains: bool = False


_trainers: set[int] = set()
_traced_at: set[Lines] = set()
_first_traces: dict[object, list[int]] = {}
state.on_reset(_traced_at.clear, _first_traces.clear)


def install(tf: Any) -> None:
    def construct(call: patching.Call) -> None:
        place = sites.here()
        if place.direct:
            events.observe(FunctionMade(function=events.serial(call.receiver)), place)

    def invoke(call: patching.Call) -> patching.Watch | None:
        return _run(tf, call) if tf.executing_eagerly() and not state.function_call else None

    def switch(call: patching.Call) -> None:
        events.observe(EagerSwitch(on=bool(call["run_eagerly"])))

    def note_conversion(call: patching.Call) -> Any:
        converted = call.proceed()
        with events.watching(FunctionCall, ClockRead, HostOp, TableGradient, TracedLoop, StrategyRun, Update):
            sites.converted_lines.update(private.converted_lines(converted))
        return converted

    function_class = type(tf.function(lambda: None))
    patching.watch(function_class, "__init__", construct, FunctionMade)
    patching.watch(function_class, "__call__", invoke, FunctionCall)
    patching.watch(tf.config, "run_functions_eagerly", switch, EagerSwitch)
    with events.watching(ClockRead, HostOp, TableGradient, TracedLoop, StrategyRun, Update):
        patching.replace(*private.locate("autograph_convert"), note_conversion)


def note_training() -> None:
    """Says that the function being traced, if any, takes gradients."""
    if state.function_call:
        state.function_call.outermost.trains = True


def current() -> int | None:
    return state.function_call.outermost.function if state.function_call else None


def _python_values(tf: Any, call: patching.Call) -> tuple[str, ...]:
    leaves = tf.nest.flatten([call.args[1:], call.kwargs])
    return tuple(repr(leaf)[:_LONGEST_VALUE] for leaf in leaves if type(leaf) in (int, float, str))[:8]


def _run(tf: Any, call: patching.Call) -> patching.Watch:
    function = call.receiver
    running = RunningFunction(events.serial(function))
    traces = function.experimental_get_tracing_count()
    began = clock.spent()
    with state.function_call.during(running):
        yield
    if running.trains:
        _trainers.add(running.function)
    place = sites.here()
    traced = function.experimental_get_tracing_count() > traces
    trains = running.function in _trainers
    if traced and _is_warm_up(function, place):
        clock.exclude(clock.spent().plus(began, -1))
    events.observe(
        FunctionCall(
            function=running.function,
            traced=traced,
            trains=trains,
            forced=tf.config.functions_run_eagerly(),
            by_keras=bool(state.library_call),
            values=_python_values(tf, call),
        ),
        place,
    )
    if state.strategy_run:
        state.strategy_run.outermost.trains |= trains
    elif place.direct or trains:
        loops.ran_graph(training=trains, rebuilt=traced and bool(loops.iterations()) and _has_repeated(place))


def _is_warm_up(function: Any, place: sites.Place) -> bool:
    """Whether a long run would make this trace only once: for the first call, or for a shorter last batch."""
    key = (place.stack[:1], getattr(function, "__name__", ""))
    traced = _first_traces.setdefault(key, [])
    traced += [events.serial(function)] if len(traced) <= _WARM_UP_TRACES else []
    return len(traced) <= _WARM_UP_TRACES and len(set(traced)) == 1


def _has_repeated(place: sites.Place) -> bool:
    """Whether this line has caused a trace before. One trace is what any first call costs."""
    repeated = bool(_traced_at.intersection(place.stack[:1]))
    _traced_at.update(place.stack[:1])
    return repeated
