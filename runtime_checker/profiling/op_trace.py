"""Turns TensorFlow's own profiler on for a moment now and then, and gives way to the program's use of it."""

from __future__ import annotations

import contextlib
import copy
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import patching, private
from ..protocol.recording import OpTimes, Part
from . import op_times

_ITS_LOG = re.compile(rb"(profiler_session|session_manager|save_profile|capture_profile)\.cc:\d+\]|before absl::")
_FEWEST_CALLS = 3
_LONGEST = 20
"""Times the window: when a trace is ended although no call has ended it."""


@contextlib.contextmanager
def _without_its_log() -> Iterator[None]:
    """The profiler logs ten lines for each trace, from C++. Whatever else comes in that moment is passed on."""
    with tempfile.TemporaryFile() as caught:
        stderr = os.dup(2)
        try:
            os.dup2(caught.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            caught.seek(0)
            if others := b"".join(line for line in caught if not _ITS_LOG.search(line)):
                os.write(2, others)


class OpTrace:
    def __init__(self, window: float, overhead: float) -> None:
        """A trace lasts `window` seconds. Those after a site's first take up to `overhead` of the time."""
        self.times: dict[Any, OpTimes] = {}
        self.layers: set[str] = set()
        self.problem = ""
        self.is_on = False
        self.affordable_at = 0.0
        self.on_start: Callable[[], None] = lambda: None
        """Told before the profiler starts, for us or for the program."""
        self._window, self._overhead = window, overhead
        self._profiler: Any = None
        self._lock = threading.RLock()
        self._folder = ""
        self._began = self._starting_took = 0.0
        self._segments: list[op_times.Segment] = []

    def install(self, tf: Any) -> None:
        self._profiler = tf.profiler.experimental
        self._start, self._stop = self._profiler.start, self._profiler.stop
        patching.replace(self._profiler, "start", self._give_way)
        patching.replace(self._profiler, "stop", self._give_way)
        with contextlib.suppress(ImportError, AttributeError):
            patching.replace(*private.locate("old_profiler_start"), self._give_way)

    def _give_way(self, call: patching.Call) -> Any:
        self.stop()
        self.on_start()
        return call.proceed()

    def start(self) -> bool:
        self.on_start()
        with self._lock:
            before = time.perf_counter()
            try:
                self._folder = tempfile.mkdtemp(prefix="tflint-perf-")
                options = self._profiler.ProfilerOptions(host_tracer_level=2, device_tracer_level=0)
                with _without_its_log():
                    self._start(self._folder, options)
            except Exception as error:
                shutil.rmtree(self._folder, ignore_errors=True)
                self._note_failure(error)
                return False
            self.is_on, self._segments = True, []
            with self._profiler.Trace(op_times.MARK):
                self._began = time.perf_counter()
            self._starting_took = self._began - before
            return True

    def note(self, start: float, end: float, site: int, part: Part) -> None:
        self._segments.append((max(start - self._began, 0.0), end - self._began, site, part))

    def has_enough(self, now: float, site: int) -> bool:
        """A trace drops the events that straddle its ends, as a prefetching stage's do, so it needs a few calls."""
        windows = (now - self._began) / self._window
        if windows < 1:
            return False
        calls = sum(each[2:] == (site, "call") for each in self._segments)
        return calls >= _FEWEST_CALLS or windows > _LONGEST / 2

    def is_overdue(self, now: float) -> bool:
        return self.is_on and now - self._began > _LONGEST * self._window

    def stop(self) -> None:
        with self._lock:
            if not self.is_on:
                return
            self.is_on = False
            ending = time.perf_counter()
            try:
                with _without_its_log():
                    self._stop()
                for file in Path(self._folder).rglob("*.xplane.pb"):
                    op_times.read(private.trace_of(file.read_bytes()), self._segments, self.layers, self.times)
            except Exception as error:
                self._note_failure(error)
            finally:
                shutil.rmtree(self._folder, ignore_errors=True)
            now = time.perf_counter()
            # Ops run up to half as fast again while they are traced.
            cost = self._starting_took + (ending - self._began) / 2 + now - ending
            self.affordable_at = now + cost / self._overhead

    def snapshot(self) -> list[OpTimes]:
        with self._lock:
            return copy.deepcopy(list(self.times.values()))

    def _note_failure(self, error: Exception) -> None:
        if type(error).__name__ == "AlreadyExistsError":
            self.problem = "the program's own profiler was on"
        else:
            self.problem = f"TensorFlow's profiler failed ({type(error).__name__}: {error})"
