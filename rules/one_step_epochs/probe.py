"""20 steps of a small dense model on one batch: as 20 epochs, against as one."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from ..probe_parts import compiled_model


def _fitting(epochs: int) -> Callable[[], object]:
    model = compiled_model()
    batches = tf.data.Dataset.from_tensors((tf.ones((32, 16)), tf.ones((32, 1)))).repeat(20 // epochs)
    return lambda: model.fit(batches, epochs=epochs, shuffle=False, verbose=0)  # watched


def slow() -> Callable[[], object]:
    return _fitting(20)


def fast() -> Callable[[], object]:
    return _fitting(1)
