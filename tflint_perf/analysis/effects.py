"""Effect summaries: what a definition, with all that it calls, may do. A summary is a bit mask of signals.

It has three pairs of bands. In each pair, the lower band is for what may happen, and the upper for what may happen
inside a loop.

- *direct*: by the code itself, or by what it calls under a name that can be resolved;
- *made*: by any method of the objects that it makes;
- *named*: by any method that has the name of one that it calls.

Neither of the last two is exact, so a method's effect counts only where both have it.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence

from tflint_perf.analysis.domain import events
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Flag, InLoop, Revealed, Signal, Trigger

EVENTS = [kind for kind in vars(events).values() if isinstance(kind, type) and issubclass(kind, events.Event)]
_POSITIONS = {signal: at for at, signal in enumerate([*Flag, *EVENTS, *Kind, *map(Revealed, Kind)])}
_MOST_APIS = 64
_WIDTH = len(_POSITIONS) + _MOST_APIS
_PLAIN = (1 << _WIDTH) - 1
_DIRECT = (1 << 2 * _WIDTH) - 1


def union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


def bit(signal: Signal | Flag | Revealed) -> int:
    if isinstance(signal, InLoop):
        return bit(signal.event) << _WIDTH
    return 1 << _POSITIONS[signal]


_FLAGS = union(map(bit, Flag))
_MADE, _NAMED = _DIRECT << 2 * _WIDTH, _DIRECT << 4 * _WIDTH
_LOOPABLE = _PLAIN & ~_FLAGS | (_PLAIN & ~_FLAGS) << 4 * _WIDTH
_LASTING = _PLAIN & ~union(bit(kind) for kind in EVENTS if kind not in (events.TracedCall, events.Lookup))


def looped(mask: int) -> int:
    """The summary of a loop around code with `mask`."""
    return mask | (mask & _LOOPABLE) << _WIDTH


def as_maker(mask: int) -> int:
    """The summary of making an object, one of whose methods has `mask`."""
    return (mask & _DIRECT & ~_FLAGS) << 2 * _WIDTH | mask & _MADE


def as_named(mask: int) -> int:
    """The summary of calling a method of some object, if one of that name has `mask`."""
    return (mask & _DIRECT & ~_FLAGS) << 4 * _WIDTH | mask & (_NAMED | _FLAGS)


def direct(mask: int) -> int:
    return mask & _DIRECT


def made(mask: int) -> int:
    return mask >> 2 * _WIDTH & _DIRECT


def named(mask: int) -> int:
    return mask >> 4 * _WIDTH


def carried(mask: int) -> int:
    """The summary of using a value that code with `mask` computed.

    Its plain events are past. What can still happen is what its functions do, which always count as looped.
    """
    return mask & (~_LOOPABLE | _LASTING) | mask >> _WIDTH & _LOOPABLE


def without_loops(mask: int) -> int:
    """Direct signals, whether or not in a loop, as plain ones."""
    return (mask | mask >> _WIDTH) & _PLAIN


class Encoding:
    """Turns signals into masks, given the library names that rules single out."""

    def __init__(self, signals: Iterable[Signal]) -> None:
        names = sorted({signal.name for signal in signals if isinstance(signal, Api)})
        assert len(names) <= _MOST_APIS
        self.apis = {name: 1 << len(_POSITIONS) + at for at, name in enumerate(names)}

    def mask(self, signals: Iterable[Signal]) -> int:
        return union(self.apis[signal.name] if isinstance(signal, Api) else bit(signal) for signal in signals)

    def needs(self, trigger: Trigger) -> list[int]:
        """One mask for each need. An object whose use shows its kind meets a need of that kind."""
        return [
            self.mask(need) | union(bit(Revealed(signal)) for signal in need if isinstance(signal, Kind))
            for need in trigger.needs
        ]


def signals_of(triggers: Sequence[Trigger]) -> Iterator[Signal]:
    return (signal for trigger in triggers for part in (trigger.cause, *trigger.needs) for signal in part)
