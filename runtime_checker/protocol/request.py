"""What a run is asked to do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .records import Record

DEFAULT_STEPS = 5
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class RunRequest(Record):
    python: str = ""
    script: Path | None = None
    args: Sequence[str] = ()
    code: Mapping[Path, str] = field(default_factory=dict)
    """Code to run in place of what these files hold: a notebook's joined cells, or a fixed form."""
    probes: Sequence[Path] = ()
    """If given, these `probe.py` files are run in place of a script."""
    rounds: int = 0
    steps: int = DEFAULT_STEPS
    timeout: float = DEFAULT_TIMEOUT
    shorten: bool = True
    """Whether loops, `fit` and `evaluate` are cut. Without it, only the listener or the time limit ends the run."""
    comparable: bool = False
    """Seed the run, and report what it computes and how long its cycles take."""
    profile_seconds: float = 0.0
    """If given, the run is profiled, and each phase is cut after this much steady state."""
    distributes: bool = True
    """The program uses a strategy, so a lone GPU is worth splitting."""
    detects_tpu: bool = True
    """Whether a script that merely looks for a TPU finds the stand-in."""
    kernel_guard: bool = True
    scratch: Path | None = None
    """The run's own folder, which the session fills in. There is none inside the user's own process."""
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """Where in `scratch` the session has written each entry of `code`."""
