"""The profiler: how many steps run between its start and its stop."""

from __future__ import annotations

import contextlib
from typing import Any

from .. import events, loops, patching, private, sites
from ..protocol.observations import ProfilerSpan

KINDS = (ProfilerSpan,)
_ADVISED_STEPS = 10
"""TensorFlow's profiler guide advises no more. Loops run on until that is passed, and no longer."""


def install(tf: Any) -> None:
    running: list[tuple[sites.Place, int]] = []

    def report(*, stopped: bool) -> None:
        place, began = running[0]
        events.observe(ProfilerSpan(steps=loops.steps_made - began, stopped=stopped, advised=_ADVISED_STEPS), place)

    def start(call: patching.Call) -> patching.Watch:
        place = sites.here()
        yield
        if not running:
            loops.holds.append(hold)
            loops.step_watchers.append(on_step)
        running[:] = [(place, loops.steps_made)]

    def stop(call: patching.Call) -> None:
        if running:
            report(stopped=True)
            running.clear()
            loops.holds.remove(hold)
            loops.step_watchers.remove(on_step)

    def hold() -> bool:
        return loops.steps_made - running[0][1] <= _ADVISED_STEPS

    def on_step() -> None:
        if loops.steps_made - running[0][1] <= _ADVISED_STEPS + 1:
            report(stopped=False)

    patching.watch(tf.profiler.experimental, "start", start, *KINDS)
    patching.watch(tf.profiler.experimental, "stop", stop, *KINDS)
    with contextlib.suppress(ImportError):  # Where this module still exists, `tf.summary.trace_on` uses it.
        patching.watch(*private.locate("old_profiler_start"), start, *KINDS)
        patching.watch(*private.locate("old_profiler_stop"), stop, *KINDS)
