"""What a rule is given: the events of one program, in order."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from tflint_perf.analysis.domain.context import Loop, Site
from tflint_perf.analysis.domain.events import ApplyGradients, Created, EagerModeSet, Event, ModelUse, WeightsLoaded
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.core.target import Target

_STEPS_OF_A_TRAINING = 1000
_E = TypeVar("_E", bound=Event)


class Files(Protocol):
    """What a rule may ask about the project. The cache knows that a result depends on each answer."""

    entry_module: Path

    def target(self, path: Path) -> Target: ...

    def code_of(self, path: Path) -> str | None: ...

    def resolve(self, importer: Path, name: str, level: int) -> Path | None: ...


class Program:
    def __init__(self, events: Sequence[Event], files: Files) -> None:
        self.events = events
        self.entry_module = files.entry_module
        self.code_of = files.code_of
        """A project file's code. None if it cannot be read, or is a folder."""
        self.resolve_module = files.resolve
        self._target_of = files.target
        self._rebinding_loops: dict[tuple[type, Site], set[Loop]] = {}
        self._by_place: dict[type, dict[Site, list[Event]]] = {}
        self._by_type: dict[type, list[Event]] = {}

    def of(self, kind: type[_E]) -> list[_E]:
        if kind not in self._by_type:
            self._by_type[kind] = [event for event in self.events if isinstance(event, kind)]
        return self._by_type[kind]  # type: ignore[return-value]

    def at_same_place(self, event: _E) -> list[_E]:
        """The events of this type from the same call in the source, `event` among them."""
        kind = type(event)
        if kind not in self._by_place:
            places = self._by_place[kind] = defaultdict(list)
            for other in self.of(kind):
                places[other.site].append(other)
        return self._by_place[kind][event.site]  # type: ignore[return-value]

    def invariant_loops(self, use: ModelUse) -> list[Loop]:
        """The loops, outermost first, that come back to `use` with the same model each time."""
        place = (type(use), use.site)
        if place not in self._rebinding_loops:
            self._rebinding_loops[place] = {
                loop
                for other in self.at_same_place(use)
                for loop in other.context.loops
                if not loop.is_invariant(other.model, other.context)
            }
        return [loop for loop in use.context.repeating_loops() if loop not in self._rebinding_loops[place]]

    def loads_before(self, use: ModelUse) -> list[WeightsLoaded]:
        loads = (load for load in self.of(WeightsLoaded) if load.model is use.model)
        return [load for load in loads if self.position(load) < self.position(use)]

    def training_loops(self, use: ModelUse) -> list[Loop]:
        """`invariant_loops`, less those that load other weights into the model before `use`."""
        resets = {loop for load in self.loads_before(use) for loop in load.context.loops}
        return [loop for loop in self.invariant_loops(use) if loop not in resets]

    def is_traced_on_another_branch(self, event: Event) -> bool:
        """Whether a switch, such as a debug flag, decides if the code at `event` is traced."""
        others = self.at_same_place(event)
        return any(other.context.tracer and not other.context.compatible(event.context) for other in others)

    @cached_property
    def loops_of_whole_trainings(self) -> set[Loop]:
        """Those that, on every iteration, run another loop that counts a long way through training steps."""
        found: set[Loop] = set()
        for update in self.of(ApplyGradients):
            loops = update.context.loops
            for outer, inner in itertools.pairwise(loops):
                counts = inner.source is not None and inner.source.op is Op.RANGE
                is_long = counts and (inner.trip_count or 0) >= _STEPS_OF_A_TRAINING
                if is_long and not any(outer in test.varies_with for test in outer.tests_before(inner.context)):
                    found.add(outer)
        return found

    def created(self, kind: Kind) -> list[Instance]:
        return [event.instance for event in self.of(Created) if event.instance.kind is kind]

    @cached_property
    def _positions(self) -> dict[Event, int]:
        return {event: position for position, event in enumerate(self.events)}

    def position(self, event: Event) -> int:
        return self._positions[event]

    def target(self, site: Site) -> Target:
        """The TensorFlow releases that the code at `site` may run on."""
        return self._target_of(site.tree.path)

    @property
    def turns_eager_off(self) -> bool:
        settings = [event.eager for event in self.of(EagerModeSet)]
        return bool(settings) and not any(settings)

    def in_graph_mode(self, site: Site) -> bool:
        """Whether the program is known to build a TensorFlow 1 graph rather than run eagerly."""
        return self.turns_eager_off or (not self.of(EagerModeSet) and self.target(site).before((2, 0)))
