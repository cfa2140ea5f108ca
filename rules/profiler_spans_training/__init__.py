"""The profiler stays on for a whole epoch or training run.

## What it does

Reports the profiler's `start`, `Profile(...)` or `trace_on(profiler=True)` where a `fit` or a loop takes more than 50
steps before it stops. A test of the epoch around `start` does not help: an epoch is still many steps.

It is quiet where tests of the step start and stop it, where no `stop` follows, and for a short `range`, `take` or a
loop that breaks off.

## Why it matters

The profiler keeps every op's trace in memory until it stops, so memory grows with each step until the process is
killed, and the steps being measured slow down. About ten steps give the same picture.

## Symptoms

TensorFlow or Keras may say:

- "exceeded maximum protobuf size"

Keywords: profiling, TensorBoard, killed, out of memory, OOM.

## Example

```python
tf.profiler.experimental.start("logs")
for batch in dataset:
    train_step(batch)
tf.profiler.experimental.stop()
```

## Use instead

```python
for step, batch in enumerate(dataset):
    if step == 10:
        tf.profiler.experimental.start("logs")
    train_step(batch)
    if step == 20:
        tf.profiler.experimental.stop()
```

Under `fit`, use `keras.callbacks.TensorBoard(profile_batch=(10, 20))`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Call, Loop, total_trip_count
from tflint_perf.analysis.domain.events import (
    ApplyGradients,
    Event,
    Fit,
    ProfilerStart,
    ProfilerStop,
    SessionRun,
    StrategyRun,
    TracedCall,
    TrainOnBatch,
)
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import Trigger
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import whole_number
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_MOST_STEPS = 50
_STEPS = (StrategyRun, TracedCall, ApplyGradients, TrainOnBatch, SessionRun)


def check(program: Program) -> Iterator[Diagnosis]:
    for start, events, outer_loops in _profiles(program):
        for event in events:
            loops = [loop for loop in event.context.repeating_loops() if loop not in outer_loops]
            if isinstance(event, Fit) and _fit_steps(event) * total_trip_count(loops) > _MOST_STEPS:
                advice = "Use `TensorBoard(profile_batch=(10, 20))` instead."
                trail = [(event.site, "all of this training is profiled")]
            elif isinstance(event, _STEPS) and not event.context.tracer and _is_long(loops):
                advice = "Start and stop it by step number, about ten steps apart."
                trail = [(loops[-1].site, "every iteration of this loop is profiled")]
            else:
                continue
            message = f"The profiler stays on for a whole epoch or more, and its memory grows with every step. {advice}"
            yield Diagnosis(start, message, trail, [event])
            break


def _profiles(program: Program) -> Iterator[tuple[Call, list[Event], set[Loop]]]:
    """Each start, what happens until the stop, and the loops that the start or the stop is itself inside."""
    for start in program.of(ProfilerStart):
        stops = [
            stop
            for stop in program.of(ProfilerStop)
            if stop.context.compatible(start.context) and stop.context.entry_points == start.context.entry_points
        ]
        later = [stop for stop in stops if program.position(stop) > program.position(start)]
        if later:
            between = program.events[program.position(start) : program.position(later[0])]
            events = [event for event in between if event.context.compatible(start.context)]
            yield start.call, events, {*start.context.loops, *later[0].context.loops}
    inside: dict[Instance, list[Event]] = {}
    for event in (event for kind in (Fit, *_STEPS) for event in program.of(kind)):
        for profile in keras_objects.open_managers(event.context, Kind.PROFILE):
            inside.setdefault(profile, []).append(event)
    for profile, events in inside.items():
        yield profile.origin, events, set(profile.context.loops)


def _fit_steps(fit: Fit) -> float:
    sizes = [
        fit.call.given(None, "steps_per_epoch"),
        *(data.get(Trait.SIZE) for data in instances(fit.data, Kind.DATASET)),
    ]
    steps = next(filter(None, map(whole_number, sizes)), float("inf"))
    return steps * (whole_number(fit.epochs) or 1)


def _is_long(loops: list[Loop]) -> bool:
    cut_short = any(loop.can_break or Guess.PROFILED_STEPS.fits(*loop.names) for loop in loops)
    return total_trip_count(loops) > _MOST_STEPS and not cut_short


RULE = Rule(
    "TFP006",
    "profiler-spans-training",
    check,
    [Trigger([ProfilerStart, Kind.PROFILE])],
    cost=Fixed("high", "memory grows with every step"),
)
