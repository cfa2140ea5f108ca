"""The observers inside the user's own process, which has TensorFlow loaded already and goes on afterwards."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from . import channel, patching, state, watch
from .protocol.messages import Message
from .protocol.request import RunRequest


@contextlib.contextmanager
def observing(sink: Callable[[Message], None], request: RunRequest | None = None) -> Iterator[None]:
    """Sends observations to `sink`, and then takes out every hook that `patching` has put in.

    Nothing is cut, guarded or simulated. The user's loops are not instrumented, so observations name no iterations.
    """
    if channel.sink is not None:
        raise RuntimeError("this process is being observed already")
    import tensorflow as tf

    tf.keras.Model  # noqa: B018  Keras is loaded on first use.
    channel.sink, state.request = sink, request or RunRequest(shorten=False)
    try:
        watch.install_tensorflow(tf)
        for name in ("keras", "tf_keras"):
            if name in sys.modules:
                watch.install_keras(tf, sys.modules[name])
        if "tensorflow_estimator" in sys.modules:
            watch.install_estimator(tf)
        patching.update_aliases()
        yield
    finally:
        patching.undo()
        state.reset()
        channel.sink = None
