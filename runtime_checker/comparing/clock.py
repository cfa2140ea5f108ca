"""The script's own steady time: without the checker's work, and without costs that a long run pays only once."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from .. import state


class Time(NamedTuple):
    wall: float = 0.0
    cpu: float = 0.0

    def plus(self, other: Time, times: float = 1) -> Time:
        return Time(self.wall + times * other.wall, self.cpu + times * other.cpu)


_excluded = Time()
_skipped = Time()


def spent() -> Time:
    return Time(time.perf_counter(), time.process_time()).plus(_excluded, -1).plus(pause.so_far(), -1)


def projected() -> Time:
    """As `spent`, had no loop of known length been cut."""
    return spent().plus(_skipped)


def exclude(duration: Time) -> None:
    global _excluded
    _excluded = _excluded.plus(duration)


def skip(duration: Time) -> None:
    global _skipped
    _skipped = _skipped.plus(duration)


class _Pause(threading.local):
    """Stops the clock for a block of the checker's own work."""

    _depth = 0
    _since = Time()

    def __enter__(self) -> None:
        if not state.request.comparable:
            return
        if not self._depth:
            self._since = Time(time.perf_counter(), time.thread_time())
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        if self._depth == 1:
            exclude(self.so_far())
        if self._depth:
            self._depth -= 1

    def so_far(self) -> Time:
        return Time(time.perf_counter(), time.thread_time()).plus(self._since, -1) if self._depth else Time()


pause = _Pause()
