"""Puts the recorder's hooks around those that observe for verdicts."""

from __future__ import annotations

import os
import weakref
from typing import Any

from .. import loops, state
from .calls import Calls
from .keras_loops import KerasLoops
from .op_trace import OpTrace
from .recorder import Recorder

_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


class Hooks:
    """Install these after `watch`'s, so that they come first in each call."""

    def __init__(self, trace: OpTrace) -> None:
        self.recorder = Recorder(trace)
        self.calls = Calls(self.recorder)
        self.keras_loops = KerasLoops(self.calls)
        self.recorder.on_familiar = _observe
        _recorders.add(self.recorder)

    def install_tensorflow(self, tf: Any) -> None:
        try:
            self.recorder.trace.install(tf)
            self.calls.install(tf)
        except Exception as error:
            self.recorder.fail(error)

    def install_keras(self, keras: Any) -> None:
        try:
            self.keras_loops.install(keras)
        except Exception as error:
            self.recorder.fail(error)


def _observe(familiar: bool) -> None:
    """A verdict needs a few calls. Later ones are only timed, which is far cheaper."""
    state.observing = not familiar or any(hold() for hold in loops.holds)


def _stop_in_child() -> None:
    for recorder in _recorders:
        recorder.deactivate()
        recorder.trace.is_on = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_in_child)
