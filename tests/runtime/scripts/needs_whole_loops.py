"""Code that relies on what its loops leave behind. Every assertion holds without the checker too, given time."""

import numpy as np
import tensorflow as tf

rows = np.ones((640, 3), "float32")
model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])
model.compile("sgd", "mse")
calls = 0


def ask():
    global calls
    calls += 1
    return model.predict_on_batch(rows[:1])[0]


def episode():
    states = []
    while True:
        states.append(ask())
        if len(states) == 30:
            return states


def search():  # noqa: RET503
    for attempt in range(1000):
        if ask() is not None and attempt == 20:
            return attempt


def converge():
    for attempt in range(1000):
        if ask() is not None and attempt == 20:
            return attempt
    raise RuntimeError("it did not converge")


assert (len(episode()), search(), converge()) == (30, 20, 20)

for step in range(10**6):
    ask()
    if step == 12:
        late = step
assert late == 12

table = np.full((16, 3), np.nan)
for row in range(16):
    table[row] = ask()
assert not np.isnan(table).any()

calls, kept = 0, {"answers": []}
for _ in enumerate(tf.data.Dataset.from_tensor_slices(rows)):
    kept["answers"].append(ask())
assert np.shape(kept["answers"]) == np.shape([ask() for _ in rows]) == rows.shape
assert calls == 10, calls

seen = []
note = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: seen.append([ask() for _ in range(9999)]))
history = model.fit(rows, rows, 2, 50, 0, [note], validation_data=(rows, rows))
assert (len(history.history["val_loss"]), history.epoch, len(seen)) == (50, list(range(50)), 3)
assert int(model.optimizer.iterations.numpy()) == 3 * 5


class Stop(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = batch == 4


assert len(model.fit(rows, rows, 2, 50, 0, [Stop()]).epoch) == 1
print("nothing was missed")


def serve():
    while True:
        ask()


serve()
raise AssertionError("unreachable")
