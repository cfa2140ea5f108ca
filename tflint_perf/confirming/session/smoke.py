"""One smoke run, from its scratch folder to its end."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import signal
import tempfile
import time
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
from tflint_perf.confirming.session import output, signals
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.process import CheckerProcess, Exited
from tflint_perf.confirming.session.run import Run
from tflint_perf.core.errors import TflintPerfError

_TICK = 0.2
_LINGER = 5.0
"""Seconds to wait for the current step to end, once nothing is left to see."""
_LONGEST_TEMPORARY = 68
"""Bytes. multiprocessing adds 32 for a socket, whose whole path may have about 100."""


def smoke_run(request: RunRequest, listener: RunListener) -> Run:
    """A crash, a time-out and Ctrl-C are endings of the run. Only a run that cannot start raises."""
    run = Run(request.steps)
    with signals.as_interrupts():
        cleanup = contextlib.ExitStack()
        try:
            with signals.postponed():  # Nothing may exist that `cleanup` does not know.
                conversation = _start(request, run, listener, cleanup)
            conversation.follow()
        except KeyboardInterrupt:
            run.ending = "interrupted"
        finally:
            try:
                with signals.postponed():
                    cleanup.close()
            except KeyboardInterrupt:
                run.ending = "interrupted"
    if run.ending == "crashed" and not conversation.started:
        said = "".join(f"\n  {line}" for line in run.output)
        raise TflintPerfError(f"{request.python} could not start the smoke run{said or ': is it Python?'}")
    return run


def _start(request: RunRequest, run: Run, listener: RunListener, cleanup: contextlib.ExitStack) -> _Conversation:
    scratch = Path(cleanup.enter_context(_folder())).resolve()
    log = scratch / "output.log"
    environment = _environment(request, _temporary_folder(scratch, cleanup))
    process = CheckerProcess(request.python, _write_request(request, scratch), log, environment)
    cleanup.callback(_read_output, request, run, log)
    cleanup.callback(process.kill)
    return _Conversation(request, run, listener, process)


def _read_output(request: RunRequest, run: Run, log: Path) -> None:
    lines = output.read_lines(log)
    run.output = output.last_lines(lines)
    if run.unguarded is None:
        is_notebook = request.script and request.script.suffix.lower() == ".ipynb"
        folder = request.script.parent if request.script and is_notebook else Path.cwd()
        run.denied = output.denied_paths([*lines, *(run.crash.message.splitlines() if run.crash else ())], folder)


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
            answer = self._listener.wants_more_of(question, run)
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


def _folder(parent: str | None = None) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tflint-perf-", dir=parent, ignore_cleanup_errors=True)


def _temporary_folder(scratch: Path, cleanup: contextlib.ExitStack) -> Path:
    """The script's TMPDIR, under a name short enough for sockets."""
    temporary = scratch / "tmp"
    temporary.mkdir()
    if os.name == "posix" and len(os.fsencode(temporary)) > _LONGEST_TEMPORARY:
        with contextlib.suppress(OSError):
            link = Path(cleanup.enter_context(_folder("/tmp")), "tmp")
            link.symlink_to(temporary)
            return link
    return temporary


def _environment(request: RunRequest, temporary: Path) -> dict[str, str]:
    environment = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    environment["MPLBACKEND"] = "agg"  # `plt.show()` would wait for a window to be closed.
    return {**environment, "PYTHONHASHSEED": "0"} if request.comparable else environment
