"""A new tf.function called with 10 lengths: with no signature, against with one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..probe_parts import dense_model


def _calls(signature: Any) -> Callable[[], object]:
    model = dense_model()

    def call_with_each_length() -> object:
        step = tf.function(lambda rows: model(rows), input_signature=signature)
        return [step(tf.ones((length, 16))) for length in range(1, 11)]  # watched

    return call_with_each_length


def slow() -> Callable[[], object]:
    return _calls(None)


def fast() -> Callable[[], object]:
    return _calls([tf.TensorSpec((None, 16))])
