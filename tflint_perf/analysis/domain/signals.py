"""What code may do, as far as its syntax tells. Rules state their triggers in these terms, and summaries hold them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import auto

from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.tags import Tag


@dataclass(frozen=True)
class InLoop:
    """The event, with a loop around it or around any call on the way to it."""

    event: type[Event]


@dataclass(frozen=True)
class Api:
    """A library name or keyword is spelled out. It narrows an event that is too common to tell programs apart."""

    name: str


@dataclass(frozen=True)
class Revealed:
    """A use may show that an object from out of sight is of this kind, as `fit(epochs=...)` shows a model."""

    kind: Kind


class Flag(Tag):
    """What a summary records for the interpreter's sake."""

    WRITES = auto()
    """It may change an object or a variable that outlives the call."""
    WRITES_GLOBAL = auto()
    """One of those is a module-level variable, or is visibly reached through one."""
    READS_GLOBAL = auto()
    """It reaches a module-level variable, whose methods may be what writes."""
    DYNAMIC = auto()
    """It looks names up by `getattr`, so its syntax does not show what it calls."""
    REPEATED = auto()
    """A library calls it again and again, so its whole body is in a loop."""


Signal = type[Event] | Kind | InLoop | Api
"""An event may be emitted, or an object of a kind may be made."""


class Trigger:
    """One way in which a program can have a rule's mistake. A list of signals stands for any one of them.

    An entry point must reach `cause`. The `needs` may be met anywhere in the same module, in what it calls, or in what
    it runs on import. One that is `opt_in` counts only where a selection names its rule, even a default rule.
    """

    def __init__(self, cause: Signal | list[Signal], *needs: Signal | list[Signal], opt_in: bool = False) -> None:
        self.opt_in = opt_in
        self.cause, *self.needs = (tuple(part) if isinstance(part, list) else (part,) for part in (cause, *needs))
