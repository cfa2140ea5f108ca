"""Counts steps, and ends the loops that make them.

`instrument` routes the user's loops through this module, and the hooks report those of Keras and Estimator. Only an
iteration that ran a model counts, so a loop that prepares data is never cut.
"""

from __future__ import annotations

import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import channel, state
from .comparing import clock, results
from .cutting import aftermath
from .cutting.policy import Policy, Repetition
from .cutting.shapes import Shape
from .protocol.messages import Ended, LoopSpent, ModelRan
from .protocol.observations import Cut, Iteration, Step
from .protocol.records import Lines

_STRAY_STEPS = 20
"""Times `--steps`: how many calls may come with no loop of ours around them before the run ends."""
_MOST_STEPS_TOLD = 1000
_MOST_IDLE = 100
"""A loop that has run this often in a row with no model only prepares data, so it must cost next to nothing."""

policy = Policy()
trained = False
holds: list[Callable[[], bool]] = []
"""Nothing is cut while one of these is true."""
tracers: list[Callable[[Loop], Callable[[], object] | None]] = []
"""Told when a loop starts. What they return is called when it ends."""
step_watchers: list[Callable[[], None]] = []
pacer: Any = None
steps_made = 0
training_steps = 0
_stray = 0
_steps_at_last_call = 0
_serials = itertools.count(1)


@dataclass
class _Source:
    """A loop in the user's code."""

    site: Lines
    shape: Shape
    idle_executions: int = 0


_sources: dict[tuple[str, int, tuple[Any, ...]], _Source] = {}


class _Running(threading.local):
    def __init__(self) -> None:
        self.loops: list[Loop] = []
        self.repetitions: list[Repetition] = []
        """The loops, and those that libraries run."""
        self.comprehension: Loop | None = None
        """The last one to end."""


_running = _Running()


def _forget() -> None:
    global trained, steps_made, training_steps, _stray, _steps_at_last_call
    trained = False
    steps_made = training_steps = _stray = _steps_at_last_call = 0


state.on_reset(_forget, holds.clear, tracers.clear, step_watchers.clear)


def begin(repetition: Repetition) -> None:
    repetition.around = list(_running.repetitions)
    _running.repetitions.append(repetition)
    policy.begin(repetition)


def lap(repetition: Repetition) -> None:
    """An iteration that ran a model has ended."""
    repetition.working_iterations += 1
    if repetition.planned != 1:
        for outer in repetition.around:
            outer.holds_work = True
    policy.lap(repetition)


def is_spent(repetition: Repetition) -> bool:
    if not state.observing or repetition.planned == repetition.iterations or any(hold() for hold in holds):
        return False
    return policy.is_spent(repetition)


def cut(repetition: Repetition) -> None:
    repetition.was_cut = True
    for outer in repetition.around:
        outer.holds_a_cut = True
    notice = Cut(getattr(repetition, "serial", None))
    notice.stack, notice.iterations = (repetition.site,) if repetition.site.line else (), iterations()
    channel.send(notice)


def end(repetition: Repetition) -> None:
    """Also ends those inside it that an exception has left open."""
    stack = _running.repetitions
    while repetition in stack:
        policy.end(stack.pop())


def end_all() -> None:
    for repetition in _running.repetitions[:1]:
        end(repetition)


class Loop(Repetition):
    """One execution of a `for` or `while` statement, or of a comprehension."""

    def __init__(self, path: str, line: int, last_line: int, shape: tuple[Any, ...]) -> None:
        source = _sources.get((path, line, shape))
        if source is None:
            source = _Source(Lines(Path(path), line, last_line), Shape(*shape))
            _sources[path, line, shape] = source
        super().__init__(source.shape.header, source.site)
        self._source = source
        self.may_be_cut, self.leaves_early = source.shape.may_be_cut, source.shape.leaves_early
        self.serial = next(_serials)
        self.worked = False
        self.trained = False
        self.is_followed = False
        self.library_depth = len(state.library_call)
        self._steps_before = steps_made, training_steps
        self._stack = _running.loops
        self._endings: list[Callable[[], object] | None] = []
        self._aftermath: aftermath.Aftermath | None = None

    def __enter__(self) -> None:
        self._stack.append(self)
        self._endings = [tracer(self) for tracer in tracers]
        self._source.idle_executions += 1
        if self._source.idle_executions <= _MOST_IDLE:
            with clock.pause:
                if self._source.shape.needs or self._source.shape.collects:
                    self._aftermath = aftermath.Aftermath(self._source.shape, sys._getframe(1))
                self._follow()

    def _follow(self) -> None:
        self.is_followed = True
        begin(self)

    def note_work(self, *, training: bool) -> None:
        self.worked, self.trained = True, self.trained or training
        self._source.idle_executions = 0
        if not self.is_followed:
            self._follow()

    def __exit__(self, *error: object) -> None:
        if self not in self._stack:
            return
        if self.worked:
            with clock.pause:
                self._close_iteration()
        if pacer is not None:
            pacer.ended(self)
        del self._stack[self._stack.index(self) :]  # A comprehension that raised is closed late.
        if self.is_followed:
            end(self)
        self._aftermath = None
        for ending in filter(None, self._endings):
            ending()

    def resists_a_cut(self) -> bool:
        return self._source.shape.fills or not (self._aftermath is None or self._aftermath.is_ready())

    def begin_iteration(self) -> bool:
        if pacer is not None and pacer.is_spent(self):
            self._cut()
            return False
        if self.worked or (policy.follows and self.iterations and self.is_followed):
            with clock.pause:
                self._close_iteration()
                if is_spent(self) and (policy.follows or not channel.ask(LoopSpent(self.site, self.holds_work))):
                    self._cut()
                    return False
        self.iterations += 1
        self._steps_before = steps_made, training_steps
        return True

    def _cut(self) -> None:
        cut(self)
        if not self.may_be_cut:
            channel.end(Ended(early=True))
        if self._aftermath is not None and self.left:
            self._aftermath.pad(self.iterations, self.left)

    def _close_iteration(self) -> None:
        if self.worked:
            trains = self.trained and self._steps_before[1] == training_steps
            self.worked = self.trained = False
            if trains or self._steps_before[0] == steps_made:
                count_step(training=trains)
            lap(self)


def each(iterable: Iterable[Any]) -> Iterator[Any]:
    """The items of the innermost `for`, until it is cut."""
    loop = _running.loops[-1]
    if loop.is_followed:
        with clock.pause:
            loop.planned = aftermath.length_of(iterable)
    return itertools.takewhile(lambda _: loop.begin_iteration(), iterable)


def again(line: int) -> bool:
    """Whether the `while` on this line, whose own test has passed, may go on."""
    return next((loop.begin_iteration() for loop in reversed(_running.loops) if loop.site.line == line), True)


def comprehend(site: tuple[str, int, int, tuple[Any, ...]], iterable: Iterable[Any]) -> Iterator[Any]:
    loop = Loop(*site)
    with loop:
        yield from each(iterable)
    _running.comprehension = loop


def completed(items: list[Any]) -> list[Any]:
    """The list that a comprehension has just made, at the length that it would have had."""
    loop = _running.comprehension
    if loop is not None and loop.was_cut and loop.left:
        aftermath.pad(items, len(items), loop.iterations, loop.left)
    return items


def running() -> list[Loop]:
    return _running.loops


def iterations() -> tuple[Iteration, ...]:
    """Each running loop and its iteration, outermost first."""
    return tuple(Iteration(loop.serial, loop.iterations) for loop in _running.loops)


state.iterations = iterations


def count_step(*, training: bool, steps: int = 1) -> None:
    global steps_made, training_steps, trained
    steps_made += steps
    training_steps += training * steps
    trained = trained or training
    if state.observing:
        if steps_made <= _MOST_STEPS_TOLD or not state.request.comparable or training_steps == 1:
            channel.send(Step(trained))
        if training and state.request.comparable:
            results.after_step(training_steps)
        for watcher in step_watchers:
            watcher()


def note_work(*, training: bool, by_keras: bool = False) -> bool:
    """Counts the running iterations as ones that ran a model, unless this is only part of a larger call.

    A callback's own loop counts where it calls one of Keras's methods. A `train_step`'s loop never does.
    """
    depth = len(state.library_call)
    if (depth and not by_keras) or state.strategy_run or state.function_call:
        return False
    for loop in _running.loops:
        if loop.library_depth >= depth:
            loop.note_work(training=training)
    return not depth


def ran_model(*, training: bool, by_keras: bool = False) -> None:
    """Notes that the script's own code has just run a model, and lets the run end here if nothing is left to see."""
    global trained, _stray, _steps_at_last_call
    trained = trained or training
    if note_work(training=training, by_keras=by_keras):
        if not _running.loops:
            _stray += 1
            if training and _steps_at_last_call == steps_made:
                count_step(training=True)
        _steps_at_last_call = steps_made
        if not state.request.comparable:
            channel.ask(ModelRan())
        if state.request.shorten and _stray > _STRAY_STEPS * state.request.steps:
            channel.end(Ended(early=True))


def ran_graph(*, training: bool, rebuilt: bool) -> None:
    """Like `ran_model`, for a tf.function or a session, which before any training may only be preparing data."""
    if training or rebuilt or trained or state.request.comparable or any(hold() for hold in holds):
        ran_model(training=training)
