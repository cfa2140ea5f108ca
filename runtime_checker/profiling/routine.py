"""A shortcut past the hooks for calls that have been seen many times, which are only timed and counted.

TensorFlow's ops push Python's code out of the processor's caches, so each function that a hook runs costs some
microseconds. The full hooks run dozens, which a step of a few milliseconds would feel. Hence the flat code here.
"""

from __future__ import annotations

import sys
import threading
import time
from types import CodeType, FrameType
from typing import Any

from .. import loops, patching, state
from ..patching import Function
from .recorder import Recorder, TimedSite

_MOST_STACKS = 2000
_Stack = tuple[int, ...]
"""The id of each frame's code and its instruction, which are far quicker to read than its file and line."""


class Routine:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._sites: dict[_Stack, TimedSite] = {}
        self._unknown: _Stack = ()
        self._code: dict[int, CodeType] = {}
        """Keeps the stacks' ids in use."""

    def admits(self, site: TimedSite) -> bool:
        """Whether a call that begins now may take the shortcut."""
        recorder = self._recorder
        is_quiet = recorder.active and not (recorder.trace.is_on or loops.holds)
        return is_quiet and time.perf_counter() < site.routine_until

    def learn(self, site: TimedSite) -> None:
        """Told by the full hook which site the present call belongs to."""
        stack, self._unknown = self._unknown, ()
        if stack and site.routine_until and len(self._sites) < _MOST_STACKS:
            self._sites[stack] = site
            frame: FrameType | None = sys._getframe()
            while frame is not None:
                self._code[id(frame.f_code)], frame = frame.f_code, frame.f_back

    def around(self, plain: Function, hooked: Function, end: Function, receivers: type) -> Function:
        """Calls the method `plain` in routine, and otherwise `hooked`. `end` books a call that has left the routine."""
        recorder, sites, admits = self._recorder, self._sites, self.admits
        if not recorder.allows_routine:
            return hooked

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if recorder.in_routine or not (args and isinstance(args[0], receivers)):
                return plain(*args, **kwargs)
            if recorder.busy is not None or threading.get_ident() != recorder.thread:
                return hooked(*args, **kwargs)
            stack = [id(plain)]
            frame: FrameType | None = sys._getframe(1)
            while frame is not None:
                stack += id(frame.f_code), frame.f_lasti
                frame = frame.f_back
            site = sites.get(tuple(stack))
            if site is None or not admits(site) or (site.name and site.name != getattr(args[0], "__name__", "")):
                self._unknown = () if site else tuple(stack)
                return hooked(*args, **kwargs)
            recorder.switch_in_routine(site, "call")
            recorder.busy, recorder.in_routine, state.observing = site, True, False
            try:
                return plain(*args, **kwargs)
            finally:
                if recorder.in_routine:
                    recorder.switch_in_routine(site, "between", 1)
                    recorder.busy, recorder.in_routine, state.observing = None, False, True
                else:
                    end(site)

        return patching.disguise(wrapper, plain)
