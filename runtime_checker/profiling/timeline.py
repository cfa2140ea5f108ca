"""The steady state in the order that it happened, in bounded memory however long it lasts."""

from __future__ import annotations

from ..protocol.recording import Interval, Part
from . import memory
from .ledger import Tally, add

_MOST = 240


class Timeline:
    def __init__(self) -> None:
        self._width = 0.05
        self._closed: list[tuple[Tally, Tally, int]] = []
        self._seconds: Tally = {}
        self._calls: Tally = {}
        self._filled = 0.0

    def spend(self, site: int, part: Part, seconds: float) -> None:
        self._seconds[site, part] = self._seconds.get((site, part), 0.0) + seconds
        self._filled += seconds

    def count(self, site: int, calls: int) -> None:
        self._calls[site] = self._calls.get(site, 0) + calls

    def end_call(self) -> None:
        """Intervals end only after a call, so that each holds whole steps."""
        if self._filled < self._width:
            return
        self._closed.append((self._seconds, self._calls, memory.resident_bytes()))
        self._seconds, self._calls, self._filled = {}, {}, 0.0
        if len(self._closed) == _MOST:
            self._width *= 2
            for early, late in zip(self._closed[::2], self._closed[1::2]):
                add(late[0], early[0])
                add(late[1], early[1])
            del self._closed[::2]

    def growth(self) -> int:
        """The bytes gained lately."""
        return self._closed[-1][2] - self._closed[len(self._closed) // 2][2] if self._closed else 0

    def intervals(self) -> list[Interval]:
        return [
            Interval(
                calls=[(site, int(count)) for site, count in calls.items()],
                seconds=[(site, part, spent) for (site, part), spent in seconds.items()],
                resident_bytes=resident,
            )
            for seconds, calls, resident in self._closed
        ]


class Selection:
    """Keeps every nth value, and doubles n whenever it is full."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self._every = 1
        self._offered = 0

    def offer(self, value: float) -> None:
        self._offered += 1
        if self._offered % self._every == 0:
            self.values.append(value)
            if len(self.values) == _MOST:
                del self.values[::2]
                self._every *= 2
