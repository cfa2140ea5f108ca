"""Memory that grows with each step, and the line that most likely keeps it."""

from __future__ import annotations

import ast
import itertools
import statistics
from collections.abc import Sequence

from tflint_perf.confirming.profile.listing import Listing
from tflint_perf.confirming.profile.phases import Phases
from tflint_perf.confirming.profile.results import Cost, MemoryGrowth, Place
from tflint_perf.confirming.protocol import Growth, Lines, Recording

_PARTS = 5
_FEWEST_STEPS = 20
_LEAST_GROWTH = 2**21
"""Bytes over the whole measurement. Allocators drift by less."""
_ADDERS = {"append", "appendleft", "extend", "add", "insert", "setdefault", "update"}


def find_growth(
    recording: Recording, phases: Phases, costs: Sequence[Cost], listing: Listing, step_seconds: float
) -> MemoryGrowth | None:
    points, steps = [], 0
    for interval in recording.timeline:
        if made := sum(count for site, count in interval.calls if site in phases.pacemakers):
            steps += made
            points.append((steps, interval.resident_bytes))
    if len(points) <= _PARTS:
        return None
    marks = [points[(len(points) - 1) * part // _PARTS] for part in range(_PARTS + 1)]
    slopes = [(after[1] - before[1]) / (after[0] - before[0]) for before, after in itertools.pairwise(marks)]
    slope = statistics.median(slopes)
    # A leak goes on. A buffer that fills, or one jump, leaves some parts flat.
    steady = sum(each > slope / 3 for each in slopes) >= _PARTS - 1 and slopes[-1] > slope / 3
    place, reason = _culprit(recording, costs, listing, slope * steps)
    # Allocators and profilers creep too, so growth that nothing explains has to be larger and last longer.
    if not steady or slope * steps < _LEAST_GROWTH * (1 if reason else 16) or not (reason or steps >= _FEWEST_STEPS):
        return None
    steps_left = None if recording.free_bytes is None else recording.free_bytes / slope
    is_bounded = all(cut.planned for cut in recording.cuts)
    to_come = sum(phase.projected_steps - phase.steps for phase in phases.counted)
    outlasts = steps_left is not None and is_bounded and to_come < steps_left
    return MemoryGrowth(round(slope), place, reason, steps_left and steps_left * step_seconds, outlasts)


def _culprit(recording: Recording, costs: Sequence[Cost], listing: Listing, grown: float) -> tuple[Place | None, str]:
    for container in recording.growing:
        if container.items * container.item_bytes > grown / 5:
            return _adding_line(container, listing), f"`{container.name}` keeps getting longer"
    for cost in costs:
        if cost.kind == "tracing" and cost.share > 0.01:
            return cost.place, "every graph that is traced or compiled is kept"
    if recording.first_epoch_only:
        for stage, frame in itertools.chain(*recording.pipelines):
            if stage == "Cache" and frame:
                return listing.place(frame), "the dataset's cache is filling, which ends with the first epoch"
    for cost in costs:
        if cost.cause == "setup" and cost.share > 0.1:
            return cost.place, "each call makes a dataset and an iterator of its own"
    return None, ""


def _adding_line(container: Growth, listing: Listing) -> Place | None:
    name = container.name.rpartition(".")[2]
    for path in (container.path, *listing.files()):
        for node in listing.nodes(path):
            match node:
                case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in _ADDERS:
                    pass
                case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript(value=target)]):
                    pass
                case _:
                    continue
            if _last_name(target) == name:
                return listing.place(Lines(path, node.lineno, node.lineno))
    return None


def _last_name(node: ast.expr) -> object:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=key)):
            return key
    return None
