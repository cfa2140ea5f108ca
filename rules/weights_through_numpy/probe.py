"""10 steps of a small dense model, each blended into a target: through NumPy, against in a tf.function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..probe_parts import compiled_model, dense_model

_ROWS, _TARGETS = np.ones((32, 16), "float32"), np.ones((32, 1), "float32")


def _training(blend: Callable[[Any, Any], object]) -> Callable[[], object]:
    model, target = compiled_model(), dense_model()
    return lambda: [(model.train_on_batch(_ROWS, _TARGETS), blend(model, target)) for _ in range(10)]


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
