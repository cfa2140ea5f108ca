"""What code may do, as far as its syntax tells. Rules state their triggers in these terms, and summaries hold them."""

from __future__ import annotations

from typing import NamedTuple

from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Kind


class InLoop(NamedTuple):
    """The event, with a loop around it or around any call on the way to it."""

    event: type[Event]


class Api(NamedTuple):
    """A library name or keyword is spelled out. It narrows an event that is too common to tell programs apart."""

    name: str


Signal = type[Event] | Kind | InLoop | Api
"""An event may be emitted, or an object of a kind may be made."""


class Trigger:
    """One way in which a program can have a rule's mistake. A list of signals stands for any one of them.

    The code that is analysed must reach `cause`. The `needs` may be met anywhere in the same module, in what it calls,
    or in what it runs on import.
    """

    def __init__(self, cause: Signal | list[Signal], *needs: Signal | list[Signal]) -> None:
        self.cause, *self.needs = (tuple(part) if isinstance(part, list) else (part,) for part in (cause, *needs))
