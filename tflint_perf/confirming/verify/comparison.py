"""Decides whether two runs computed the same thing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tflint_perf.confirming.protocol import Lines, Reading, Results, Weights
from tflint_perf.confirming.verdicts import count

Kind = Literal["same result", "changes training", "cannot tell", "rejected"]

_ROUNDING = 1e-5
"""Of a variable's norm. A traced step may add in another order than an eager one."""
_SMALLEST_NORM = 0.01
"""For each value, so that a bias near zero is not held to its own size."""
_BEYOND_NOISE = 30
"""A fix is blamed for a difference that is this many times the control run's."""
_FIRST_READINGS = 4
"""These count together. The control is first disturbed after one update, and other models' come before the next."""
_GROWN_ROUNDING = 0.01
"""The most that rounding may have grown to, if the result is still to be called the same."""
_CLOSE = 1e-3
"""For losses, predictions and printed numbers."""


@dataclass(frozen=True)
class Answer:
    kind: Kind
    reason: str
    is_of_each: bool = False
    """It is due to the script, so trying fewer fixes would not change it."""


@dataclass(frozen=True)
class _Gap:
    """How far the weights of two runs are apart after one step, relative to their size."""

    step: int
    each: tuple[float, ...]
    overall: float


@dataclass(frozen=True)
class _Mismatch:
    source: tuple[str, Lines | None]
    description: str


def compare(
    old: Results, new: Results, run_control: Callable[[bool], Results | None], name: Callable[[Lines], str]
) -> Answer:
    """`run_control` runs the old version again and, if told to, disturbs it by rounding errors."""
    gaps, mismatches = _gaps(old, new), list(_mismatches(old, new, name))
    is_close = all(max(gap.each, default=0) <= _ROUNDING for gap in gaps.values())
    if is_close and not mismatches and not _other_counts(old, new):
        return _agreement(old, new, "")
    control = run_control(True)
    if control is None:
        return Answer("cannot tell", "the results differ, and a control run of the original failed", is_of_each=True)
    noise = _gaps(old, control)
    if counts := _other_counts(old, control):
        return Answer("cannot tell", f"two runs of the original differ, with {counts}", is_of_each=True)
    first, worst = next(iter(noise.values()), None), max((gap.overall for gap in noise.values()), default=0)
    if first is not None and first.overall > _ROUNDING:
        return Answer("cannot tell", f"two runs of the original differ, {_by(first)}", is_of_each=True)
    if changed := _beyond_noise(gaps, noise):
        counts = _other_counts(old, new)
        at_end = f", and by {_percent(gaps[-1].overall)} at the end" if changed is not gaps[-1] else ""
        return Answer(
            "changes training", f"it makes {counts}" if counts else f"the weights differ {_by(changed)}{at_end}"
        )
    if worst > _GROWN_ROUNDING or any(gap.overall > _GROWN_ROUNDING for gap in gaps.values()):
        late = max(noise.values(), key=lambda gap: gap.overall)
        reason = f"two runs of the original drift apart, {_by(late)}; the fix differs no more than that explains"
        return Answer("cannot tell", reason + _at_first(gaps), is_of_each=True)
    if counts := _other_counts(old, new):
        return Answer("changes training", f"it makes {counts}")
    if not is_close:  # It is the size of the control's, but that may come from chance and not from rounding.
        plain = run_control(False)
        for gap in _gaps(old, plain or control).values():
            if gap.overall > _ROUNDING:
                return Answer("cannot tell", f"two runs of the original differ, {_by(gap)}", is_of_each=True)
    unsteady = {each.source for each in _mismatches(old, control, name)}
    if blamed := next((each for each in mismatches if each.source not in unsteady), None):
        return Answer("changes training", blamed.description)
    if varying := next((each for each in mismatches if each.source[0] == "prediction" and is_close), None):
        return Answer("cannot tell", f"{varying.description}, but two runs of the original differ too", is_of_each=True)
    return _agreement(old, new, ", apart from what also varies between two runs of the original")


def _agreement(old: Results, new: Results, caveat: str) -> Answer:
    kinds = {reading.kind for reading, _ in _pairs(old, new)}
    has_weights = bool(old.steps and old.weights and old.weights[-1].sizes)
    if old.steps and not has_weights:
        return Answer("cannot tell", "the weights could not be read", is_of_each=True)
    if has_weights and has_nan(old):
        return Answer("cannot tell", "the original's weights become NaN", is_of_each=True)
    compared = {
        "weights": has_weights,
        "update counts": bool(old.updates),
        "losses": not kinds.isdisjoint(("epoch loss", "batch loss")),
        "predictions": "prediction" in kinds,
        "printed numbers": "print" in kinds,
    }
    *most, last = [what for what, was in compared.items() if was] or [""]
    if not last:
        return Answer("cannot tell", "the script trained nothing, and gave no number to compare", is_of_each=True)
    over = f" over {count(old.steps, 'training step')}" if old.steps else ""
    return Answer("same result", f"{', '.join(most)}{' and ' * bool(most)}{last} agree{over}{caveat}")


def has_nan(results: Results) -> bool:
    return any(not math.isfinite(sum(sketch)) for last in results.weights[-1:] for sketch in last.sketches)


def _other_counts(old: Results, new: Results) -> str | None:
    if old.updates != new.updates and old.updates and new.updates:
        return f"{count(new.updates, 'update')} in place of {old.updates:,}"
    if old.steps != new.steps and not (old.updates and old.updates == new.updates):
        return f"{count(new.steps, 'training step')} in place of {old.steps:,}"
    return None


def _gaps(old: Results, new: Results) -> dict[int, _Gap]:
    """By step and in order. The key -1 is for the end of the run."""
    later = (
        {each.step: each for each in new.weights[:-1]} if old.steps == new.steps or old.updates != new.updates else {}
    )
    pairs = {each.step: (each, later.get(each.step)) for each in old.weights[:-1]}
    gaps = {step: _gap(one, other) for step, (one, other) in pairs.items() if other and one.sizes == other.sizes}
    return {**gaps, -1: _gap(old.weights[-1], new.weights[-1])} if old.weights and new.weights else gaps


def _gap(old: Weights, new: Weights) -> _Gap:
    if old.sizes != new.sizes:
        return _Gap(old.step, (math.inf,) * len(old.sizes) or (math.inf,), math.inf)
    distances, norms = [], []
    for size, one, other in zip(old.sizes, old.sketches, new.sketches, strict=True):
        is_finite = math.isfinite(sum(one)), math.isfinite(sum(other))
        distances.append(math.dist(one, other) if all(is_finite) else math.inf if any(is_finite) else 0.0)
        norms.append(max(math.hypot(*one) if is_finite[0] else 0.0, _SMALLEST_NORM * math.sqrt(size or 1)))
    each = tuple(distance / norm for distance, norm in zip(distances, norms, strict=True))
    return _Gap(old.step, each, math.hypot(*distances) / math.hypot(*norms) if norms else 0.0)


def _beyond_noise(gaps: dict[int, _Gap], noise: dict[int, _Gap]) -> _Gap | None:
    """The first difference that rounding does not explain.

    Rounding errors grow in leaps, which may come a little later in the control run, so its next reading counts too.
    """
    keys = list(noise)
    for position, key in enumerate(keys):
        if (gap := gaps.get(key)) is not None:
            near = [noise[each] for each in keys[: max(position + 2, _FIRST_READINGS)]]
            near = [each for each in near if math.isfinite(each.overall) or len(each.each) == len(gap.each)]
            for index, distance in enumerate(gap.each):
                # Variables keep their places as more models start to train.
                allowed = max((max((*each.each[index : index + 1], each.overall)) for each in near), default=0)
                if distance > max(_ROUNDING, _BEYOND_NOISE * allowed):
                    return gap
    return None


def _at_first(gaps: dict[int, _Gap]) -> str:
    """How long the weights agreed before rounding errors grew."""
    close = list(itertools.takewhile(lambda gap: max(gap.each, default=0) <= _ROUNDING, gaps.values()))
    return f", and its weights agree for the first {count(close[-1].step, 'step')}" if close else ""


def _percent(part: float) -> str:
    return f"{part:.0%}" if part >= 0.1 else f"{100 * part:.2g}%"


def _by(gap: _Gap) -> str:
    if math.isinf(gap.overall):
        return "in which of them are trained"
    return f"by {_percent(gap.overall)} after {count(gap.step, 'step')}"


def _of_kind(results: Results, kind: str) -> Sequence[Reading]:
    return [reading for reading in results.readings if reading.kind == kind]


def _pairs(old: Results, new: Results) -> Iterator[tuple[Reading, Reading]]:
    """A fix may get a loss or a prediction by another call, and then it has no counterpart."""
    for kind in ("epoch loss", "batch loss"):
        later = {reading.step: reading for reading in _of_kind(new, kind)}
        yield from ((each, later[each.step]) for each in _of_kind(old, kind) if each.step in later)
    for kind in ("prediction", "print"):
        ones, others = _of_kind(old, kind), _of_kind(new, kind)
        yield from zip(ones, others, strict=True) if len(ones) == len(others) else ()


def _mismatches(old: Results, new: Results, name: Callable[[Lines], str]) -> Iterator[_Mismatch]:
    ones, others = _of_kind(old, "print"), _of_kind(new, "print")
    if len(ones) != len(others):
        description = f"the script prints numbers {count(len(others), 'time')} in place of {len(ones):,}"
        yield _Mismatch(("prints", None), description)
    for one, other in _pairs(old, new):
        slack = one.slack or (0.0,) * len(one.numbers)
        for a, b, unit in zip(one.numbers, other.numbers, slack, strict=False):
            if not (math.isclose(a, b, rel_tol=_CLOSE, abs_tol=max(1.01 * unit, _ROUNDING)) or (a != a and b != b)):
                where = f" at {name(one.site)}" if one.site else f" after {count(one.step, 'step')}"
                what = {"print": "a number printed", "prediction": "the norm of a prediction"}.get(one.kind, "the loss")
                yield _Mismatch((one.kind, one.site), f"{what}{where} is {b:.6g} in place of {a:.6g}")
                break
