"""TFP023 to TFP030 in one run. The lines marked "seen" have nothing in the source that gives them away."""

import gc
import tempfile

import numpy as np
import tensorflow as tf

keras = tf.keras
folder = tempfile.mkdtemp()
rows = np.ones((8, 4), "float32")
net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
net.compile("sgd", "mse")
target = keras.models.clone_model(net)
net.save(folder + "/net.keras")

side, length = (int(text) for text in ("512", "5000"))
images = tf.data.Dataset.range(length).map(lambda _: tf.zeros((side, side, 3)))
images.shuffle(length)  # seen: oversized-buffer
images.cache().shuffle(length)

for row in rows:
    loaded = keras.models.load_model(folder + "/net.keras")  # expect: model-load-in-loop
    loaded.predict_on_batch(row[None])

for row in rows:
    wrapper = keras.Model(net.inputs[0], net.layers[0].output)  # expect: model-rebuilt-in-loop
    wrapper.predict_on_batch(row[None])

for row in rows:
    net(row[None]).numpy()  # expect: eager-inference

total = tf.function(lambda tokens: tf.reduce_sum(tokens))
for tokens in [np.ones(size) for size in range(1, 40)]:
    total(tokens)  # seen: shape-retrace

for _ in range(1000):
    net.train_on_batch(rows, rows)
    target.set_weights(net.get_weights())  # expect: weights-through-numpy
    gc.collect()  # expect: heavy-call-every-step

net.fit(rows, rows, epochs=5000, verbose=0)  # seen: one-step-epochs

saver = keras.callbacks.ModelCheckpoint(folder + "/step.keras", save_freq=1)  # expect: heavy-call-every-step
net.fit(rows, rows, batch_size=1, callbacks=[saver], verbose=0)
