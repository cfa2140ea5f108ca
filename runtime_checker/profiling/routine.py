"""A shortcut past the hooks for calls that have been seen many times, which are only timed and counted.

TensorFlow's ops push Python's code and data out of the processor's caches, so each function or object that a hook
touches costs microseconds. The full hooks touch hundreds, which a step of a few milliseconds would feel. So the
shortcut is flat, and only adds to a list that the recorder books later.
"""

from __future__ import annotations

import sys
import threading
import time
from types import CodeType, FrameType
from typing import Any

from .. import patching, state
from ..patching import Function
from .recorder import Recorder, TimedSite

_MOST_STACKS = 2000


class Routine:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._sites: dict[int, TimedSite] = {}
        """By a hash of the id of each frame's code and its instruction, which are quicker to read than its line."""
        self._unknown: int | None = None
        self._code: dict[int, CodeType] = {}
        """Keeps those ids in use."""

    def learn(self, site: TimedSite) -> None:
        """Told by the full hook which site the present call belongs to."""
        stack, self._unknown = self._unknown, None
        if stack is not None and site.visits and len(self._sites) < _MOST_STACKS:
            self._sites[stack] = site
            frame: FrameType | None = sys._getframe()
            while frame is not None:
                self._code[id(frame.f_code)], frame = frame.f_code, frame.f_back

    def around(self, plain: Function, hooked: Function, end: Function) -> Function:
        """Calls the method itself in routine, and otherwise `hooked`. `end` books a call that left the routine."""
        recorder, sites, switch = self._recorder, self._sites, self._recorder.late.append
        clock, get_frame, get_thread = time.perf_counter, sys._getframe, threading.get_ident
        bare = patching.unobserved(plain)
        if not recorder.allows_routine:
            return hooked

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if recorder.in_routine:
                return bare(*args, **kwargs)
            if recorder.busy is not None or get_thread() != recorder.thread:
                return hooked(*args, **kwargs)
            stack = id(plain)
            frame: FrameType | None = get_frame(1)
            while frame is not None:
                stack, frame = hash((stack, id(frame.f_code), frame.f_lasti)), frame.f_back
            site, now = sites.get(stack), clock()
            if (
                site is None
                or now >= site.routine_until
                or (site.name and site.name != getattr(args[0], "__name__", ""))
            ):
                self._unknown = None if site else stack
                return hooked(*args, **kwargs)
            switch((now, (site, "call"), 0))
            recorder.busy, recorder.in_routine, state.observing = site, True, False
            try:
                return bare(*args, **kwargs)
            finally:
                if recorder.in_routine:
                    switch((clock(), (site, "between"), 1))
                    recorder.busy, recorder.in_routine, state.observing = None, False, True
                else:
                    end(site)

        return patching.disguise(wrapper, plain)
