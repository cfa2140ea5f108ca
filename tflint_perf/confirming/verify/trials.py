"""Seeded runs of a script that can be held against each other."""

from __future__ import annotations

import dataclasses
import os
import time
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.confirming.protocol import Results, RunRequest
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.smoke import smoke_run

DEFAULT_STEPS = 10
_FULL = 0.8
"""The part of all cores in use, above which processes wait for each other."""
_OTHERS = 0.3
"""Cores."""


@dataclass(frozen=True)
class Trial:
    run: Run
    results: Results | None
    """None where the process ended without a word."""
    was_crowded: bool
    """Other programs kept the machine busy meanwhile."""

    def to_follow(self, request: RunRequest) -> RunRequest:
        """The request for a run that is cut where this one was."""
        stops, last_step = (self.results.stops, self.results.steps) if self.results else ((), 0)
        return dataclasses.replace(request, stops=stops, last_step=last_step)


def run_trial(request: RunRequest, listener: RunListener) -> Trial:
    before = _usage()
    run = smoke_run(dataclasses.replace(request, comparable=True), listener)
    if run.ending == "interrupted":
        raise KeyboardInterrupt
    wall, ours, everyone = (after - earlier for earlier, after in zip(before, _usage(), strict=True))
    was_crowded = everyone > _FULL * wall * (os.cpu_count() or 1) and everyone - ours > _OTHERS * wall
    return Trial(run, next(iter(run.of(Results)), None), was_crowded)


def _usage() -> tuple[float, float, float]:
    """The time, and the CPU seconds so far of this process with its children and, on Linux, of the machine."""
    try:
        user, nice, system = Path("/proc/stat").read_text().split(maxsplit=4)[1:4]
        everyone = (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError):
        everyone = 0.0
    return time.monotonic(), sum(os.times()[:4]), everyone
