"""Observations: each says what happened, on which line, and in which iteration of which loops."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import weakref
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from . import channel, sites, state
from .protocol.messages import HookFailed, Simulated
from .protocol.observations import Observation

_MOST_PER_LINE = 300
"""Far more than any verdict needs. It bounds what a loop that cannot be cut sends."""

_sent: collections.Counter[object] = collections.Counter()
_noted: set[object] = set()
_Value = TypeVar("_Value")


Kind = type[Observation]
state.on_reset(_sent.clear, _noted.clear)


def observe(observation: Observation, place: sites.Place | None = None) -> bool:
    """Returns whether more of its kind are wanted from its line."""
    observation.stack, observation.direct = place or sites.here()
    # Calls that trace are counted apart, since a late one must not be lost among the rest.
    key = (type(observation), getattr(observation, "traced", None), *observation.stack[:1])
    _sent[key] += 1
    if _sent[key] <= _MOST_PER_LINE:
        observation.iterations = state.iterations()
        channel.send(observation)
    return _sent[key] < _MOST_PER_LINE


def start_afresh() -> None:
    _sent.clear()


def simulated(what: str) -> None:
    if what not in _noted:
        _noted.add(what)
        channel.send(Simulated(what))


def hook_failed(kinds: tuple[Kind, ...], error: Exception) -> None:
    """Says that these kinds of observation cannot be trusted to be complete."""
    for kind in kinds:
        if kind not in _noted:
            _noted.add(kind)
            channel.send(HookFailed(kind.__name__, f"{type(error).__name__}: {error}"))


@contextlib.contextmanager
def watching(*kinds: Kind) -> Iterator[None]:
    """A failure in this block costs these observations, and never the run."""
    try:
        yield
    except Exception as error:
        hook_failed(kinds, error)


class Notes(Generic[_Value]):
    """Values kept beside live objects, which may be unhashable and must not gain attributes that Keras would track."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[Any], _Value]] = {}

    def get(self, thing: object) -> _Value | None:
        found = self._notes.get(id(thing))
        return found[1] if found and found[0]() is thing else None

    def keep(self, thing: object, value: _Value) -> _Value:
        """The first value given for a thing stays."""
        known = self.get(thing)
        if known is None:
            self._notes[id(thing)] = (weakref.ref(thing, functools.partial(self._drop, id(thing))), value)
        return value if known is None else known

    def forget(self, thing: object) -> None:
        self._notes.pop(id(thing), None)

    def _drop(self, key: int, _: object) -> None:
        self._notes.pop(key, None)

    def items(self) -> list[tuple[Any, _Value]]:
        return [(thing, value) for ref, value in list(self._notes.values()) if (thing := ref()) is not None]


_serials: Notes[int] = Notes()
_count = itertools.count(1)


def serial(thing: object) -> int:
    """A number for an object that, unlike its id, no later object gets."""
    return _serials.get(thing) or _serials.keep(thing, next(_count))
