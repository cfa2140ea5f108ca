"""What lets two runs be held against each other: where the first was cut, what each computed, and how long it took.

A training step is one batch of `fit` or `train_on_batch`, or one iteration of an innermost loop that trained. No fix
changes their number, so they are the clock by which two versions of a script are lined up.
"""

from __future__ import annotations

from dataclasses import dataclass

from .messages import Message
from .records import Lines, Record


@dataclass(frozen=True)
class Stop(Record):
    """Where the leading run ended a repetition that was cut or that held a cut."""

    name: str
    """A loop's header, or "epochs", "batches" or "timing"."""
    depth: int
    began: int
    """The training step at its start."""
    turn: int
    """How many of that name had begun on the same step."""
    step: int
    iterations: int
    was_cut: bool


@dataclass(frozen=True)
class Weights(Record):
    step: int
    sizes: tuple[int, ...]
    sketches: tuple[tuple[float, ...], ...]
    """Each variable's values, summed into a few buckets. That keeps the size of any difference between two."""


@dataclass(frozen=True)
class Reading(Record):
    """Numbers that the script got or printed."""

    kind: str
    step: int
    numbers: tuple[float, ...]
    slack: tuple[float, ...] = ()
    """For printed numbers, the unit of each one's last digit."""
    site: Lines | None = None


@dataclass(frozen=True)
class Phase(Record):
    """An outermost loop or `fit`, with what its steady state would take at its full length."""

    name: str
    site: Lines
    ran_a_model: bool
    wall: tuple[float, ...]
    """Seconds, estimated from each of a few equal parts of the iterations that were timed."""
    cpu: tuple[float, ...]
    iterations: int
    planned: int | None
    was_cut: bool


@dataclass
class Results(Message):
    steps: int
    updates: int
    """As the optimizers counted them."""
    weights: tuple[Weights, ...]
    """The last are those at the end."""
    readings: tuple[Reading, ...]
    optimizers: tuple[str, ...]
    """The settings of each, at its first use."""
    phases: tuple[Phase, ...]
    stops: tuple[Stop, ...]
    training_loops: tuple[Lines, ...]
