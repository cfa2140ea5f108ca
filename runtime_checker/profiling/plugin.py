"""What `launch` calls at each stage of a run. Unless the run is profiled, none of it does anything."""

from __future__ import annotations

from typing import Any

from ..protocol.request import RunRequest
from .hooks import Hooks
from .op_trace import OpTrace
from .pacing import Pacer

_profiling: list[tuple[Hooks, Pacer]] = []


def start(request: RunRequest) -> None:
    if request.profile_seconds:
        hooks = Hooks(OpTrace(window=min(request.profile_seconds / 6, 0.5), overhead=0.2))
        pacer = Pacer(hooks, request.profile_seconds)
        _profiling.append((hooks, pacer))
        pacer.start()


def install_tensorflow(tf: Any) -> None:
    for hooks, _ in _profiling:
        hooks.install_tensorflow(tf)


def install_keras(keras: Any) -> None:
    for hooks, _ in _profiling:
        hooks.install_keras(keras)


def finish() -> None:
    for _, pacer in _profiling:
        pacer.finish()
