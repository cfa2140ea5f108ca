"""Seeded runs of a script that can be held against each other: their time per step, and their weights."""

from __future__ import annotations

import dataclasses
import itertools
import math
from array import array
from dataclasses import dataclass

from tflint_perf.confirming.protocol import Message, RunRequest, Step, Weights
from tflint_perf.confirming.session.listener import Relay, RunListener
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.smoke import smoke_run

STEPS = 20
_ROUNDING = 1e-5
"""A traced step may add in another order than an eager one."""


@dataclass(frozen=True)
class Trial:
    run: Run
    weights: list[array[float]]

    @property
    def seconds_per_step(self) -> float | None:
        """Without each loop's first step, which traces. A mean: a cost that comes once per `fit` is in no median."""
        steps = itertools.pairwise(self.run.of(Step))
        gaps = [later.time - earlier.time for earlier, later in steps if not later.first]
        return sum(gaps) / len(gaps) if gaps else None


def run_trial(request: RunRequest, progress: RunListener) -> Trial:
    listener = _WeightReader(progress)
    run = smoke_run(dataclasses.replace(request, steps=STEPS, comparable=True), listener)
    if run.ending == "interrupted":
        raise KeyboardInterrupt
    return Trial(run, listener.weights)


def weight_difference(one: Trial, other: Trial) -> float:
    """The largest difference beyond rounding, or 0. It is infinite where the two trained different variables."""
    if list(map(len, one.weights)) != list(map(len, other.weights)):
        return math.inf
    largest = 0.0
    for first, second in zip(one.weights, other.weights, strict=True):
        for a, b in zip(first, second, strict=True) if first.tobytes() != second.tobytes() else ():
            if math.isnan(a) != math.isnan(b):
                return math.inf
            if not math.isnan(a) and not math.isclose(a, b, rel_tol=_ROUNDING, abs_tol=_ROUNDING):
                largest = max(largest, abs(a - b))
    return largest


class _WeightReader(Relay):
    """Reads the weights while the scratch folder still exists."""

    def __init__(self, progress: RunListener) -> None:
        super().__init__(progress)
        self.weights: list[array[float]] = []

    def hear(self, message: Message, run: Run) -> None:
        super().hear(message, run)
        if isinstance(message, Weights):
            self.weights.append(array("d", message.file.read_bytes()))
