"""Groups pieces into costs: one for each thing that a person would fix."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tflint_perf.confirming.profile.attribution import Piece
from tflint_perf.confirming.profile.results import Kind
from tflint_perf.confirming.protocol import CallSite, Frame, Recording

_FORWARD_CALLS_IN_A_STEP = 6
"""A model that is called more often than this for each gradient is doing something else, such as acting."""
_HEAVY = re.compile(r"MatMul|Conv|Einsum|Cudnn|LSTM|GRU|Pool|BatchNorm|XLA|`")
"""Ops that take as long in a graph, and layers that were in one already."""
_Key = TypeVar("_Key", bound=Hashable)


@dataclass
class Group:
    kind: Kind
    cause: str
    pieces: list[Piece] = field(default_factory=list)
    frames: list[Frame | None] = field(default_factory=list)
    """For each piece, the line that stands for it in this group."""
    knock_on: float = 0.0
    """Seconds of other costs that may go when this one does."""

    @property
    def seconds(self) -> float:
        return sum(piece.seconds for piece in self.pieces)

    @property
    def frame(self) -> Frame | None:
        return ranked((frame, piece.seconds) for frame, piece in zip(self.frames, self.pieces, strict=True))[0][0]

    @property
    def site(self) -> int:
        return ranked((piece.site, piece.seconds) for piece in self.pieces)[0][0]

    @property
    def detail(self) -> str:
        return ranked((piece.detail, piece.seconds) for piece in self.pieces)[0][0]


def ranked(amounts: Iterable[tuple[_Key, float]]) -> list[tuple[_Key, float]]:
    """The total for each key, largest first."""
    totals: dict[_Key, float] = defaultdict(float)
    for key, amount in amounts:
        totals[key] += amount
    return sorted(totals.items(), key=lambda total: -total[1])


def group_pieces(pieces: Sequence[Piece], recording: Recording) -> list[Group]:
    """Largest first."""
    grouper = _Grouper(recording.sites)
    groups: dict[tuple[Kind, str, Hashable], Group] = {}
    for piece in pieces:
        cause, key, frame = grouper.classify(piece)
        group = groups.setdefault((piece.kind, cause, key), Group(piece.kind, cause))
        group.pieces.append(piece)
        group.frames.append(frame)
    for (kind, _, key), group in groups.items():
        if kind == "eager" and (arithmetic := groups.get(("compute", "ops", key))):
            group.knock_on = _spared_by_a_graph(arithmetic, recording)
    _share_out_releases(list(groups.values()))
    return sorted(groups.values(), key=lambda group: -group.seconds)


def _spared_by_a_graph(arithmetic: Group, recording: Recording) -> float:
    """A graph can fuse light ops, and prunes unwanted gradients, which are one of the two that a heavy op has."""

    def light(group: Group) -> float:
        return group.seconds * sum(part for name, part in layers_of(group, recording) if not _HEAVY.search(name))

    calls = (piece for piece in arithmetic.pieces if piece.part == "call")
    wasteful = Group("compute", "ops", [piece for piece in calls if recording.sites[piece.site].discards_gradients])
    return light(arithmetic) + (wasteful.seconds - light(wasteful)) / 2


def _share_out_releases(groups: Sequence[Group]) -> None:
    """Freeing an iterator may wait out a sleep of its autotuning thread, and those sleeps double as it lives on.

    So that wait shrinks with the rest of the loop, though by no more than the loop itself does.
    """
    others = [group for group in groups if group.cause != "release"]
    waiting = sum(group.seconds for group in groups if group.cause == "release")
    working = sum(group.seconds for group in others)
    for group in others:
        group.knock_on += (group.seconds + group.knock_on) * min(waiting / working, 1.0)


def layers_of(group: Group, recording: Recording) -> list[tuple[str, float]]:
    """Each layer's part of a group's arithmetic."""
    spent = dict(ranked(((piece.site, piece.part), piece.seconds) for piece in group.pieces))
    layers = ranked(
        (name, seconds / sum(times.layers.values()) * spent[times.site, times.part])
        for times in recording.op_times
        if (times.site, times.part) in spent
        for name, seconds in times.layers.items()
        if seconds
    )
    total = sum(seconds for _, seconds in layers)
    return [(name, seconds / total) for name, seconds in layers]


def _function(frame: Frame) -> Hashable:
    return frame.path, frame.function


class _Grouper:
    def __init__(self, sites: Sequence[CallSite]) -> None:
        self._sites = sites
        self._model_runners = {_function(frame) for site in sites for frame in site.stack}
        self._steps: dict[Hashable, float] = {}
        """The functions that take gradients or apply them eagerly, and how often."""
        for site in sites:
            if site.api in ("gradient", "update") and site.stack:
                key = _function(site.stack[0])
                self._steps[key] = max(self._steps.get(key, 0), site.projected_calls)

    def classify(self, piece: Piece) -> tuple[str, Hashable, Frame | None]:
        """The cause, what the pieces of one cost have in common, and the line to show."""
        frame = next(iter(piece.stack), None)
        if piece.cause == "ops" or (piece.kind == "compute" and self._sites[piece.site].eager):
            cause, key, frame = self._eager(piece, frame)
            return cause if piece.kind == "eager" else "ops", key, frame
        if piece.kind == "callback" or piece.cause in ("loader", "generator"):
            return piece.cause, piece.detail, frame
        # The lines of a helper are one cost. Those of the loop itself each do something else.
        if piece.kind == "host" and frame and frame.function != "<module>":
            whole = _function(frame) not in self._model_runners
            return piece.cause, _function(frame) if whole else frame, frame
        return piece.cause, (frame, self._sites[piece.site].api if piece.kind == "call-setup" else ""), frame

    def _eager(self, piece: Piece, frame: Frame | None) -> tuple[str, Hashable, Frame | None]:
        """One `tf.function` would take in a step's forward pass, its loss, its gradients and its update."""
        site = self._sites[piece.site]
        in_call = piece.part != "between"
        if in_call and site.api not in ("layer", "gradient", "update"):
            caller = next(iter(site.stack), None)
            return "strategy" if site.api == "strategy" else "forced", caller, caller
        stack = site.stack if in_call else piece.stack
        for each in stack:
            gradients = self._steps.get(_function(each))
            if gradients is not None and site.projected_calls <= _FORWARD_CALLS_IN_A_STEP * max(gradients, 1):
                return "step", _function(each), each
        if site.api == "layer" and site.stack:
            for each in stack:
                if _function(each) == _function(site.stack[0]):
                    return "inference", _function(each), each
        return "ops", frame and _function(frame), frame
