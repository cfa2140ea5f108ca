"""5 single rows through a small model's first layer: a new `Model` for each row, against one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..probe_parts import dense_model

_ROWS = np.ones((5, 1, 16), "float32")


def _features(model: Any) -> Any:
    return tf.keras.Model(model.inputs[0], model.layers[0].output)  # watched


def slow() -> Callable[[], object]:
    model = dense_model()
    return lambda: [_features(model).predict_on_batch(row) for row in _ROWS]


def fast() -> Callable[[], object]:
    features = _features(dense_model())
    return lambda: [features.predict_on_batch(row) for row in _ROWS]
