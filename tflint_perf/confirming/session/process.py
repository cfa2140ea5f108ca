"""The TensorFlow process: started in a group of its own, spoken to in lines, and ended with all that it started."""

from __future__ import annotations

import contextlib
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tflint_perf.confirming.protocol import MESSAGE_MARK, Message, decode
from tflint_perf.core.errors import TflintPerfError


class Exited(NamedTuple):
    """The process is gone."""

    status: int


def find_python(named: str | None) -> str:
    """The interpreter that `--python` names, as a program or an environment's folder."""
    if named is None:
        return sys.executable
    within = [os.path.join(named, "bin", "python"), os.path.join(named, "Scripts", "python.exe")]
    found = next(filter(None, map(shutil.which, within if os.path.isdir(named) else [named])), None)
    if found is None:
        raise TflintPerfError(f"--python: '{named}' is neither a program nor an environment's folder")
    return os.path.abspath(found)  # Not resolved: an environment's python is a link to one without its packages.


class CheckerProcess:
    def __init__(self, python: str, request: Path, log: Path, environment: Mapping[str, str]) -> None:
        spec = find_spec("tflint_perf.runtime_checker")
        assert spec is not None
        assert spec.origin is not None
        with log.open("ab") as output:
            try:
                self._process = subprocess.Popen(
                    [python, "-u", str(Path(spec.origin).with_name("__main__.py")), str(request)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=output,
                    env={**os.environ, **environment},
                    start_new_session=True,
                )
            except OSError as error:
                raise TflintPerfError(f"cannot run {python}: {error.strerror}") from None
        self._messages: queue.Queue[Message] = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                if MESSAGE_MARK in line and line.endswith(b"\n"):
                    message = decode(line.rpartition(MESSAGE_MARK)[2])
                    assert isinstance(message, Message)
                    self._messages.put(message)

    def receive(self, seconds: float) -> Message | Exited | None:
        try:
            return self._messages.get(timeout=seconds)
        except queue.Empty:
            if self._process.poll() is None:
                return None
        self._reader.join(1)
        return Exited(self._process.wait()) if self._messages.empty() else self._messages.get()

    def say(self, word: str) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), f"{word}\n".encode())

    def kill(self) -> None:
        leader = self._process.pid
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True, check=False)
        else:
            with contextlib.suppress(OSError):
                os.killpg(leader, signal.SIGSTOP)  # So that nothing new starts while we look.
            for descendant in _descendants(leader) if self._process.poll() is None else ():
                with contextlib.suppress(OSError):
                    os.kill(descendant, signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.killpg(leader, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()


def _descendants(parent: int) -> list[int]:
    """On Linux, also those that have left the process group."""
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(status.parent.name)] = int(status.read_bytes().rpartition(b")")[2].split()[1])
    found = [parent]
    for process in found:
        found += [child for child, its_parent in parents.items() if its_parent == process]
    return found[1:]
