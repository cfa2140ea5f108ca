"""Adds up segments of time loop by loop, so that a loop that was cut short can be scaled to its full length."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Optional

from .sampler import Position

Tally = dict[Any, float]
"""Amounts that add up and scale together: seconds and counts, under the recorder's keys."""
Cuts = dict[tuple[Optional[Position], str], Optional[int]]
"""By a loop's place and unit: the iterations that it had planned."""

_BLOCK_SECONDS = 0.05
_MOST_BLOCKS = 400


def add(total: Tally, more: Tally, factor: float = 1.0) -> None:
    for key, amount in more.items():
        total[key] = total.get(key, 0.0) + amount * factor


@dataclass
class Block:
    """Consecutive iterations of a loop that did the same things."""

    tally: Tally = field(default_factory=dict)
    iterations: int = 0
    seconds: float = 0.0
    """As measured, whereas the tally holds inner loops at their full length."""
    marks: set[Hashable] = field(default_factory=set)
    """What was done: the call sites that ran, and those that retraced."""
    warming: bool = False
    """Some of its time went to a warm-up, and is not in the tally."""
    slowed: bool = False
    """TensorFlow's profiler was on."""

    def absorb(self, other: Block) -> None:
        add(self.tally, other.tally)
        self.iterations += other.iterations
        self.seconds += other.seconds
        self.marks |= other.marks
        self.warming |= other.warming
        self.slowed |= other.slowed

    def is_like(self, other: Block) -> bool:
        return (self.marks, self.warming, self.slowed) == (other.marks, other.warming, other.slowed)


class Loop:
    """One execution of a loop of the user's or of Keras's."""

    def __init__(self, key: Hashable, place: Position | None, unit: str, planned: int | None) -> None:
        self.key, self.place, self.unit, self.planned = key, place, unit, planned
        self.blocks: list[Block] = []
        self.current = Block()
        self.iterations = 0
        self.steady_iterations = 0
        self.steady_seconds = 0.0
        self.holds_a_cut = False
        self.occurrences: collections.Counter[Hashable] = collections.Counter()

    def end_iteration(self, iterations: int = 1) -> None:
        block, self.current = self.current, Block()
        block.iterations = iterations
        self.iterations += iterations
        self.occurrences.update(block.marks)
        if not block.warming:
            self.steady_iterations += 1
            self.steady_seconds += block.seconds
        last = self.blocks[-1] if len(self.blocks) > 1 else None  # The first iteration fills buffers, so stays apart.
        if last and last.seconds < _BLOCK_SECONDS and last.is_like(block):
            last.absorb(block)
            return
        self.blocks.append(block)
        if len(self.blocks) > _MOST_BLOCKS:
            for kept, merged in zip(self.blocks[1::2], self.blocks[2::2]):
                kept.absorb(merged)
            del self.blocks[2::2]

    def whole(self, *, cut: bool, inner: Block | None = None) -> Block:
        """All that the loop did, and what it would still have done if it was `cut`.

        `inner` is the whole of a loop that is still running inside this one.
        """
        unfinished = _sum([self.current, *filter(None, [inner])])
        blocks = self.blocks
        if cut and unfinished.marks and not self.steady_iterations:
            # All that there is to go by.
            unfinished.iterations = 1
            blocks, unfinished = [*blocks, unfinished], Block()
        total = _sum([*blocks, unfinished])
        warming = sum(block.iterations for block in blocks if block.warming)
        left = self.planned - total.iterations if cut and self.planned else 0
        if left > 0 and blocks:
            typical = _sum(_typical(blocks))
            add(total.tally, typical.tally, (left - bool(unfinished.marks)) / typical.iterations)
        total.warming = unfinished.warming or warming * 5 > total.iterations + max(left, 0)
        total.iterations, total.slowed = 0, False
        return total


def _sum(blocks: Iterable[Block]) -> Block:
    total = Block()
    for block in blocks:
        total.absorb(block)
    return total


def _typical(blocks: list[Block]) -> list[Block]:
    """The iterations that stand for those still to come: whole cycles, after whatever has stopped happening."""
    ends = [0]
    where: dict[Hashable, list[int]] = {}
    for index, block in enumerate(blocks):
        ends.append(ends[-1] + block.iterations)
        for mark in block.marks:
            where.setdefault(mark, []).append(index)
    # A prefetch buffer that filled during the first trace flatters the first steps.
    start = max(len(blocks) // 5, 1)
    cycle: list[int] = []
    for indexes in where.values():
        since = ends[-1] - ends[indexes[-1] + 1]
        longest_wait = max((ends[b] - ends[a] for a, b in zip(indexes, indexes[1:])), default=0)
        if since > 2 * longest_wait + 2:
            start = max(start, indexes[-1] + 1)
        elif 1 < len(indexes) < len(cycle or blocks):
            cycle = indexes
    chosen = [block for block in blocks[start:] if not block.slowed] or blocks[start:]
    if cycle:
        first = next((index for index in cycle[:-1] if index + 1 >= start), cycle[-2])
        chosen = blocks[first + 1 : cycle[-1] + 1]
    return [block for block in chosen if not block.warming] or [b for b in blocks if not b.warming] or blocks


class Ledger:
    """The loops that are running, outermost first, above a root that stands for the program."""

    def __init__(self) -> None:
        self.root = Loop(None, None, "", None)
        self.loops = [self.root]
        self._cuts: Cuts = {}

    @property
    def current(self) -> Block:
        return self.loops[-1].current

    def find(self, key: Hashable) -> Loop | None:
        return next((loop for loop in reversed(self.loops) if loop.key == key), None)

    def begin(self, loop: Loop) -> None:
        self.loops.append(loop)

    def end_inside(self, loop: Loop) -> None:
        while self.loops[-1] is not loop:
            self.end(self.loops[-1], cut=False)

    def end(self, loop: Loop, *, cut: bool) -> None:
        self.end_inside(loop)
        self.loops.pop()
        self.current.absorb(loop.whole(cut=cut))
        if cut:
            self._cuts.setdefault((loop.place, loop.unit), loop.planned)
            for outer in self.loops:
                outer.holds_a_cut = True

    def total(self) -> tuple[Tally, Cuts]:
        """As if every running loop were cut now."""
        inner, cuts = None, dict(self._cuts)
        for loop in reversed(self.loops[1:]):
            inner = loop.whole(cut=True, inner=inner)
            cuts.setdefault((loop.place, loop.unit), loop.planned)
        return self.root.whole(cut=False, inner=inner).tally, cuts
