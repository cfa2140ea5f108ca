"""What a run is asked to do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .comparison import Stop
from .records import Record

DEFAULT_STEPS = 5
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class Cell(Record):
    source: str
    """As the user wrote it, magics and all."""
    line: int
    """Where it starts in the notebook's entry of `code`."""


@dataclass(frozen=True)
class RunRequest(Record):
    python: str = ""
    script: Path | None = None
    args: Sequence[str] = ()
    module: str | None = None
    """If given, `script` is this module's file, and is run as `python -m` would run it."""
    path: Sequence[Path] = ()
    """What starts `sys.path`. By default it is the script's folder."""
    fallback_path: Sequence[Path] = ()
    """What ends `sys.path`."""
    cells: Sequence[Cell] = ()
    """If given, and the environment has IPython, that runs these in place of the script's `code`."""
    code: Mapping[Path, str] = field(default_factory=dict)
    """Code to run in place of what these files hold: a notebook's joined cells, or a fixed form."""
    probes: Sequence[Path] = ()
    """If given, these `probe.py` files are run in place of a script."""
    rounds: int = 0
    steps: int = DEFAULT_STEPS
    timeout: float = DEFAULT_TIMEOUT
    shorten: bool = True
    """Whether loops, `fit` and `evaluate` are cut. Without it, only the listener or the time limit ends the run."""
    patience: float = 0.0
    """Seconds for which each outermost loop runs before anything in it is cut."""
    comparable: bool = False
    """Seed the run, and report what it computes and how long its cycles take."""
    stops: Sequence[Stop] | None = None
    """Where an earlier comparable run was cut, for this one to follow. None lets this one lead."""
    last_step: int = 0
    """How many training steps that run made."""
    nudged: bool = False
    """Disturb the weights now and then by a rounding error."""
    profile_seconds: float = 0.0
    """If given, the run is profiled, and each phase is cut after this much steady state."""
    distributes: bool = True
    """The program uses a strategy, so a lone GPU is worth splitting."""
    detects_tpu: bool = True
    """Whether a script that merely looks for a TPU finds the stand-in."""
    simulates_devices: bool = True
    """Without it nothing is split, and no GPU or TPU is made up. A TPU that is asked for by name is still simulated."""
    kernel_guard: bool = True
    writable: Sequence[Path] = ()
    """Files and folders, by their real paths, in which the script's changes are real."""
    scratch: Path | None = None
    """The run's own folder, which the session fills in. There is none inside the user's own process."""
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """Where in `scratch` the session has written each entry of `code`."""
