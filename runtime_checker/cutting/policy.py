"""A repetition, and what decides when to end one."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from .. import state
from ..protocol.records import Lines

EPOCHS, BATCHES, EVALUATION = "epochs", "batches", "evaluation"
NOWHERE = Lines(Path(), 0, 0)
"""The site of a call that no code of the user's made."""
_FEWEST_ITERATIONS = 3
"""Enough to see what changes from one epoch to the next, beyond what only the first does."""
_RELUCTANCE_SECONDS = 10.0
_RELUCTANCE_STEPS = 40
"""A loop that resists a cut goes on for those seconds, or for this many times `--steps`."""
_EPISODE_SECONDS = 60.0


class Repetition:
    """One execution of a loop of the user's, or of one that a library runs: epochs, their batches, an evaluation."""

    may_be_cut = True
    leaves_early = False

    def __init__(self, name: str, site: Lines, planned: int | None = None) -> None:
        self.name, self.site, self.planned = name, site, planned
        self.iterations = 0
        """Those begun."""
        self.working_iterations = 0
        """Those finished that ran a model."""
        self.around: list[Repetition] = []
        self.holds_a_cut = False
        self.holds_work = False
        """A repetition inside it ran a model."""
        self.was_cut = False
        self.began = time.perf_counter()
        self.notes: Any = None
        """Whatever the policy keeps about it."""

    @property
    def left(self) -> int | None:
        return None if self.planned is None or self.leaves_early else max(self.planned - self.iterations, 0)

    def resists_a_cut(self) -> bool:
        """Later code would miss something that it has yet to do."""
        return False


class Policy:
    """This one cuts nothing."""

    follows = False
    """It repeats another run's cuts, so it is asked before every iteration, and the parent has no say."""

    def begin(self, repetition: Repetition) -> None: ...

    def lap(self, repetition: Repetition) -> None:
        """An iteration that ran a model has ended."""

    def is_spent(self, repetition: Repetition) -> bool:
        return False

    def end(self, repetition: Repetition) -> None: ...


class Counting(Policy):
    """A few steps of each epoch, and a few epochs."""

    def is_spent(self, repetition: Repetition) -> bool:
        steps, now = state.request.steps, time.perf_counter()
        limit = _FEWEST_ITERATIONS if repetition.holds_a_cut else max(steps, _FEWEST_ITERATIONS)
        if repetition.name in (BATCHES, EVALUATION):
            limit = steps
        elif repetition.name == EPOCHS and repetition.around:
            limit -= 1
        if repetition.working_iterations < limit:
            return False
        if now - (repetition.around or [repetition])[0].began < state.request.patience:
            return False
        if awaits_its_own_end(repetition):
            return False
        is_long = repetition.working_iterations > _RELUCTANCE_STEPS * steps
        is_wanted = repetition.resists_a_cut() or not repetition.may_be_cut
        return not is_wanted or is_long or now - repetition.began > _RELUCTANCE_SECONDS


def awaits_its_own_end(repetition: Repetition) -> bool:
    """A loop that only its own `return` may end, as an episode's is. To give up on it is to end the whole run."""
    is_episode = not repetition.may_be_cut and repetition.leaves_early
    return is_episode and time.perf_counter() - repetition.began < _EPISODE_SECONDS
