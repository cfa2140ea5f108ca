"""The policies of comparable runs. The first cuts by time, and later ones cut in the same places."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import state
from ..comparing import clock
from ..comparing.clock import Time
from ..protocol.comparison import Phase, Stop
from ..protocol.records import Lines
from .policy import BATCHES, EPOCHS, EVALUATION, Policy, Repetition, awaits_its_own_end

_PHASE_SECONDS = 6.0
"""Of steady state, for each outermost loop. The other limits are parts of it."""
_FEWEST_CYCLES = 4
_PARTS = 5
_NEGLIGIBLE_SECONDS = 0.01
_TIMING = "timing"
"""The name of a stop after which a phase's iterations are too short to be timed."""


@dataclass
class _Notes:
    step: int
    turn: int
    spent: Time
    """At the end of its warm-up."""
    marks: list[Time]
    """The projected clock at its start and after each timed iteration."""
    warm_up: int = 0
    """The iterations up to the first that trained."""
    hurries_since: float | None = None
    holds_fixed_length: bool = False


class Timed(Policy):
    """Times each outermost repetition. An inner one that is cut is counted at the length that it would have had."""

    def __init__(self, training_steps: Callable[[], int]) -> None:
        self._now = training_steps
        self._turns: collections.Counter[str] = collections.Counter()
        self._turns_on = 0
        self.phases: list[Phase] = []
        self.stops: list[Stop] = []
        self.training_loops: set[Lines] = set()

    def begin(self, repetition: Repetition) -> None:
        if self._turns_on != self._now():
            self._turns_on = self._now()
            self._turns.clear()
        repetition.notes = _Notes(self._now(), self._turns[repetition.name], clock.spent(), [clock.projected()])
        self._turns[repetition.name] += 1

    def lap(self, repetition: Repetition) -> None:
        notes: _Notes = repetition.notes
        if notes.hurries_since is None:
            notes.marks.append(clock.projected())
        has_begun_to_train = not notes.warm_up and self._now() > notes.step
        if has_begun_to_train:
            notes.warm_up = repetition.working_iterations
            self.training_loops.add(repetition.site)
        if repetition.working_iterations == 1 or (has_begun_to_train and _phase_of(repetition) is repetition):
            notes.spent = clock.spent()

    def end(self, repetition: Repetition) -> None:
        notes: _Notes = repetition.notes
        laps, phase = _steady_marks(notes), _phase_of(repetition)
        if repetition.was_cut or repetition.holds_a_cut:
            self._note_stop(repetition, repetition.name)
        if phase is repetition and repetition.planned != 1:
            self._note_phase(repetition, laps)
        elif repetition.working_iterations and repetition.left is not None:
            phase.notes.holds_fixed_length |= repetition.planned != 1
            if repetition.was_cut and len(laps) > 1:
                clock.skip(Time().plus(laps[-1].plus(laps[0], -1), repetition.left / (len(laps) - 1)))

    def _note_stop(self, each: Repetition, name: str) -> None:
        began, turn = each.notes.step, each.notes.turn
        self.stops.append(Stop(name, len(each.around), began, turn, self._now(), each.iterations, each.was_cut))

    def _note_phase(self, repetition: Repetition, marks: list[Time]) -> None:
        length = repetition.working_iterations
        if repetition.was_cut and repetition.planned:
            length += repetition.planned - repetition.iterations
        if len(marks) < 2:
            marks, length = [repetition.notes.marks[0], clock.projected()], 1
        count = len(marks) - 1
        edges = sorted({part * count // _PARTS for part in range(_PARTS + 1)})
        parts = [Time().plus(marks[b].plus(marks[a], -1), length / (b - a)) for a, b in zip(edges, edges[1:])]
        # The first estimate is that of all parts together.
        parts.insert(0, Time().plus(marks[-1].plus(marks[0], -1), length / count))
        worked = bool(repetition.working_iterations)
        if worked or parts[0].wall > _NEGLIGIBLE_SECONDS:
            wall, cpu = zip(*parts)
            sizes = repetition.iterations, repetition.planned, repetition.was_cut
            self.phases.append(Phase(repetition.name, repetition.site, worked, wall, cpu, *sizes))


def _phase_of(repetition: Repetition) -> Repetition:
    """The outermost repetition around it that repeats at all."""
    return next((each for each in repetition.around if each.planned != 1), repetition)


def _steady_marks(notes: _Notes) -> list[Time]:
    """Without the iterations up to the first that trained, as far as any are left."""
    return notes.marks[max(min(notes.warm_up or 1, len(notes.marks) - 2), 0) :]


class Leading(Timed):
    """Times whole iterations of each phase. Then it hurries through more, to see what changes in later epochs."""

    def is_spent(self, repetition: Repetition) -> bool:
        notes: _Notes = repetition.notes
        phase = _phase_of(repetition)
        is_fixed = repetition.left is not None and not repetition.resists_a_cut() and repetition.may_be_cut
        if repetition.name == EVALUATION:
            return _has_evaluated(repetition)
        if phase is not repetition and phase.notes.hurries_since is not None and is_fixed:
            return True
        if notes.hurries_since is not None:
            return clock.spent().wall - notes.hurries_since > _PHASE_SECONDS / 2
        fewest = _FEWEST_CYCLES if repetition.holds_work else state.request.steps
        if repetition.working_iterations < fewest + (max(notes.warm_up - 1, 0) if phase is repetition else 0):
            return False
        seconds, allowance = clock.spent().wall - notes.spent.wall, self._allowance(repetition, is_fixed)
        is_nearly_done = is_fixed and (repetition.left or 0) * seconds / repetition.working_iterations < allowance / 2
        if seconds < allowance or is_nearly_done or awaits_its_own_end(repetition):
            return False
        if phase is repetition and notes.holds_fixed_length:
            notes.hurries_since = clock.spent().wall
            self._note_stop(repetition, _TIMING)
            return False
        return True

    def _allowance(self, repetition: Repetition, is_fixed: bool) -> float:
        if _phase_of(repetition) is not repetition:
            return _PHASE_SECONDS / 6 if is_fixed else _PHASE_SECONDS
        if not self._now():  # An agent may first have to fill its memory.
            return 3 * _PHASE_SECONDS
        is_late = sum(phase.was_cut for phase in self.phases) > 1
        return _PHASE_SECONDS * (0.5 if is_late else 1) * (2 if repetition.resists_a_cut() else 1)


def _has_evaluated(repetition: Repetition) -> bool:
    """By count, since Keras 2 must be told before an evaluation begins."""
    return repetition.working_iterations >= state.request.steps


class Following(Timed):
    """A fix may turn a loop around `fit` into its epochs, so epochs follow whatever stood at their depth."""

    follows = True

    def __init__(self, training_steps: Callable[[], int], stops: Sequence[Stop], last_step: int) -> None:
        super().__init__(training_steps)
        self._last_step = last_step
        self._cuts = {(stop.name, stop.began, stop.turn): stop.iterations for stop in stops if stop.was_cut}
        trained = [stop for stop in stops if stop.name != _TIMING and stop.step > stop.began]
        self._ends = {(stop.depth, stop.began): stop.step for stop in trained}
        self._batches = {stop.step for stop in stops if stop.name == BATCHES}
        self._timed_until = {stop.began: stop.step for stop in stops if stop.name == _TIMING}

    def lap(self, repetition: Repetition) -> None:
        super().lap(repetition)
        notes: _Notes = repetition.notes
        if _phase_of(repetition) is repetition and self._now() >= self._timed_until.get(notes.step, float("inf")):
            notes.hurries_since = 0.0

    def is_spent(self, repetition: Repetition) -> bool:
        notes: _Notes = repetition.notes
        if self._now() > 2 * self._last_step + 100:  # It has lost the leader's track.
            return bool(repetition.working_iterations)
        if repetition.name == EVALUATION:
            return _has_evaluated(repetition)
        if repetition.name == BATCHES:
            return self._now() in self._batches
        if repetition.name == EPOCHS:
            return self._now() >= self._ends.get((len(repetition.around), notes.step), float("inf"))
        return repetition.iterations >= self._cuts.get((repetition.name, notes.step, notes.turn), float("inf"))
