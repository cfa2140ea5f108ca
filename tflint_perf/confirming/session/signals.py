"""Turns every signal that would end this process into Ctrl-C, so that a run is always cleaned up."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_NAMES = "INT TERM HUP QUIT USR1 USR2 ALRM VTALRM PROF XCPU PWR IO STKFLT ABRT TRAP SYS BREAK"
_FATAL = [number for name in _NAMES.split() if (number := getattr(signal, f"SIG{name}", None))]
_FATAL += range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1)


@contextlib.contextmanager
def _handled_by(handler: Callable[..., Any]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, or that has someone else's handler, stays as it is."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [each for each in _FATAL if is_main and signal.getsignal(each) in (signal.SIG_DFL, _interrupt)]
    previous = {each: signal.signal(each, handler) for each in ours}
    try:
        yield
    finally:
        for each, old in previous.items():
            signal.signal(each, old)


_interrupt = signal.default_int_handler


def as_interrupts() -> contextlib.AbstractContextManager[None]:
    return _handled_by(_interrupt)


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """A signal that comes during this block interrupts after it."""
    came: list[object] = []
    with _handled_by(lambda number, frame: came.append(number)):
        yield
    if came:
        raise KeyboardInterrupt
