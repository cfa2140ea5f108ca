"""Divides the watched thread's time into segments, and files each as set-up, warm-up or steady state."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Optional, TypeVar, cast

from .. import loops
from ..protocol.recording import Part
from . import memory, sampler
from .ledger import Ledger, Loop, Tally
from .op_trace import OpTrace
from .timeline import Selection, Timeline

_MOST_SITES = 500
_FREE_RETRACES = 2
"""A last, smaller batch or a first call without its variables costs a trace that does not come again."""
_FAMILIAR = 20
_ROUTINE_SHARE = 0.2
_LONGEST_ROUTINE = 1.0
"""Between two calls that are booked in full lie up to that share of the time measured so far, and these seconds."""
_MOST_TURNS = 10
_SETTLING = 0.5
"""Seconds of a site's steady state before its ops are traced."""
_IDLE = 2.0
"""Seconds without a model call, after which another thread that makes one is watched instead."""
_NOTABLE_GROWTH = 2**22

Stages = tuple[tuple[str, Optional[sampler.Position]], ...]
"""A dataset's stages from the consumer to the source, and where each was made."""
_Method = TypeVar("_Method", bound=Callable[..., Any])


def never_fails(method: _Method) -> _Method:
    """An error of ours ends the recording, and never the program."""

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        recorder = getattr(self, "recorder", self)
        if not recorder.active:
            return None
        try:
            return method(self, *args, **kwargs)
        except Exception as error:
            recorder.fail(error)
            return None

    return cast(_Method, guarded)


@dataclass(eq=False)
class TimedSite:
    """A `CallSite` while it is recorded."""

    index: int
    api: str
    name: str
    stack: tuple[sampler.Position, ...]
    first: float
    trains: bool | None = None
    eager: bool = False
    discards_gradients: bool = False
    visits: int = 0
    calls: int = 0
    starts: int = 0
    retraces: int = 0
    free_retraces: int = _FREE_RETRACES
    retrace_cause: tuple[str, str] = ("", "")
    usual_seconds: float = 0.0
    last: float = 0.0
    routine_until: float = 0.0
    """Until then its calls take the shortcut of `routine`."""
    trace_at: float | None = None
    traced: bool = False
    feed: str = ""
    pipeline: Stages = ()
    intervals: Selection = field(default_factory=Selection)


class Recorder:
    """Only the watched thread moves it on. The sampler's thread adds samples, and may read it under its `lock`."""

    def __init__(self, trace: OpTrace) -> None:
        self.ledger = Ledger()
        self.trace = trace
        self.sampler = sampler.Sampler(lambda: self.thread, self._take_sample)
        self.active = False
        self.allows_routine = False
        """Whether calls may be booked late, and without `before_call`."""
        self.in_routine = False
        """Whether the running call is one of those. A retrace ends that."""
        self.late: list[tuple[float, tuple[TimedSite, Part], int] | Tally] = []
        """Each `switch` yet to be booked, with its time and the steps that it ends, and the samples that followed."""
        self._last_turn = 0.0
        trace.on_start = self.end_routine
        self.thread = threading.get_ident()
        self.busy: TimedSite | None = None
        """The site whose call is running. What that calls in turn is part of it."""
        self.before_call: Callable[[TimedSite], None] = lambda site: None
        self.after_call: Callable[[TimedSite], None] = lambda site: None
        self.on_familiar: Callable[[bool], None] = lambda familiar: None
        """Told whether what runs next is a call that has been seen many times."""
        self.pipelines: dict[Stages, None] = {}
        self.problems: list[str] = []
        self.read_to_the_end = False
        self.measured = 0.0
        self.last_steady = time.perf_counter()
        self.sites: dict[Hashable, TimedSite] = {}
        self.lock = threading.RLock()
        self.timeline = Timeline()
        self.containers = memory.Containers()
        self._next_look = 0.0
        self._label: tuple[TimedSite, Part] | None = None
        self.since = self.began = time.perf_counter()
        self._samples: Tally = {}
        self._retraced: tuple[str, str] | None = None
        self.warmup = self.setup = 0.0
        self.setup_lines: Tally = collections.defaultdict(float)

    def start(self, tick: Callable[[], None] = lambda: None) -> None:
        def on_tick() -> None:
            if self.trace.is_overdue(time.perf_counter()) and self.busy is None:
                self.trace.stop()
            tick()

        self.active = True
        self.since = self.began = time.perf_counter()
        self.sampler.start(on_tick, self.fail)

    def stop(self) -> None:
        if self.active and self.busy is None:
            self._close_as_setup()
        self.deactivate()
        self.sampler.stop()
        self.trace.stop()

    def fail(self, error: Exception) -> None:
        if os.environ.get("TFLINT_PERF_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        self.problems.append(f"the recording ended early, on an error of its own ({type(error).__name__}: {error})")
        self.deactivate()
        self.sampler.stop()
        self.trace.stop()

    def deactivate(self) -> None:
        self.active = False
        self.end_routine()

    def is_free(self) -> bool:
        """Whether a model call that begins now, on this thread, is one of the program's own."""
        if not self.active or self.busy is not None:
            return False
        if threading.get_ident() != self.thread:
            is_pythons = type(threading.current_thread()).__name__ != "_DummyThread"
            idle = not self.sites or (time.perf_counter() - self.since > _IDLE and len(self.ledger.loops) == 1)
            if not (is_pythons and idle):
                return False
            self.thread = threading.get_ident()
        return True

    def site(self, api: str, name: str, stack: tuple[sampler.Position, ...] | None = None) -> TimedSite | None:
        stack = sampler.user_stack() if stack is None else stack
        site = self.sites.get((api, name, stack))
        if site is None and len(self.sites) < _MOST_SITES:
            with self.lock:
                site = self.sites[api, name, stack] = TimedSite(len(self.sites), api, name, stack, time.perf_counter())
            self.sampler.model_runners.update((path, function) for path, _, function in stack)
        return site

    def enter(self, site: TimedSite, *, is_new: bool) -> None:
        """Leaves the user's code for a model call. What led up to a first call was set-up."""
        if is_new:
            self._close_as_setup()
        else:
            self.close()
        self.busy = site
        self.on_familiar(site.starts >= _FAMILIAR)
        self.before_call(site)
        self.ledger.current.marks.add(site.index)

    def leave(self, site: TimedSite) -> None:
        self.busy, self._label = None, (site, "between")
        self.on_familiar(False)

    def switch(self, site: TimedSite, part: Part, *, warming: bool = False) -> None:
        """Ends the running segment, which was a warm-up if `warming`, and begins another."""
        self.close(warming=warming)
        self._label = (site, part)

    def begin_call(self, site: TimedSite) -> None:
        """The segment before this one has been closed."""
        self._label, self._retraced = (site, "call"), None
        self.on_familiar(site.visits >= _FAMILIAR)
        now = self.since
        is_due = site.trace_at is not None and now > site.trace_at
        if is_due and not self.trace.is_on and (not site.traced or now > self.trace.affordable_at):
            if not self.trace.start():
                site.trace_at = now + max(now - site.first, 2 * _SETTLING)
            self._skip()
        if self.trace.is_on and site.trace_at is not None:
            site.traced, site.trace_at = True, now + max(now - site.first, 2 * _SETTLING)

    def end_routine(self) -> None:
        self._last_turn = 0.0
        for site in list(self.sites.values()):
            site.routine_until = 0.0

    def book_routine_calls(self) -> None:
        if not self.late:
            return
        with self.lock:
            seconds: Tally = collections.defaultdict(float)
            calls: Tally = collections.defaultdict(int)
            since, label, samples = self.since, self._label, self._samples
            for entry in self.late:
                if isinstance(entry, dict):
                    samples = entry
                    continue
                now, following, steps = entry
                seconds[label] += now - since
                if samples and label:
                    self._book_samples(*label, samples)
                    samples = {}
                if steps:
                    calls[following[0]] += steps
                    following[0].last = now
                since, label = now, following
            self.since, self._label, self._samples = since, label, samples
            self.late.clear()
            block = self.ledger.current
            for (site, part), spent in seconds.items():
                self._spend(block.tally, site, part, spent)
                block.seconds += spent
                self.measured += spent
            for site, count in calls.items():
                self._book_steps(site, int(count))
                block.marks.add(site.index)

    def note_retrace(self, cause: str, detail: str) -> None:
        self._retraced, self.in_routine = self._retraced or (cause, detail), False

    def end_call(self, site: TimedSite, steps: int = 1, *, then: Part = "between") -> None:
        self.book_routine_calls()
        site.visits += 1
        warming = site.visits == 1
        if self._retraced and not warming:
            if self._retraced[0] != "function" and site.free_retraces:
                site.free_retraces -= 1
                warming = True
            else:
                site.retraces += 1
                site.retrace_cause, self._label = self._retraced, (site, "retrace")
                self.ledger.current.marks.add(("retrace", site.index))
        seconds = self.close(warming=warming)
        self._label = (site, then)
        self.ledger.current.marks.add(site.index)
        if not warming:
            self._count(site, steps)
            site.usual_seconds = site.usual_seconds if self._retraced else seconds
        site.last = site.routine_until = self.since
        if self.allows_routine and site.visits >= _FAMILIAR and not (self._retraced or self.trace.is_on or loops.holds):
            # Sites take turns, so a step of many calls has no more of them booked in full than a step of one.
            span = min(self.measured * _ROUTINE_SHARE, _LONGEST_ROUTINE)
            turn = max(self._last_turn, self.since) + span
            site.routine_until = self._last_turn = min(turn, self.since + _MOST_TURNS * span)
        self._retraced = None
        if self.trace.is_on and self.trace.has_enough(self.since, site.index):
            self.trace.stop()
            self._skip()
        if self.since > self._next_look:
            self._look_for_growth()

    def _count(self, site: TimedSite, steps: int) -> None:
        if site.calls:
            site.intervals.offer((self.since - site.last) / steps)
        else:
            site.trace_at = self.since + _SETTLING
        with self.lock:
            self._book_steps(site, steps)
            self.timeline.end_call()

    def _book_steps(self, site: TimedSite, steps: int) -> None:
        site.calls += steps
        tally = self.ledger.current.tally
        tally[site.index] = tally.get(site.index, 0) + steps
        self.timeline.count(site.index, steps)

    def _look_for_growth(self) -> None:
        self._next_look = self.since + max(0.3, self.measured / 4)
        if self.timeline.growth() > _NOTABLE_GROWTH:
            # Another thread may change a container, or it may be a subclass with rules of its own.
            with contextlib.suppress(Exception):
                self.containers.look(sampler.user_frames(sys._getframe()))
            self._skip()

    def begin_loop(self, key: Hashable, place: sampler.Position | None, unit: str, planned: int | None) -> Loop:
        loop = Loop(key, place, unit, planned)
        with self.lock:
            self.ledger.begin(loop)
        return loop

    def end_iteration(self, loop: Loop, iterations: int = 1) -> None:
        with self.lock:
            self.ledger.end_inside(loop)
            loop.end_iteration(iterations)

    def end_loop(self, loop: Loop, *, cut: bool) -> None:
        with self.lock:
            if loop in self.ledger.loops:
                self.ledger.end(loop, cut=cut)

    def _take_sample(self, sample: sampler.Sample, seconds: float) -> None:
        with self.lock:
            samples = self.late[-1] if self.late else self._samples
            if isinstance(samples, dict):
                samples[sample] = samples.get(sample, 0.0) + seconds
            else:
                self.late.append({sample: seconds})

    def _skip(self) -> tuple[float, Tally]:
        """Begins a new segment, and returns the start and the samples of the last."""
        with self.lock:
            self.book_routine_calls()
            began, samples = self.since, self._samples
            self.since, self._samples = time.perf_counter(), {}
        return began, samples

    def _close_as_setup(self) -> None:
        with self.lock:
            began, samples = self._skip()
            self.setup += self.since - began
            self.ledger.current.warming = True
            for sample, seconds in samples.items():
                if sample.stack:
                    self.setup_lines[sample.stack[0]] += seconds

    def close(self, *, warming: bool = False) -> float:
        """Ends the running segment, begins another of the same kind, and returns the seconds."""
        self.in_routine = False
        self.book_routine_calls()
        if self._label is None:
            self._close_as_setup()
            return 0.0
        site, part = self._label
        with self.lock:
            began, samples = self._skip()
            seconds = self.since - began
            block = self.ledger.loops[-1].current
            if warming:
                self.warmup += seconds
                block.warming = True
                return seconds
            block.seconds += seconds
            self.measured += seconds
            self.last_steady = self.since
            if part == "retrace" and site.usual_seconds:  # The call also did its usual work.
                usual = min(site.usual_seconds, seconds)
                self._spend(block.tally, site, "call", usual)
                self._spend(block.tally, site, part, seconds - usual)
            else:
                self._spend(block.tally, site, part, seconds)
            self._book_samples(site, part, samples)
            if self.trace.is_on:
                block.slowed = True
                self.trace.note(began, self.since, site.index, part)
        return seconds

    def _book_samples(self, site: TimedSite, part: Part, samples: Tally) -> None:
        tally = self.ledger.current.tally
        for sample, weight in samples.items():
            key = (site.index, part, sample)
            tally[key] = tally.get(key, 0.0) + weight

    def _spend(self, tally: Tally, site: TimedSite, part: Part, seconds: float) -> None:
        tally[site.index, part] = tally.get((site.index, part), 0.0) + seconds
        self.timeline.spend(site.index, part, seconds)
