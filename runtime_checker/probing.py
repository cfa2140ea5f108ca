"""Runs rules' slow/fast pairs: once under the hooks for the signal, then with the hooks idle for the time."""

from __future__ import annotations

import gc
import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from . import channel, crashes, devices, events, importing, state
from .protocol.messages import ProbeCrashed, ProbeSide, ProbeTimed

_RULES = "_tflint_perf_rules"
_SIDES = ("slow", "fast")


def run() -> None:
    importlib.import_module("tensorflow")
    # The rules' folder as a bare package, so that a probe can import `..probe_parts` without the linter.
    rules = sys.modules[_RULES] = ModuleType(_RULES)
    rules.__path__ = [os.path.dirname(os.path.dirname(state.request.probes[0]))]
    for index, path in enumerate(state.request.probes):
        probe = sys.modules[f"probe_{index}"] = ModuleType(f"probe_{index}")
        probe.__file__, probe.__package__ = str(path), f"{_RULES}.probe_{index}"
        state.observing = True
        exec(importing.user_code(path), vars(probe))
        _run_pair(path, probe)


def _run_pair(path: Path, probe: ModuleType) -> None:
    work: dict[str, Callable[[], object]] = {}
    for side in _SIDES:
        events.start_afresh()
        channel.send(ProbeSide(path, side))
        try:
            ready = getattr(probe, side)()
            ready()  # This is also the warm-up.
            work[side] = ready
        except Exception as error:
            channel.send(ProbeCrashed(crashes.describe(error)))
    state.observing = False
    obstacle = probe.unmeasurable(devices.real_gpus()) if hasattr(probe, "unmeasurable") else None
    seconds: dict[str, list[float]] = {side: [] for side in _SIDES}
    if obstacle is None and len(work) == len(_SIDES):
        for round_number in range(state.request.rounds):
            for side in _SIDES[:: -1 if round_number % 2 else 1]:
                seconds[side].append(_timed(work[side]))
    channel.send(
        ProbeTimed(path, (probe.__doc__ or "").strip(), obstacle, tuple(seconds["slow"]), tuple(seconds["fast"]))
    )


def _timed(work: Callable[[], object]) -> float:
    gc.collect(1)  # So that neither side pays for the other's garbage.
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
