"""The shortcut of `routine` for the two hooks that Keras calls with every batch. Other calls go to `hooked`."""

from __future__ import annotations

import threading
import time
from typing import Any

from ..patching import Function
from .keras_call import Running
from .recorder import Recorder


def begin_batch(recorder: Recorder, calls: list[Running], plain: Function, hooked: Function) -> Function:
    clock, get_thread, switch = time.perf_counter, threading.get_ident, recorder.late.append

    def wrapper(callbacks: Any, batch: int, logs: Any = None) -> Any:
        running = calls[-1] if calls and get_thread() == recorder.thread else None
        if (
            running is None
            or running.in_hook
            or not (running.epochs_done or running.batches)
            or clock() >= running.site.routine_until
        ):
            return hooked(callbacks, batch, logs)
        running.in_hook = True
        try:
            return plain(callbacks, batch, logs)
        finally:
            switch((clock(), (running.site, "call"), 0))
            recorder.in_routine, running.in_hook = True, False

    return wrapper


def end_batch(recorder: Recorder, calls: list[Running], plain: Function, hooked: Function) -> Function:
    clock, get_thread, switch = time.perf_counter, threading.get_ident, recorder.late.append

    def wrapper(callbacks: Any, batch: int, logs: Any = None) -> Any:
        running = calls[-1] if calls and get_thread() == recorder.thread else None
        if running is None or running.in_hook or not recorder.in_routine:
            return hooked(callbacks, batch, logs)
        switch((clock(), (running.site, "callbacks"), running.count_to(batch)))
        recorder.in_routine, running.in_hook = False, True
        try:
            return plain(callbacks, batch, logs)
        finally:
            switch((clock(), (running.site, "loop"), 0))
            running.in_hook = False

    return wrapper
