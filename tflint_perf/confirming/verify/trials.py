"""Seeded runs of a script that can be held against each other."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Collection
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
"""The cores that other programs must also use on average, for the machine to count as crowded."""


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
    cores = _cores()
    before = _usage(cores)
    run = smoke_run(dataclasses.replace(request, comparable=True), listener)
    if run.ending == "interrupted":
        raise KeyboardInterrupt
    wall, ours, everyone = (after - earlier for earlier, after in zip(before, _usage(cores), strict=True))
    was_crowded = everyone > _FULL * wall * len(cores) and everyone - ours > _OTHERS * wall
    return Trial(run, next(iter(run.of(Results)), None), was_crowded)


def _cores() -> set[int]:
    """Those that this process and its children may use, which `taskset` or a container may have narrowed."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def busy_ticks(stat: str, cores: Collection[int]) -> int:
    """The user, nice and system time of some cores, from the text of /proc/stat."""
    names, rows = {f"cpu{core}" for core in cores}, map(str.split, stat.splitlines())
    return sum(int(ticks) for row in rows if row and row[0] in names for ticks in row[1:4])


def _usage(cores: Collection[int]) -> tuple[float, float, float]:
    """The time, and the CPU seconds so far of this process with its children and, on Linux, of all on its cores."""
    try:
        everyone = busy_ticks(Path("/proc/stat").read_text(), cores) / os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError):
        everyone = 0.0
    return time.monotonic(), sum(os.times()[:4]), everyone
