"""What a change did to each cost, in seconds for each step."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tflint_perf.confirming.profile.results import NOTABLE
from tflint_perf.confirming.profile.saved import SavedCost, SavedProfile
from tflint_perf.confirming.profile.units import duration, size, times

_LEAST_CHANGE = 0.1
"""Two runs of one program differ by about this much, however steady each is."""
_LIKENESSES: Sequence[Callable[[SavedCost], Hashable]] = (
    lambda cost: (cost.kind, cost.cause, cost.path, cost.function, cost.source),
    lambda cost: (cost.kind, cost.source) if cost.source else (cost.kind, cost.place),
    lambda cost: (cost.kind, cost.place),
    lambda cost: (cost.kind, cost.cause, cost.function) if cost.kind != "compute" else cost.kind,
)
"""From the strictest. An edit moves lines, so their numbers count for less than their text."""


@dataclass(frozen=True)
class Change:
    cost: SavedCost
    """As it is now, unless it is gone."""
    before: float
    after: float

    def __str__(self) -> str:
        if not self.after:
            return f"{duration(self.before)}, now gone"
        return f"{duration(self.before)} to {duration(self.after)}" if self.before else f"new, {duration(self.after)}"


@dataclass(frozen=True)
class Comparison:
    old: SavedProfile
    new: SavedProfile
    changes: Sequence[Change]
    """The largest first."""

    @property
    def speedup(self) -> float:
        return self.old.step_seconds / self.new.step_seconds

    @property
    def is_clear(self) -> bool:
        return abs(math.log(self.speedup)) > math.log1p(max(self.old.noise + self.new.noise, _LEAST_CHANGE))

    @property
    def notable(self) -> list[Change]:
        """Those that mattered before or matter now."""
        before, after = NOTABLE * self.old.step_seconds, NOTABLE * self.new.step_seconds
        return [change for change in self.changes if change.before >= before or change.after >= after]

    def summary(self) -> str:
        steps = f"{duration(self.old.step_seconds)} a step before, and {duration(self.new.step_seconds)} now"
        if not self.is_clear:
            return f"No clear change: {steps}."
        ratio = f"{times(self.speedup)} faster" if self.speedup > 1 else f"{times(1 / self.speedup)} slower"
        return f"{ratio}: {steps}."

    def remarks(self) -> Iterator[str]:
        if self.old.bytes_per_step or self.new.bytes_per_step:
            before, after = (
                size(each.bytes_per_step) if each.bytes_per_step else "none" for each in (self.old, self.new)
            )
            yield f"Memory kept for each step: {before} before, {after} now."
        if differing := [key for key, value in self.old.setting.items() if self.new.setting[key] != value]:
            yield f"The two runs also differ in {' and '.join(map(repr, differing))}, as their JSON shows."

    def to_json(self) -> dict[str, Any]:
        costs = [
            {"kind": each.cost.kind, "place": each.cost.place, "before": each.before, "after": each.after}
            for each in self.changes
        ]
        return {"step_seconds": self.old.step_seconds, "speedup": self.speedup, "clear": self.is_clear, "costs": costs}


def compare(old: SavedProfile, new: SavedProfile) -> Comparison:
    gone, fresh, changes = list(old.costs), list(new.costs), []
    for likeness in _LIKENESSES:
        for cost in list(fresh):
            if earlier := next((each for each in gone if likeness(each) == likeness(cost)), None):
                gone.remove(earlier)
                fresh.remove(cost)
                changes.append(Change(cost, earlier.share * old.step_seconds, cost.share * new.step_seconds))
    changes += [Change(cost, cost.share * old.step_seconds, 0.0) for cost in gone]
    changes += [Change(cost, 0.0, cost.share * new.step_seconds) for cost in fresh]
    return Comparison(old, new, sorted(changes, key=lambda change: -abs(change.after - change.before)))
