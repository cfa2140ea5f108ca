"""Counts the findings below `min-impact` over a run of flake8 or pylint, and says so once at its end.

Neither host lets a plugin's workers send anything but findings back, so they append to a file that the first process
names in the environment.
"""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tflint_perf.core.findings import Finding
from tflint_perf.reporting.impact import hidden_line

_VARIABLE = "TFLINT_PERF_HIDDEN_TALLY"
_started: list[Path] = []


def start() -> None:
    """Call it before the host starts its workers. In a worker it does nothing."""
    if multiprocessing.current_process().name != "MainProcess":
        return
    _finish()  # An editor makes many runs in one process.
    with contextlib.suppress(OSError):
        _started.append(Path(tempfile.gettempdir(), f"tflint-perf-{os.urandom(12).hex()}"))
        os.environ[_VARIABLE] = str(_started[0])


def add(findings: Sequence[Finding]) -> None:
    if findings and (path := os.environ.get(_VARIABLE)):
        with contextlib.suppress(OSError), open(path, "a", encoding="ascii") as tally:
            tally.write("".join(f"{finding.impact}\n" for finding in findings))


@atexit.register
def _finish() -> None:
    with contextlib.suppress(OSError):
        if _started:
            tally = _started.pop()
            impacts = tally.read_text(encoding="ascii").split()
            tally.unlink()
            if impacts:
                print(f"tflint-perf: note: {hidden_line(impacts)}", file=sys.stderr)
