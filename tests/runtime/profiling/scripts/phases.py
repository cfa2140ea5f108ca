"""Would run for days: a `fit`, then an agent whose simulator is slow. It also uses the package's own `watch`."""

import time

import numpy as np
import tensorflow as tf

import tflint_perf

x, y = np.ones((2000, 4), "float32"), np.ones((2000, 1), "float32")
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")


class Reporter(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        time.sleep(0.1)  # callback


def simulate(action):
    time.sleep(0.1)  # simulator
    return x[:1]


with tflint_perf.watch():
    history = model.fit(x, y, batch_size=2, epochs=100, verbose=0, callbacks=[Reporter()])
assert len(history.history["loss"]) == 100

state = x[:1]
for _ in range(300):
    for _ in range(1000):
        state = simulate(model.predict_on_batch(state))
model.save("model.keras")
