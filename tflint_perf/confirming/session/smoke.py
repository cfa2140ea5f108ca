"""One smoke run, from its scratch folder to its end."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tflint_perf.confirming.protocol import (
    CannotRun,
    Crash,
    Ended,
    LoopSpent,
    Message,
    Position,
    Question,
    Ready,
    RunRequest,
    encode,
)
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.process import CheckerProcess, Exited
from tflint_perf.confirming.session.run import Run
from tflint_perf.core.errors import TflintPerfError

_TICK = 0.2
_LINGER = 5.0
"""Seconds to wait for the current step to end, once nothing is left to see."""
_OUTPUT_LINES = 12
_CHATTER = re.compile(
    r"[IW]\d{4} \d\d:|\d{4}-\d\d-\d\d [\d:.]+: [IW] |WARNING: All log messages before|To enable the following instr"
    r"|.*failed call to cuInit|=== Source Location Trace|external/\S+:\d+$"
)
_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x08+")


def smoke_run(request: RunRequest, listener: RunListener) -> Run:
    """A crash, a time-out and Ctrl-C are endings of the run. Only a run that cannot start raises."""
    run = Run(request.steps)
    with _scratch_folder() as scratch, _terminate_as_interrupt():
        log = scratch / "output.log"
        process = CheckerProcess(request.python, _write_request(request, scratch), log, _environment(request, scratch))
        conversation = _Conversation(request, run, listener, process)
        try:
            conversation.follow()
        except KeyboardInterrupt:
            run.ending = "interrupted"
        finally:
            process.kill()
        run.output = _last_lines(log)
    if not conversation.started and run.ending == "crashed":
        said = "".join(f"\n  {line}" for line in run.output)
        raise TflintPerfError(f"{request.python} could not start the smoke run{said or ': is it Python?'}")
    return run


class _Conversation:
    def __init__(self, request: RunRequest, run: Run, listener: RunListener, process: CheckerProcess) -> None:
        self._request, self._run, self._listener, self._process = request, run, listener, process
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
                self._listener.tick(run.seconds)
                self._check_the_time()

    def _check_the_time(self) -> None:
        run = self._run
        if not self._listener.has_seen_enough(run):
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
                if isinstance(message, Position):
                    run.stuck_at = message.stack
                    break

    def _handle(self, message: Message | Exited) -> None:
        run = self._run
        match message:
            case Question():
                self._answer(message)
            case CannotRun():
                raise TflintPerfError(f"{self._request.python} {message.reason}")
            case Ended():
                run.crash = message.crash
                run.ending = "crashed" if message.crash else "endless" if message.early else "finished"
            case Exited(status=0) if self.started:
                run.ending = "finished"
            case Exited():
                run.ending, run.crash = "crashed", _death(message.status)
            case _:
                run.record(message)
                self._listener.hear(message, run)

    def _answer(self, question: Question) -> None:
        run, answer = self._run, False
        if isinstance(question, Ready):
            self.started, run.unguarded = True, question.unguarded
            if run.unguarded:
                self._listener.warn_unguarded(run.unguarded)
        elif self._listener.has_seen_enough(run):
            run.ending = "stopped"
        elif isinstance(question, LoopSpent):
            answer = self._listener.wants_more_of(question.loop, run)
        if run.ending == "running":
            self._process.say("yes" if answer else "no")


def _death(status: int) -> Crash:
    if status > 0:
        return Crash("SystemExit", f"exit status {status}")
    hint = " (often for lack of memory)" if -status == getattr(signal, "SIGKILL", None) else ""
    return Crash("killed by a signal", f"{signal.strsignal(-status) if status else 'none'}{hint}")


def _write_request(request: RunRequest, scratch: Path) -> Path:
    copies = {}
    for index, (path, code) in enumerate(request.code.items()):
        copy = scratch / "code" / str(index) / f"{path.stem}.py"
        copy.parent.mkdir(parents=True)
        # The text is decoded already, so an encoding cookie in it must not apply.
        copy.write_text(re.sub(r"\A((?:.*\n)?[ \t\f]*#.*?coding)[:=]", r"\1 ", code), encoding="utf-8")
        copies[path.resolve()] = copy
    script, probes = request.script and request.script.resolve(), [path.resolve() for path in request.probes]
    complete = dataclasses.replace(request, scratch=scratch, script=script, probes=probes, code={}, copies=copies)
    file = scratch / "request.json"
    file.write_text(encode(complete), encoding="utf-8")
    return file


def _environment(request: RunRequest, scratch: Path) -> dict[str, str]:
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
