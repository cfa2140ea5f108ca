"""Records what a run computes: its weights as training goes on, its losses and predictions, and what it prints."""

from __future__ import annotations

import builtins
import collections
import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any

from .. import events, sites, state
from ..protocol.comparison import Reading, Weights
from . import clock

_BUCKETS = 64
_GROWTH = 1.4
"""Each reading of the weights comes this many times as late as the one before."""
_NUDGE = 2e-7
"""About the rounding of one float32 operation."""
_MOST_READINGS = 5000
_LAST_READINGS = 200
_NUMBER = re.compile(
    r"(?<![\w.])(-?\d+\.(\d*)(?:e([-+]?\d+))?|-?\d+e([-+]\d+)|nan\b|-?inf\b)(?![\w.])(?!\s*(?:[mµun]?s|secs?|seconds?)\b)"
)
"""One that is no count, no part of a name, and no time."""

graph_variables: list[Callable[[], list[Any]]] = []
"""Each gives the values of the variables that sessions train."""
_variables: dict[int, Any] = {}
_counters: dict[int, Any] = {}
_next_step = 1
_counts: collections.Counter[str] = collections.Counter()
_first_readings: list[Reading] = []
_last_readings: dict[str, collections.deque[Reading]] = collections.defaultdict(
    lambda: collections.deque(maxlen=_LAST_READINGS)
)
weights: list[Weights] = []
optimizers: list[str] = []
state.on_reset(graph_variables.clear)


def keep(variables: Iterable[Any]) -> None:
    """Remembers variables that are being trained, in the order in which training first met them."""
    if state.request.comparable:
        for variable in variables:
            _variables.setdefault(id(variable), variable)


def keep_optimizer(tf: Any, optimizer: Any) -> None:
    if state.request.comparable and hasattr(optimizer, "get_config") and id(optimizer) not in _counters:
        _counters[id(optimizer)] = optimizer
        with events.watching(), tf.init_scope():
            settings = {key: value for key, value in optimizer.get_config().items() if key != "name"}
            optimizers.append(f"{type(optimizer).__name__}: {sorted(settings.items())}")


def updates() -> int:
    return sum(int(optimizer.iterations.numpy()) for optimizer in _counters.values() if _has_count(optimizer))


def _has_count(optimizer: Any) -> bool:
    with contextlib.suppress(Exception):
        optimizer.iterations.numpy()
        return True
    return False


def after_step(step: int) -> None:
    global _next_step
    if step >= _next_step:
        _next_step = int(step * _GROWTH) + 1
        read_weights(step)
        if state.request.nudged:
            _nudge(step)


def read_weights(step: int) -> None:
    import numpy

    with events.watching():
        values = [variable.numpy() for variable in _variables.values()]
        values += [value for read in graph_variables for value in read()]
        flat = [numpy.asarray(value, "float64").ravel() for value in values]
        padded = [numpy.pad(each, (0, -each.size % min(_BUCKETS, each.size or 1))) for each in flat]
        sums = [each.reshape(-1, min(_BUCKETS, each.size or 1)).sum(axis=0) for each in padded]
        weights.append(Weights(step, tuple(each.size for each in flat), tuple(tuple(each.tolist()) for each in sums)))


def _nudge(step: int) -> None:
    """Changes the weights by as much as a different order of additions would, to show what training makes of that."""
    import numpy

    noise = numpy.random.RandomState(step)
    for variable in _variables.values():
        with contextlib.suppress(Exception):
            value = variable.numpy()
            if value.dtype.kind == "f":
                variable.assign((value * (1 + _NUDGE * noise.standard_normal(value.shape))).astype(value.dtype))


def _record(reading: Reading) -> None:
    _counts[reading.kind] += 1
    (_first_readings if _counts[reading.kind] <= _MOST_READINGS else _last_readings[reading.kind]).append(reading)


def readings() -> tuple[Reading, ...]:
    return (*_first_readings, *(reading for last in _last_readings.values() for reading in last))


def note_loss(kind: str, step: int, loss: Any) -> None:
    if state.request.comparable:
        loss = loss.get("loss") if isinstance(loss, dict) else loss[0] if isinstance(loss, list) else loss
        with contextlib.suppress(TypeError, ValueError):
            _record(Reading(kind, step, (float(loss),)))


def note_prediction(step: int, outputs: list[Any]) -> None:
    import numpy

    if state.request.comparable:
        with contextlib.suppress(TypeError, ValueError):
            sizes = [float(numpy.linalg.norm(numpy.asarray(each, "float64").ravel())) for each in outputs]
            _record(Reading("prediction", step, tuple(sizes), site=next(iter(sites.here().stack), None)))


def printer(function: Any, step: Callable[[], int]) -> Any:
    """What to call for a `print` of the user's."""

    def recording_print(*values: object, **options: Any) -> None:
        print(*values, **options)
        with clock.pause, contextlib.suppress(Exception):
            found = list(_NUMBER.finditer(" ".join(map(str, values))))[:_BUCKETS]
            if found and state.observing:
                slack = tuple(10.0 ** (int(each[3] or each[4] or 0) - len(each[2] or "")) for each in found)
                site = next(iter(sites.here().stack), None)
                _record(Reading("print", step(), tuple(float(each[1]) for each in found), slack, site))

    return recording_print if function is builtins.print else function
