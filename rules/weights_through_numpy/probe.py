"""10 steps of a 12-layer dense model, each blended into a target: through NumPy, against in a tf.function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

_ROWS = np.ones((32, 16), "float32")


def _training(blend: Callable[[Any, Any], object]) -> Callable[[], object]:
    model = tf.keras.Sequential([tf.keras.Input((16,)), *(tf.keras.layers.Dense(16) for _ in range(12))])
    model.compile("sgd", "mse")
    target = tf.keras.models.clone_model(model)
    return lambda: [(model.train_on_batch(_ROWS, _ROWS), blend(model, target)) for _ in range(10)]


def _through_numpy(model: Any, target: Any) -> None:
    pairs = zip(model.get_weights(), target.get_weights())
    target.set_weights([0.01 * new + 0.99 * old for new, old in pairs])  # watched


def _by_assignment(model: Any, target: Any) -> None:
    for new, old in zip(model.weights, target.weights):
        old.assign(0.01 * new + 0.99 * old)


def slow() -> Callable[[], object]:
    return _training(_through_numpy)


def fast() -> Callable[[], object]:
    return _training(tf.function(_by_assignment))
