"""3 single sequences of 20 steps through a small LSTM: called directly, against through a tf.function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def _calls(wrap: Callable[[Any], Any]) -> Callable[[], object]:
    model = wrap(tf.keras.Sequential([tf.keras.Input((20, 8)), tf.keras.layers.LSTM(16)]))
    row = tf.ones((1, 20, 8))
    return lambda: [model(row).numpy() for _ in range(3)]  # watched


def slow() -> Callable[[], object]:
    return _calls(lambda model: model)


def fast() -> Callable[[], object]:
    return _calls(tf.function)
