"""Observes its own process twice. Its argument is the folder that holds `runtime_checker`."""

import collections
import sys

import tensorflow as tf

sys.path.insert(0, sys.argv[1])
from runtime_checker import live

model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])
model.compile("sgd", "mse")
rows = tf.ones((40, 3))


def hooked():
    return tf.keras.Model.fit, tf.gather, tf.GradientTape.gradient, tf.data.Dataset.map


before = hooked()
for _ in range(2):
    heard = []
    with live.observing(heard.append):
        assert all(new is not old for new, old in zip(hooked(), before, strict=True))
        kept = model.fit
        model.fit(rows, rows, batch_size=2, verbose=0)
    kept(rows, rows, verbose=0)
    assert hooked() == before
    kinds = collections.Counter(type(message).__name__ for message in heard)
    assert (kinds["Fit"], kinds["Step"], kinds["Cut"], kinds["HookFailed"]) == (1, 20, 0, 0), kinds
