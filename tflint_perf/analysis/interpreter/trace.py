"""What one run of the interpreter records, for the rules and for the engine."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from tflint_perf.analysis.domain.context import Call, Site
from tflint_perf.analysis.domain.events import EagerModelCall, Event
from tflint_perf.analysis.domain.objects import DefinitionKey, Kind
from tflint_perf.analysis.domain.values import Value
from tflint_perf.source.document import UnreadableSource


class Skip(NamedTuple):
    """A call that was not followed, on the evidence of its summary."""

    definition: DefinitionKey
    summary: int
    call: Call
    may_write: bool


class Trace:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.operations: list[str] = []
        """The library calls and tensor operators so far, from which a stretch of code's share is cut."""
        self.kinds: set[Kind] = set()
        """Of the objects that were made."""
        self.eager_model_calls: dict[Value, EagerModelCall] = {}
        """The latest of each model."""
        self.skipped: list[Skip] = []
        self.revealed: list[Value] = []
        """The unknowns that were taken for TensorFlow objects, by the way in which they were used."""
        self.called: set[DefinitionKey] = set()
        """The functions that were really called, by their qualified names. Entry points are not among them."""
        self.unreadable: dict[Path, UnreadableSource] = {}
        self.bounds_hit: dict[str, Site] = {}
