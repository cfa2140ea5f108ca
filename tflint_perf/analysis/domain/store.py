"""Variables and attributes, with the undo log that lets each side of a branch start from the same state."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tflint_perf.analysis.domain.values import PathCondition, Value, join


class Namespace:
    """A frame's variables, an object's attributes or a dict's entries. Write to it through `Store.write`."""

    __slots__ = ("born", "values")

    def __init__(self, born: int) -> None:
        self.born = born
        self.values: dict[Hashable, Value] = {}


Slot = tuple[Namespace, Hashable]
Changes = dict[Slot, Value]


class Mark(NamedTuple):
    position: int
    outer_epoch: int


class Store:
    def __init__(self) -> None:
        self._log: list[tuple[Namespace, Hashable, Value | None]] = []
        self.clock = 0
        self.writes = 0
        self._epoch = 0

    def namespace(self) -> Namespace:
        return Namespace(self.clock)

    def write(self, namespace: Namespace, name: Hashable, value: Value) -> None:
        # What was made inside the innermost open branch does not exist on its other side, so needs no undoing.
        if namespace.born < self._epoch:
            self._log.append((namespace, name, namespace.values.get(name)))
        namespace.values[name] = value
        self.writes += 1

    def open(self) -> Mark:
        mark = Mark(len(self._log), self._epoch)
        self.clock += 1
        self._epoch = self.clock
        return mark

    def close(self, mark: Mark) -> None:
        self._epoch = mark.outer_epoch
        if len(self._log) > mark.position:
            self._log[mark.position :] = [entry for entry in self._log[mark.position :] if entry[0].born < self._epoch]

    @contextmanager
    def permanently(self) -> Iterator[None]:
        """Writes in this block are not undone with the branches that are open around it."""
        epoch, self._epoch = self._epoch, 0
        try:
            yield
        finally:
            self._epoch = epoch

    def changes(self, mark: Mark) -> Changes:
        return {(space, name): space.values[name] for space, name, _ in self._log[mark.position :]}

    def overwritten(self, mark: Mark) -> list[Value]:
        """The values that were in place at `mark` and are not now."""
        first = {(space, name): old for space, name, old in reversed(self._log[mark.position :])}
        return [old for (space, name), old in first.items() if old is not None and space.values[name] is not old]

    def undo(self, mark: Mark) -> None:
        while len(self._log) > mark.position:
            space, name, old = self._log.pop()
            if old is None:
                space.values.pop(name, None)
            else:
                space.values[name] = old

    def merge(self, outcomes: Sequence[tuple[PathCondition, Changes]]) -> None:
        """Give each changed slot the value of every outcome, under that outcome's guard."""
        for slot in {slot: None for _, changes in outcomes for slot in changes}:
            space, name = slot
            before = space.values.get(name)
            found = [(value, guard) for guard, changes in outcomes if (value := changes.get(slot, before)) is not None]
            same = all(value is found[0][0] for value, _ in found) and len(found) == len(outcomes)
            self.write(space, name, found[0][0] if same else join(found))
