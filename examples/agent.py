import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")

for episode in range(500):
    states = np.random.rand(40, 1, 8).astype("float32")
    values = []
    for state in states:
        values.append(model.predict(state, verbose=0)[0])
    model.fit(states[:, 0], 0.9 * np.array(values) + 0.1, verbose=0)
    print("episode", episode)
