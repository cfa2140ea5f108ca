"""What the TensorFlow process says about the run itself. `observations` has what it says about the script."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .records import Lines, Record


class Message(Record):
    """Anything that the TensorFlow process sends."""


class Question(Message):
    """The script waits for a yes or no. No answer comes where the run is to end here."""


@dataclass
class Ready(Question):
    """The guards are set, and the script is about to start."""

    unguarded: str | None
    """Why the kernel does not guard writes, if it does not."""


@dataclass
class ModelRan(Question):
    """The script's own call of a model has returned, so this is a good moment to end the run."""


@dataclass
class LoopSpent(Question):
    """This loop has had its steps. Yes lets it go on."""

    loop: Lines
    is_outer: bool = False
    """A loop or `fit` inside it runs the model."""


@dataclass
class Stage(Message):
    stage: str
    stack: tuple[Lines, ...] = ()


@dataclass
class Library(Message):
    name: str
    version: str


@dataclass
class Devices(Message):
    gpus: tuple[str, ...]
    cpus: int


@dataclass
class Simulated(Message):
    what: str


@dataclass
class Skipped(Message):
    """A notebook's command that was not run."""

    command: str


@dataclass
class HookFailed(Message):
    """Observations of this class cannot be trusted to be complete."""

    observation: str
    reason: str


@dataclass
class Position(Message):
    """Where the main thread is, in answer to "where"."""

    stack: tuple[Lines, ...]


@dataclass(frozen=True)
class Crash(Record):
    error: str
    message: str
    stack: tuple[Lines, ...] = ()

    @property
    def headline(self) -> str:
        first = next((line.strip() for line in self.message.splitlines() if line.strip()), "")
        return f"{self.error}: {first}" if first else self.error

    @property
    def brief(self) -> str:
        """The headline up to where TensorFlow starts to print objects."""
        return re.split(r"(?:, not| for)?:? \(?<", self.headline)[0]


@dataclass
class Ended(Message):
    crash: Crash | None = None
    early: bool = False
    """The checker ended the run in a loop that it could not cut."""


@dataclass
class CannotRun(Message):
    reason: str
    """Completes a sentence that starts with the interpreter's path."""


@dataclass
class ProbeSide(Message):
    """What follows belongs to this side of a probe."""

    probe: Path
    side: str


@dataclass
class ProbeCrashed(Message):
    crash: Crash


@dataclass
class ProbeTimed(Message):
    probe: Path
    what: str
    obstacle: str | None
    slow: tuple[float, ...]
    fast: tuple[float, ...]
