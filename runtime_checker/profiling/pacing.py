"""Ends each loop of a profiled script after a few seconds of steady state. `watch()` has none of this."""

from __future__ import annotations

import collections
import time
from collections.abc import Hashable
from typing import Any

from .. import channel, loops
from ..cutting import aftermath
from ..protocol.messages import Ended, Stage
from .hooks import Hooks
from .keras_call import Running
from .ledger import Loop
from .recorder import TimedSite, never_fails
from .summary import summarise

_ENOUGH_ITERATIONS = 5
_SNAPSHOT_SECONDS = 1.0
_FEWEST_IDLE_SECONDS = 10.0


class Pacer:
    """All limits are multiples of `seconds`, the steady state that is wanted of each phase."""

    def __init__(self, hooks: Hooks, seconds: float) -> None:
        self.recorder = recorder = hooks.recorder
        self._seconds = seconds
        self._counted: dict[Hashable, int] = {}
        """For each of the user's loops in the ledger, the iterations that the ledger has been told of."""
        self._began: dict[Hashable, float] = {}
        self._cut_before: set[Hashable] = set()
        self._cutting: set[Hashable] = set()
        self._measured_at_last_iteration = 0.0
        self._stray_calls: collections.Counter[int] = collections.Counter()
        """Each site's calls since a loop that can be cut last ended an iteration."""
        self._sent = (0.0, 0.0)
        recorder.before_call = self._open_loops
        recorder.after_call = self._after_call
        hooks.keras_loops.after_iteration = self._after_keras_iteration
        hooks.keras_loops.after_cut = _pad_history

    def start(self) -> None:
        loops.pacer = self
        self.recorder.start(self._tick)

    def finish(self) -> None:
        self.recorder.stop()
        channel.send(summarise(self.recorder, paced=True))

    def _end_run(self) -> None:
        self.finish()
        channel.end(Ended(early=True))

    def _tick(self) -> None:
        """Keeps the parent supplied, in case the script is killed, and ends a script that has no model left to run."""
        recorder, now = self.recorder, time.perf_counter()
        if now - self._sent[0] > _SNAPSHOT_SECONDS and recorder.measured > self._sent[1]:
            if not self._sent[1]:
                channel.send(Stage("measuring"))
            self._sent = (now, recorder.measured)
            channel.send(summarise(recorder, paced=True))
        is_idle = now - max(recorder.last_steady, recorder.since) > max(3 * self._seconds, _FEWEST_IDLE_SECONDS)
        if is_idle and self._has_trained() and recorder.busy is None and len(recorder.ledger.loops) == 1:
            self._end_run()

    def _has_trained(self) -> bool:
        return any(site.trains and site.calls for site in list(self.recorder.sites.values()))

    def _open_loops(self, site: TimedSite) -> None:
        """A loop of the user's enters the ledger only when it runs a model, so that the others cost nothing."""
        for depth, running in enumerate(loops.running()):
            if running not in self._counted:
                self._counted[running] = done = max(running.iterations - 1, 0)
                self._began[running] = time.perf_counter()
                # An inner loop with a `break`, such as an episode's, seldom runs to its end.
                length = None if depth and running.leaves_early else running.planned
                place = (str(running.site.path), running.site.line, "")
                self.recorder.begin_loop(running, place, "iteration", length - done if length else None)

    def _finish_iteration(self, running: loops.Loop) -> Loop | None:
        """The loop's entry in the ledger, if the iteration that has just ended ran a model."""
        if running not in self._counted or self.recorder.busy is not None:
            return None
        loop = self.recorder.ledger.find(running)
        if loop is None or not loop.current.marks:
            return None
        self.recorder.close()
        self.recorder.end_iteration(loop, max(running.iterations - self._counted[running], 1))
        self._counted[running] = running.iterations
        self._note_iteration()
        return loop

    @never_fails
    def is_spent(self, running: loops.Loop) -> bool:
        """Asked before each iteration of a loop of the user's."""
        loop = self._finish_iteration(running)
        if loop is None or not self._has_had_enough(loop):
            return False
        if running.resists_a_cut() and self._ends_soon(loop):
            return False
        if not running.may_be_cut:
            self._give_up_on(loop)
            return False
        self._cutting.add(running)
        self._cut_before.add((loop.place, loop.unit))
        return True

    @never_fails
    def ended(self, running: loops.Loop) -> None:
        if running in self._counted:
            self._finish_iteration(running)
            if (loop := self.recorder.ledger.find(running)) is not None:
                self.recorder.end_loop(loop, cut=running in self._cutting)
            del self._counted[running], self._began[running]
            self._cutting.discard(running)

    def _allowance(self, loop: Loop) -> float:
        allowance = self._seconds / 2 if (loop.place, loop.unit) in self._cut_before else self._seconds
        return allowance / 2 if self.recorder.measured > 4 * self._seconds else allowance

    def _seconds_left(self, loop: Loop) -> float:
        if loop.planned is None or not loop.steady_iterations or loop.holds_a_cut:
            return float("inf")
        return (loop.planned - loop.iterations) * loop.steady_seconds / loop.steady_iterations

    def _has_had_enough(self, loop: Loop) -> bool:
        allowance = self._allowance(loop)
        if not loop.steady_iterations:
            began = self._began.get(loop.key)
            return began is not None and loop.iterations > 2 and time.perf_counter() - began > 6 * allowance
        if loop.holds_a_cut:
            # An iteration with a warm-up in it, such as the first in which an agent trains, is no sample of the rest.
            return loop.iterations > (_ENOUGH_ITERATIONS - 1 if loop.blocks[-1].warming else 1)
        if loop.steady_seconds < allowance or self._seconds_left(loop) < allowance / 2:
            return False
        # Worth waiting for: a rare call's second turn, which completes a cycle; the end of an inner loop of unknown
        # length, without which it cannot be weighed; and the training that may follow an agent's first rollouts.
        is_nested = self.recorder.ledger.loops[1] is not loop
        if loop.unit == "iteration" and not self._has_trained():
            allowance *= 4
        elif 1 in loop.occurrences.values() or loop.steady_iterations < _ENOUGH_ITERATIONS:
            allowance *= 2.5
        elif is_nested and loop.planned is None:
            allowance *= 2
        return loop.steady_seconds >= allowance

    def _ends_soon(self, loop: Loop) -> bool:
        return self._seconds_left(loop) <= (2 if self._has_trained() else 10) * self._seconds

    def _give_up_on(self, loop: Loop) -> None:
        """A loop that cannot be cut ends the run, unless its own end is near."""
        if not self._ends_soon(loop):
            self._end_run()

    def _after_call(self, site: TimedSite) -> None:
        """A library's own loop cannot be cut, so the run ends in it."""
        self._stray_calls[site.index] += 1
        if self._stray_calls[site.index] < _ENOUGH_ITERATIONS:
            return
        if (
            self.recorder.measured - self._measured_at_last_iteration
            > (2 if self._has_trained() else 6) * self._seconds
        ):
            self._end_run()

    def _note_iteration(self) -> None:
        self._measured_at_last_iteration = self.recorder.measured
        self._stray_calls.clear()

    def _after_keras_iteration(self, running: Running, loop: Loop) -> None:
        self._note_iteration()
        if running.cut or not self._has_had_enough(loop) or any(hold() for hold in loops.holds):
            return
        if running.site.api == "fit":
            running.cut = running.model.stop_training = True
        elif running.site.api == "predict":  # Its caller needs every row.
            self._give_up_on(loop)
        elif hasattr(running.model, "stop_evaluating"):
            running.cut = running.model.stop_evaluating = True
        else:
            running.cut = running.stops_after_batch = True
        self._cut_before.add((loop.place, loop.unit))


def _pad_history(history: Any, epochs: Loop) -> None:
    aftermath.pad_history(history, epochs.iterations, (epochs.planned or epochs.iterations) - epochs.iterations)
