"""The first batch of 400 shuffled images of 224 pixels square: shuffled after decoding, against before."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def _shuffled(dataset: Any) -> Any:
    return dataset.shuffle(400)  # watched


def _first_batch(arrange: Callable[[Any, Any], Any]) -> Callable[[], object]:
    image = tf.io.encode_jpeg(tf.zeros((64, 64, 3), tf.uint8))
    files = tf.data.Dataset.from_tensors(image).repeat(400)
    batches = arrange(files, lambda data: tf.image.resize(tf.io.decode_jpeg(data, 3), (224, 224))).batch(8)
    return lambda: next(iter(batches))


def slow() -> Callable[[], object]:
    return _first_batch(lambda files, decode: _shuffled(files.map(decode)))


def fast() -> Callable[[], object]:
    return _first_batch(lambda files, decode: _shuffled(files).map(decode))
