"""How much faster one version of a program is than another, in its steady state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tflint_perf.confirming.protocol import Phase
from tflint_perf.confirming.verify.trials import Trial

_PARTS = 5
_CLEAR_GAIN = 1.05
_CLEAR_GAIN_WITHOUT_SPREAD = 1.25
_CLEARLY_SLOWER = 0.75
_NEVER_AS_FAST = 0.9
_CLOCKS_DISAGREE = 1.3


@dataclass(frozen=True)
class SpeedUp:
    ratio: float
    lowest: float
    highest: float
    """The extremes over five parts of the run, each held against the same part of the other."""
    in_cpu_time: bool
    wall_ratio: float
    """CPU time leaves out the program's own waits, so this may be the truer one even on a busy machine."""

    @property
    def is_gain(self) -> bool:
        return self.lowest > (_CLEAR_GAIN if self.lowest < self.highest else _CLEAR_GAIN_WITHOUT_SPREAD)

    @property
    def is_loss(self) -> bool:
        return self.ratio < _CLEARLY_SLOWER and self.highest < _NEVER_AS_FAST

    @property
    def figures(self) -> str:
        spread = f"{_times(self.lowest)} to {_times(self.highest)}" if self.lowest < self.highest else "one cycle"
        busy = "; in CPU time, since the machine was busy" if self.in_cpu_time else ""
        if max(self.ratio / self.wall_ratio, self.wall_ratio / self.ratio) > _CLOCKS_DISAGREE:
            busy += f"; {_times(self.wall_ratio)} in wall time"
        return f"{_times(self.ratio)} as fast ({spread}{busy})"

    def __str__(self) -> str:
        return self.figures if self.is_gain else f"no clear gain, at {self.figures}"


def _times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}x"


def speed_up(before: Trial, after: Trial) -> SpeedUp | None:
    """Over all phases, each weighed by its full length. None where no loop of the script's own ran the model."""
    if before.results is None or after.results is None:
        return None
    # A loop that runs a model in one version may do the same work unseen in the other.
    names = {phase.name for phase in (*before.results.phases, *after.results.phases) if phase.ran_a_model}
    in_cpu_time = (before.was_crowded or after.was_crowded) and not before.run.gpus
    phases = [[phase for phase in results.phases if phase.name in names] for results in (before.results, after.results)]
    old, new = (_totals(each, in_cpu_time) for each in phases)
    old_wall, new_wall = (_totals(each, False)[0] for each in phases)
    if min(*old, *new, old_wall, new_wall) <= 0:
        return None
    ratios = [one / other for one, other in zip(old, new, strict=True)]
    return SpeedUp(ratios[0], min(ratios), max(ratios), in_cpu_time, old_wall / new_wall)


def _totals(phases: Sequence[Phase], in_cpu_time: bool) -> list[float]:
    """The estimate from the whole run, and then that from each part."""
    times = [phase.cpu if in_cpu_time else phase.wall for phase in phases]
    parts = [sum(each[1 + part * (len(each) - 1) // _PARTS] for each in times) for part in range(_PARTS)]
    return [sum(each[0] for each in times), *parts]
