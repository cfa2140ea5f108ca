"""One smoke run, from its scratch folder to its end."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tflint_perf.confirming.observations import Crash, Run, Site, stack_of
from tflint_perf.confirming.process import CheckerProcess
from tflint_perf.core.errors import TflintPerfError

DEFAULT_STEPS = 5
DEFAULT_TIMEOUT = 300.0

_TICK = 0.2
_LINGER = 5.0
"""Seconds to wait for the current step to end, once nothing is left to see."""
_OUTPUT_LINES = 12
_CHATTER = re.compile(
    r"[IW]\d{4} \d\d:|\d{4}-\d\d-\d\d [\d:.]+: [IW] |WARNING: All log messages before|To enable the following instr"
    r"|.*failed call to cuInit|=== Source Location Trace|external/\S+:\d+$"
)
_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x08+")


@dataclass(frozen=True)
class Request:
    """What to run. `runtime_checker.state.Plan` describes the fields that it shares."""

    python: str
    script: Path | None = None
    args: Sequence[str] = ()
    code: Mapping[Path, str] = field(default_factory=dict)
    """Code to run in place of what these files hold."""
    probes: Sequence[Path] = ()
    rounds: int = 0
    steps: int = DEFAULT_STEPS
    timeout: float = DEFAULT_TIMEOUT
    comparable: bool = False
    distributes: bool = True
    detects_tpu: bool = True
    kernel_guard: bool = True


class Pilot:
    """Follows a run and steers it. This one lets the script run to its capped end."""

    def hear(self, message: Mapping[str, Any], run: Run) -> None:
        """Called for each message, after the run has recorded it."""

    def tick(self, seconds: float) -> None:
        """Called several times a second."""

    def has_seen_enough(self, run: Run) -> bool:
        return False

    def wants_more_of(self, loop: Site, run: Run) -> bool:
        """Whether a loop that has had its steps should go on."""
        return False

    def warn_unguarded(self, reason: str) -> None:
        """Called before the script starts, if the kernel will not guard its writes."""


class Relay(Pilot):
    """A pilot that keeps another, which shows progress, informed."""

    def __init__(self, progress: Pilot) -> None:
        self._progress = progress

    def hear(self, message: Mapping[str, Any], run: Run) -> None:
        self._progress.hear(message, run)

    def tick(self, seconds: float) -> None:
        self._progress.tick(seconds)

    def warn_unguarded(self, reason: str) -> None:
        self._progress.warn_unguarded(reason)


def smoke_run(request: Request, pilot: Pilot) -> Run:
    """A crash, a time-out and Ctrl-C are endings of the run. Only a run that cannot start raises."""
    run = Run(request.steps)
    with _scratch_folder() as scratch, _terminate_as_interrupt():
        log = scratch / "output.log"
        process = CheckerProcess(request.python, _write_plan(request, scratch), log, _environment(request, scratch))
        flight = _Flight(request, run, pilot, process)
        try:
            flight.follow()
        except KeyboardInterrupt:
            run.ending = "interrupted"
        finally:
            process.kill()
        run.output = _last_lines(log)
    if not flight.started and run.ending == "crashed":
        said = "".join(f"\n  {line}" for line in run.output)
        raise TflintPerfError(f"{request.python} could not start the smoke run{said or ': is it Python?'}")
    return run


class _Flight:
    def __init__(self, request: Request, run: Run, pilot: Pilot, process: CheckerProcess) -> None:
        self._request, self._run, self._pilot, self._process = request, run, pilot, process
        self._began = time.monotonic()
        self._content_since: float | None = None
        self.started = False

    def follow(self) -> None:
        run, next_tick = self._run, 0.0
        while run.ending == "running":
            message = self._process.receive(_TICK)
            run.seconds = time.monotonic() - self._began
            if message is not None:
                self._handle(message)
            if run.ending == "running" and run.seconds >= next_tick:
                next_tick = run.seconds + _TICK
                self._pilot.tick(run.seconds)
                self._check_the_time()

    def _check_the_time(self) -> None:
        run = self._run
        if not self._pilot.has_seen_enough(run):
            self._content_since = None
        elif self._content_since is None:
            self._content_since = run.seconds
        elif run.seconds - self._content_since > _LINGER:
            run.ending = "stopped"
        if run.ending == "running" and run.seconds > self._request.timeout:
            run.ending = "timed-out"
            self._process.say("where")
            deadline = time.monotonic() + 1
            while time.monotonic() < deadline and (message := self._process.receive(1)):
                if message["kind"] == "where":
                    run.stuck_at = stack_of(message)
                    break

    def _handle(self, message: Mapping[str, Any]) -> None:
        run = self._run
        match message["kind"]:
            case "ask":
                self._answer(message)
            case "end":
                self._end(message)
            case "exited" if message["status"] == 0 and self.started:
                run.ending = "finished"
            case "exited":
                run.ending, run.crash = "crashed", _death(message["status"])
            case _:
                run.record(message)
                self._pilot.hear(message, run)

    def _answer(self, question: Mapping[str, Any]) -> None:
        run, answer = self._run, False
        if "unguarded" in question:
            self.started, run.unguarded = True, question["unguarded"]
            if run.unguarded:
                self._pilot.warn_unguarded(run.unguarded)
        elif self._pilot.has_seen_enough(run):
            run.ending = "stopped"
        elif question.get("endless"):
            run.ending = "endless"
        elif "loop" in question:
            path, line, last_line = question["loop"]
            answer = self._pilot.wants_more_of(Site(Path(path), line, last_line), run)
        if run.ending == "running":
            self._process.say("yes" if answer else "no")

    def _end(self, message: Mapping[str, Any]) -> None:
        python = self._request.python
        match message["how"]:
            case "no-tensorflow":
                raise TflintPerfError(f"{python} has no TensorFlow; name the environment that does with --python")
            case "unsupported":
                raise TflintPerfError(f"the TensorFlow in {python} is not supported: {message['message']}")
            case "crashed":
                self._run.ending = "crashed"
                self._run.crash = Crash(message["error"], message["message"], stack_of(message))
            case _:
                self._run.ending = "finished"


def _death(status: int) -> Crash:
    if status > 0:
        return Crash("SystemExit", f"exit status {status}")
    hint = " (often for lack of memory)" if -status == getattr(signal, "SIGKILL", None) else ""
    return Crash("killed by a signal", f"{signal.strsignal(-status) if status else 'none'}{hint}")


def _write_plan(request: Request, scratch: Path) -> Path:
    copies = {}
    for index, (path, code) in enumerate(request.code.items()):
        copy = scratch / "code" / str(index) / f"{path.stem}.py"
        copy.parent.mkdir(parents=True)
        # The text is decoded already, so an encoding cookie in it must not apply.
        copy.write_text(re.sub(r"\A((?:.*\n)?[ \t\f]*#.*?coding)[:=]", r"\1 ", code), encoding="utf-8")
        copies[str(path.resolve())] = str(copy)
    plan = {
        "scratch": str(scratch),
        "script": str(request.script.resolve()) if request.script else "",
        "args": list(request.args),
        "copies": copies,
        "probes": [str(path.resolve()) for path in request.probes],
    }
    shared = ("rounds", "steps", "comparable", "distributes", "detects_tpu", "kernel_guard")
    file = scratch / "plan.json"
    file.write_text(json.dumps({**plan, **{name: getattr(request, name) for name in shared}}), encoding="utf-8")
    return file


def _environment(request: Request, scratch: Path) -> dict[str, str]:
    temporary = scratch / "tmp"
    temporary.mkdir()
    environment = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    environment["MPLBACKEND"] = "agg"  # `plt.show()` would wait for a window to be closed.
    return {**environment, "PYTHONHASHSEED": "0"} if request.comparable else environment


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="tflint-perf-")).resolve()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _last_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
        text = _ESCAPE.sub("", file.read().decode(errors="replace"))
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    kept = (line[:300] for line in lines if line.strip() and not _CHATTER.match(line))
    return [line for line, _ in itertools.groupby(kept)][-_OUTPUT_LINES:]
