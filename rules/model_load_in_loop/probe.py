"""3 single rows through a small saved model: loaded for each row, against loaded once."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from ..probe_parts import dense_model

_ROWS = np.ones((3, 1, 16), "float32")


def _saved() -> str:
    path = os.path.join(tempfile.mkdtemp(), "model.keras")
    dense_model().save(path)
    return path


def slow() -> Callable[[], object]:
    path = _saved()
    return lambda: [tf.keras.models.load_model(path).predict_on_batch(row) for row in _ROWS]  # watched


def fast() -> Callable[[], object]:
    model = tf.keras.models.load_model(_saved())
    return lambda: [model.predict_on_batch(row) for row in _ROWS]
