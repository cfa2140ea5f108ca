"""What was asked for, and what the script is in the middle of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .protocol.observations import Iteration
from .protocol.request import RunRequest


class Activity:
    """Calls in progress. Not per thread, because replicas run in threads of their own while their caller waits."""

    def __init__(self) -> None:
        self._calls: list[Any] = []

    def __len__(self) -> int:
        return len(self._calls)

    @property
    def outermost(self) -> Any:
        return next(iter(self._calls), None)

    @property
    def all(self) -> list[Any]:
        return list(self._calls)

    @contextlib.contextmanager
    def during(self, call: object) -> Iterator[None]:
        self._calls.append(call)
        try:
            yield
        finally:
            self._calls[:] = [other for other in self._calls if other is not call]


request = RunRequest()
observing = True
"""False while a probe is timed, and in forked children."""
library_call = Activity()
"""Keras and Estimator methods that run steps themselves."""
strategy_run = Activity()
function_call = Activity()
iterations: Callable[[], tuple[Iteration, ...]] = tuple
"""Those of the user's running loops. `loops` provides it."""
_resets: list[Callable[[], object]] = []


def on_reset(*forgetters: Callable[[], object]) -> None:
    """Registers what clears a module's memory of a run, so that one process can be observed again."""
    _resets.extend(forgetters)


def reset() -> None:
    global request
    request = RunRequest()
    for forget in _resets:
        forget()
