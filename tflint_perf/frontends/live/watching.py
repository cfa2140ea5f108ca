"""`tflint_perf.watch()`: a profile of the real run, taken inside its own process."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType

from tflint_perf.confirming.profile.assembly import assemble
from tflint_perf.confirming.profile.results import Profile
from tflint_perf.confirming.protocol import Crash, Message, Recording, Stage, Step
from tflint_perf.confirming.session.run import Run
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_path
from tflint_perf.frontends.live.program import RunningProgram
from tflint_perf.frontends.live.report import ProfileReport
from tflint_perf.frontends.live.runtime import live, sites

_REPEATS_FOR_A_VERDICT = 5
_MOST_STEPS_KEPT = 1000
_CHECKER = "_tflint_perf_runtime"
"""The module that `confirm` and `profile` run a script under."""


class _Recorder:
    """One recording, which all the blocks that are open at the same time share."""

    def __init__(self, caller: FrameType) -> None:
        self.blocks = 0
        self.process = os.getpid()
        # To the verdicts the script never "finished", since what ran once in a block may run again outside it.
        self._run = Run(_REPEATS_FOR_A_VERDICT, ending="stopped", unguarded="this is the real run")
        self._steps_kept = 0
        self._program = RunningProgram(caller)
        with contextlib.ExitStack() as stack:
            for filename, path, offset in self._program.unusual_files():
                sites.add_cell(filename, path, offset)
            self._so_far = stack.enter_context(live.recording(self._hear))
            self._unhook = stack.pop_all()

    def _hear(self, message: Message) -> None:
        """Other observations are bounded where they are made."""
        self._steps_kept += isinstance(message, Step)
        if not isinstance(message, Stage) and not (isinstance(message, Step) and self._steps_kept > _MOST_STEPS_KEPT):
            self._run.record(message)

    def leave(self, error: BaseException | None) -> Callable[[], ProfileReport]:
        """The report is put off, because that of an inner block may never be read."""
        self.blocks -= 1
        with contextlib.nullcontext() if self.blocks else self._unhook:
            return functools.partial(self._report, self._so_far(not self.blocks), error)

    def _report(self, recording: Recording, error: BaseException | None) -> ProfileReport:
        subject, findings = self._program.judge(self._run)
        run = dataclasses.replace(self._run, ending="finished")
        if isinstance(error, KeyboardInterrupt):
            run.ending = "interrupted"
        elif isinstance(error, Exception):
            run.ending, run.crash = "crashed", Crash(type(error).__name__, str(error))
        profile = assemble(subject, run, recording, findings)
        caveats = [*profile.caveats, *filter(None, [self._program.problem])]
        name = display_path(subject.script)
        program = [name] if subject.script.is_file() else []
        return ProfileReport(dataclasses.replace(profile, caveats=caveats, program=program), name)


_lock = threading.RLock()
_recorder: _Recorder | None = None


class Watch:
    """The context manager that `watch` returns."""

    def __init__(self, caller: FrameType, *, show: bool) -> None:
        self._caller: FrameType | None = caller
        self._show = show
        self._recorders: list[_Recorder | None] = []
        self._report: ProfileReport | Callable[[], ProfileReport] | None = None

    @property
    def report(self) -> ProfileReport:
        """Ready once the block has ended. If nothing could be measured, it has no costs and says why."""
        if callable(self._report):
            with self._surviving("make its report"):
                self._report = self._report()
        if not isinstance(self._report, ProfileReport):
            raise TflintPerfError("the report is ready only when the `with` block has ended")
        return self._report

    def __enter__(self) -> Watch:
        global _recorder
        caller, self._caller = self._caller or sys._getframe(1), None
        self._recorders.append(None)
        if _CHECKER in sys.modules:
            self._give_up("watch() stands aside while tflint-perf runs the script")
            return self
        with self._surviving("start"), _lock:
            _recorder = self._recorders[-1] = _recorder or _Recorder(caller)
            _recorder.blocks += 1
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        global _recorder
        recorder = self._recorders.pop()
        if recorder is None:
            return
        if recorder.process != os.getpid():
            self._give_up("watch() measures only the process that started it")
            return
        with self._surviving("make its report"):
            with _lock:
                _recorder = recorder if recorder.blocks > 1 else None
                self._report = recorder.leave(error)
            if not recorder.blocks:
                self._report = self._report()
                if self._show:
                    self._report.show()

    @contextlib.contextmanager
    def _surviving(self, task: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if os.environ.get("TFLINT_PERF_DEBUG"):
                raise
            why = f"watch() could not {task} ({type(error).__name__}: {error})"
            if not isinstance(self._report, ProfileReport):
                self._give_up(why)
            with contextlib.suppress(OSError, ValueError):
                print(f"tflint-perf: warning: {why}", file=sys.stderr)

    def _give_up(self, why: str) -> None:
        self._report = ProfileReport(Profile(Run(0, ending="stopped"), caveats=[f"{why}."]), "nothing")


def watch(*, show: bool = True) -> Watch:
    """Measures where the time goes inside a `with` block, and shows the report at its end unless `show` is false.

    The block runs as it would anyway: nothing is cut, redirected or simulated.
    """
    return Watch(sys._getframe(1), show=show)
