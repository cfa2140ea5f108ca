"""Python clocks that the user's code reads, and whether a graph was being traced at the time."""

from __future__ import annotations

import datetime
import time
import types
from typing import Any

from .. import events, instrument, patching, private, state
from ..protocol.observations import ClockRead
from . import functions

KINDS = (ClockRead,)


def _is_clock(function: Any) -> bool:
    if not isinstance(function, types.BuiltinFunctionType) or function.__name__ not in instrument.CLOCK_NAMES:
        return False
    owner = function.__self__
    return owner is time or (isinstance(owner, type) and issubclass(owner, datetime.date))


def install(tf: Any) -> None:
    def on_callee(function: Any) -> None:
        if state.observing and _is_clock(function):
            events.observe(ClockRead(tracing=tf.inside_function(), function=functions.current()))

    def converted_call(call: patching.Call) -> Any:
        on_callee(call.args[0])
        return call.proceed()

    instrument.callee_watchers.append(on_callee)
    patching.replace(*private.locate("autograph_call"), converted_call, aliases=False)
