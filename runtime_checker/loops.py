"""Counts steps, and ends the loops that make them.

`instrument` routes the user's loops through this module. Only a pass that ran a model counts, so a loop that
prepares data is never cut.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from . import channel, state
from .protocol.messages import Ended, LoopSpent, ModelRan
from .protocol.observations import Cut, Iteration, Step
from .protocol.records import Lines

_FEWEST_PASSES = 2
"""Enough to see what repeats from pass to pass."""
_STRAY_STEPS = 20
"""Times `--steps`: how many calls may come with no loop of ours around them before the run ends."""

trained = False
holds: list[Callable[[], bool]] = []
"""Nothing is cut while one of these is true."""
tracers: list[Callable[[Loop], Callable[[], None] | None]] = []
"""Told when a loop starts. What they return is called when it ends."""
step_watchers: list[Callable[[], None]] = []
pacer: Any = None
"""In a profiled run, what ends loops by the time that they have had (`profiling.pacing.Pacer`)."""
steps_made = 0
_phase_began = 0
_stray = 0
_steps_at_last_call = 0
_serials = itertools.count(1)


class _Running(threading.local):
    def __init__(self) -> None:
        self.loops: list[Loop] = []


_running = _Running()


def _forget() -> None:
    global trained, steps_made, _phase_began, _stray, _steps_at_last_call
    trained = False
    steps_made = _phase_began = _stray = _steps_at_last_call = 0


state.on_reset(_forget, holds.clear, tracers.clear, step_watchers.clear)


class Loop:
    """One execution of a `for` or `while` statement, or of a comprehension."""

    def __init__(self, path: str, line: int, last_line: int) -> None:
        self.site = Lines(Path(path), line, last_line)
        self.serial = next(_serials)
        self.passes = 0
        self.iterable: object = None
        self.may_be_cut = True
        self.working_passes = 0
        self.worked = False
        self.holds_a_cut = False
        self._steps_before_pass = steps_made
        self._stack = _running.loops
        self._endings: list[Callable[[], None] | None] = []

    def __enter__(self) -> None:
        self._stack.append(self)
        self._endings = [tracer(self) for tracer in tracers]

    def __exit__(self, *error: object) -> None:
        if self not in self._stack:
            return
        self._close_pass()
        if pacer is not None:
            pacer.ended(self)
        del self._stack[self._stack.index(self) :]  # A comprehension that raised is closed late.
        for ending in filter(None, self._endings):
            ending()
        if self.working_passes:
            end_phase()

    def begin_pass(self) -> bool:
        if pacer is not None and pacer.is_spent(self):
            note_cut((self.site,), self.serial, self.passes)
            return False
        if self.worked:
            self._close_pass()
            if self._is_spent():
                note_cut((self.site,), self.serial, self.passes)
                for outer in _running.loops:
                    outer.holds_a_cut = True
                return False
        self.passes += 1
        self._steps_before_pass = steps_made
        return True

    def _close_pass(self) -> None:
        if self.worked:
            self.worked = False
            self.working_passes += 1
            if self._steps_before_pass == steps_made:
                count_step()

    def _is_spent(self) -> bool:
        limit = _FEWEST_PASSES if self.holds_a_cut else max(state.request.steps, _FEWEST_PASSES)
        return is_spent(self.working_passes, limit) and not channel.ask(LoopSpent(self.site))


def each(iterable: Iterable[Any]) -> Iterator[Any]:
    """The items of the innermost `for`, until it is cut."""
    loop = _running.loops[-1]
    loop.iterable = iterable
    return itertools.takewhile(lambda _: loop.begin_pass(), iterable)


def again(line: int) -> bool:
    """Whether the `while` on this line, whose own test has passed, may go on."""
    return next((loop.begin_pass() for loop in reversed(_running.loops) if loop.site.line == line), True)


def comprehend(site: tuple[str, int, int], iterable: Iterable[Any]) -> Iterator[Any]:
    with Loop(*site):
        yield from each(iterable)


def running() -> list[Loop]:
    return _running.loops


def iterations() -> tuple[Iteration, ...]:
    """Each running loop and its pass, outermost first."""
    return tuple(Iteration(loop.serial, loop.passes) for loop in _running.loops)


def note_cut(stack: tuple[Lines, ...], loop: int | None, after: int) -> None:
    cut = Cut(loop, after)
    cut.stack = stack
    channel.send(cut)


def is_spent(done: int, limit: int | None = None) -> bool:
    """Whether a loop, ours or a library's, that has made `done` steps should end."""
    if not state.request.shorten or not state.observing or state.request.probes or any(hold() for hold in holds):
        return False
    if state.request.comparable:
        # One budget for the outermost loop, so `fit` in a loop and one long `fit` make the same updates.
        return steps_made - _phase_began >= state.request.steps
    return done >= (limit or state.request.steps)


def count_step() -> None:
    global steps_made
    steps_made += 1
    if state.observing:
        channel.send(Step(time.perf_counter(), steps_made == _phase_began + 1, trained))
        for watcher in step_watchers:
            watcher()


def end_phase() -> None:
    global _phase_began
    if not _running.loops and not state.library_call:
        _phase_began = steps_made


def note_work() -> bool:
    """Counts the running passes as ones that ran a model, unless this is only part of a larger call."""
    if state.library_call or state.strategy_run or state.function_call:
        return False
    for loop in _running.loops:
        loop.worked = True
    return True


def ran_model(*, training: bool) -> None:
    """Notes that the script's own code has just run a model, and lets the run end here if nothing is left to see."""
    global trained, _stray, _steps_at_last_call
    trained = trained or training
    if note_work():
        if not _running.loops:
            _stray += 1
            if training and _steps_at_last_call == steps_made:
                count_step()
        _steps_at_last_call = steps_made
        channel.ask(ModelRan())
        if state.request.shorten and _stray > _STRAY_STEPS * state.request.steps:
            channel.end(Ended(early=True))


def ran_graph(*, training: bool, rebuilt: bool) -> None:
    """Like `ran_model`, for a tf.function or a session, which before any training may only be preparing data."""
    if training or rebuilt or trained or state.request.comparable or any(hold() for hold in holds):
        ran_model(training=training)
