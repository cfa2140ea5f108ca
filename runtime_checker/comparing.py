"""Makes two runs comparable: the same seeds at the start, and the trained weights at the end."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from . import channel, events, patching, state
from .protocol.messages import Weights

_SEED = 0
_MOST_VALUES = 65536
"""A larger variable is summed into this many buckets, so that every weight counts and the comparison stays quick."""

before_reading: list[Callable[[], None]] = []
_trained: dict[int, Any] = {}


def seed_python() -> None:
    random.seed(_SEED)
    try:
        import numpy
    except ImportError:
        return  # TensorFlow needs it, and its own import will say so.
    numpy.random.seed(_SEED)


def seed_tensorflow(tf: Any) -> None:
    def seed_graph(call: patching.Call) -> patching.Watch:
        yield
        call.receiver.seed = _SEED

    tf.random.set_seed(_SEED)
    patching.watch(tf.Graph, "__init__", seed_graph)


def seed_keras(keras: Any) -> None:
    with events.watching():
        keras.utils.set_random_seed(_SEED)


def keep(variables: Iterable[Any]) -> None:
    """Remembers variables that are being trained, in the order in which training first met them."""
    if state.request.comparable:
        for variable in variables:
            _trained.setdefault(id(variable), variable)


def keep_values(variables: list[Any], values: list[Any]) -> None:
    """For a graph's variables, which cannot be read once their session has closed."""
    _trained.update(zip(map(id, variables), values))


def send_weights() -> None:
    import numpy

    for hook in before_reading:
        hook()
    for index, variable in enumerate(_trained.values()):
        values = numpy.asarray(variable.numpy() if hasattr(variable, "numpy") else variable, "float64").ravel()
        if values.size > _MOST_VALUES:
            values = numpy.pad(values, (0, -values.size % _MOST_VALUES)).reshape(-1, _MOST_VALUES).sum(axis=0)
        path = Path(str(state.request.scratch), f"weights-{index}")
        with open(path, "wb") as file:
            file.write(values.tobytes())
        channel.send(Weights(path))
