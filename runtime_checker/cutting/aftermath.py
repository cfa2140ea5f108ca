"""Leaves the code after a cut loop what it expects: its names bound, and its lists at their full length."""

from __future__ import annotations

import contextlib
import functools
import operator
from types import CodeType, FrameType, GeneratorType
from typing import Any

from .. import events
from .shapes import Shape

_LONGEST = 200_000

datasets: events.Notes[Any] = events.Notes()
"""For each tf.data iterator, its dataset."""


class Aftermath:
    def __init__(self, shape: Shape, frame: FrameType) -> None:
        self._shape, self._frame = shape, frame
        found = (self._value(text) for text in shape.collects)
        self._lists = {id(each): (each, len(each)) for each in found if type(each) is list}

    def _value(self, expression: str) -> Any:
        with contextlib.suppress(Exception):
            return eval(_compiled(expression), self._frame.f_globals, self._frame.f_locals)
        return None

    def is_ready(self) -> bool:
        """Whether the loop has already given later code something of everything."""
        has_names = all(self._value(name) is not None for name in self._shape.needs)
        return has_names and all(each for each, _ in self._lists.values())

    def pad(self, done: int, left: int) -> None:
        for each, before in self._lists.values():
            pad(each, len(each) - before, done, left)


@functools.cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<loop>", "eval")


def pad(items: list[Any], grown: int, done: int, left: int) -> None:
    """Repeats what the last iteration added for each that is `left`, if all that were `done` added as much."""
    if done and grown > 0 and grown % done == 0 and grown // done * left <= _LONGEST:
        items += items[-(grown // done) :] * left


def pad_history(history: Any, done: int, left: int) -> None:
    """Gives a cut `fit`'s `History` an entry for each epoch that was asked for, as plots of it expect."""
    series = getattr(history, "history", {}).values()
    for values in series:
        pad(values, len(values), done, left)
    if any(len(values) > done for values in series) and history.epoch:
        history.epoch += range(history.epoch[-1] + 1, history.epoch[-1] + 1 + left)


def length_of(iterable: Any) -> int | None:
    """How many items are still to come, where that can be told without taking any."""
    with contextlib.suppress(Exception):
        if isinstance(iterable, (enumerate, zip)):
            parts = iterable.__reduce__()[1][: 1 if isinstance(iterable, enumerate) else None]
            return min(filter(None, map(length_of, parts)), default=None)
        if (dataset := datasets.get(iterable)) is not None:
            return length_of(dataset)
        if hasattr(iterable, "cardinality"):
            size = iterable.cardinality
            return max(int(size() if callable(size) else size), 0) or None
        if isinstance(iterable, GeneratorType) and iterable.gi_frame and iterable.gi_code.co_name == "__iter__":
            return length_of(iterable.gi_frame.f_locals["self"])  # A progress bar.
        return operator.length_hint(iterable) or None
    return None
