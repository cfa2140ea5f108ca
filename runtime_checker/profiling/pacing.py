"""Ends each loop of a profiled script after a few seconds of steady state. `watch()` has none of this."""

from __future__ import annotations

import contextlib
import operator
import time
from collections.abc import Hashable
from types import GeneratorType
from typing import Any

from .. import channel, loops
from ..protocol.messages import Ended, LoopSpent, Stage
from .hooks import Hooks
from .keras_loops import Running
from .ledger import Loop
from .recorder import Site, never_fails
from .summary import summarise

_ENOUGH_ITERATIONS = 5
_SNAPSHOT_SECONDS = 1.0
_FEWEST_IDLE_SECONDS = 10.0


class Pacer:
    """All limits are multiples of `seconds`, the steady state that is wanted of each phase."""

    def __init__(self, hooks: Hooks, seconds: float) -> None:
        self.recorder = recorder = hooks.recorder
        self._calls = hooks.calls
        self._seconds = seconds
        self._counted: dict[Hashable, int] = {}
        """For each of the user's loops in the ledger, the passes that the ledger has been told of."""
        self._began: dict[Hashable, float] = {}
        self._cut_before: set[Hashable] = set()
        self._cutting: set[Hashable] = set()
        self._measured_at_last_iteration = 0.0
        self._sent = (0.0, 0.0)
        recorder.before_call = self._open_loops
        recorder.after_call = self._after_call
        hooks.keras_loops.after_iteration = self._after_keras_iteration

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

    def _open_loops(self, site: Site) -> None:
        """A loop of the user's enters the ledger only when it runs a model, so that the others cost nothing."""
        for running in loops.running():
            if running not in self._counted:
                self._counted[running] = done = max(running.iterations - 1, 0)
                self._began[running] = time.perf_counter()
                length = self._length(running.iterable, running.iterations)
                place = (str(running.site.path), running.site.line, "")
                self.recorder.begin_loop(running, place, "iteration", length - done if length else None)

    def _length(self, iterable: Any, taken: int) -> int | None:
        """Of what a `for` has `taken` items from. No code of the user's runs, other than `__len__`."""
        with contextlib.suppress(Exception):
            if isinstance(iterable, (enumerate, zip)):
                parts = iterable.__reduce__()[1][: 1 if isinstance(iterable, enumerate) else None]
                return min(filter(None, (self._length_of_iterator(part, taken) for part in parts)), default=None)
            if hasattr(iterable, "cardinality"):
                size = iterable.cardinality
                return max(int(size() if callable(size) else size), 0) or None
            return len(iterable)
        return None

    def _length_of_iterator(self, iterator: Any, taken: int) -> int | None:
        if isinstance(iterator, (enumerate, zip)):
            return self._length(iterator, taken)
        if known := self._calls.lengths.get(iterator):
            return known
        frame = iterator.gi_frame if isinstance(iterator, GeneratorType) else None
        if frame is not None and frame.f_code.co_name == "__iter__":  # As a progress bar's is.
            return self._length(frame.f_locals["self"], taken)
        left = operator.length_hint(iterator, -1)
        return None if left < 0 else left + taken

    def _finish_iteration(self, running: loops.Loop) -> Loop | None:
        """The loop's entry in the ledger, if the pass that has just ended ran a model."""
        if running not in self._counted or self.recorder.busy is not None:
            return None
        loop = self.recorder.ledger.find(running)
        if loop is None or not loop.current.marks:
            return None
        self.recorder.close()
        self.recorder.end_iteration(loop, max(running.iterations - self._counted[running], 1))
        self._counted[running] = running.iterations
        self._measured_at_last_iteration = self.recorder.measured
        return loop

    @never_fails
    def is_spent(self, running: loops.Loop) -> bool:
        """Asked before each pass of a loop of the user's."""
        loop = self._finish_iteration(running)
        if loop is None or not self._has_had_enough(loop) or channel.ask(LoopSpent(running.site)):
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
            return loop.iterations > 1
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

    def _give_up_on(self, loop: Loop) -> None:
        """A loop that cannot be cut ends the run, unless its own end is near."""
        if self._seconds_left(loop) > (2 if self._has_trained() else 10) * self._seconds:
            self._end_run()

    def _after_call(self, site: Site) -> None:
        """A library's own loop cannot be cut, so the run ends in it."""
        patience = (2 if self._has_trained() else 6) * self._seconds
        if site.calls >= _ENOUGH_ITERATIONS and self.recorder.measured - self._measured_at_last_iteration > patience:
            self._end_run()

    def _after_keras_iteration(self, running: Running, loop: Loop) -> None:
        self._measured_at_last_iteration = self.recorder.measured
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
