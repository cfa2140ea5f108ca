"""A profile as plain data. docs/profile-format.md describes the same fields as they are saved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from tflint_perf.confirming.confirmation import Judged
from tflint_perf.confirming.session.run import Run
from tflint_perf.core.paths import display_place

Kind = Literal["input", "compute", "tracing", "eager", "call-setup", "callback", "host"]
KINDS: tuple[Kind, ...] = get_args(Kind)

NOTABLE = 0.05
"""The share below which costs and findings are folded away."""
_NOISE_MARGIN = 1.2
"""A cost and the rest of the time may each be a tenth off, and a bound must hold all the same."""


@dataclass(frozen=True)
class Place:
    """A line as its user knows it."""

    path: Path
    cell: int | None
    line: int

    def __str__(self) -> str:
        return display_place(self.path, self.cell, self.line)


@dataclass(frozen=True)
class Cost:
    kind: Kind
    cause: str
    share: float
    saving: float
    """The most of the time that removing it could save. That is more than its share if other costs go too."""
    place: Place | None
    """None where no code of the user's was on the stack."""
    function: str
    source: str
    what: str
    """Completes "The time goes to"."""
    advice: str
    rule: str | None
    """The code of the rule whose page says more."""
    finding: Judged | None
    layers: Sequence[tuple[str, float]]
    """For compute, each layer's part of it."""
    lines: Sequence[tuple[Place, float]]
    """The share of each innermost line."""


@dataclass(frozen=True)
class WeighedFinding:
    judged: Judged
    share: float | None
    why_no_share: str = ""
    saving: float = 0.0


@dataclass(frozen=True)
class Phase:
    """Model calls that take turns, such as an agent's rollouts and updates, or one `fit`."""

    trains: bool
    place: Place | None
    steps: int
    projected_steps: float
    seconds: float
    """At its full length."""
    intervals: Sequence[float]
    """The deciles of the time from one step to the next, if there were enough steps."""


@dataclass(frozen=True)
class MemoryGrowth:
    bytes_per_step: int
    place: Place | None
    reason: str
    seconds_left: float | None
    """Until the machine's memory is used up."""
    outlasts_run: bool
    """The run would end first."""


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps, as they really ran."""

    steps: int
    seconds: Mapping[Kind, float]


@dataclass(frozen=True)
class Profile:
    run: Run
    findings: Sequence[WeighedFinding] = ()
    costs: Sequence[Cost] = ()
    phases: Sequence[Phase] = ()
    steps: int = 0
    projected_steps: float = 0.0
    step_seconds: float = 0.0
    """All the steady state at its full length, divided by the steps."""
    noise: float = 0.0
    """Half the distance between the quartiles of the step times, as a part of their median."""
    measured_seconds: float = 0.0
    setup_seconds: float = 0.0
    slowest_setup: tuple[Place, float] | None = None
    warmup_seconds: float = 0.0
    total_seconds: float | None = None
    """None where a loop of unknown length was cut, or the script did not get to its end."""
    was_cut: bool = False
    memory: MemoryGrowth | None = None
    timeline: Sequence[Stretch] = ()
    caveats: Sequence[str] = ()
    sources: Mapping[tuple[Path, int | None], Sequence[str]] = field(default_factory=dict)
    """The lines of each file or cell that has a cost."""
    program: Sequence[str] = ()
    """The arguments that name the program to another subcommand, if it has a file."""


def speedup_bound(share: float) -> float | None:
    """Amdahl's law, with a margin for noise. None where the rest is too small to have been measured well."""
    return 1 + _NOISE_MARGIN * share / (1 - share) if share < 0.99 else None
