"""Usual ways to train, each set to run for days. Under the hooks each must work as it does without them."""

import pickle
import threading

import numpy as np
import tensorflow as tf
from absl import app, flags

flags.DEFINE_integer("epochs", 1, "")
keras = tf.keras
rows, targets = np.ones((64, 3), "float32"), np.ones((64, 1), "float32")


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        return rows, targets


def generated():
    while True:
        yield rows, targets


class Regressor(keras.Model):
    def __init__(self):
        super().__init__()
        self.stages = [keras.layers.Dense(2), keras.layers.Dense(1)]

    def call(self, inputs):
        for stage in self.stages:
            inputs = stage(inputs)
        return inputs

    def fit(self, *args, **kwargs):
        return super().fit(*args, verbose=0, **kwargs)


def compiled(model, optimizer="sgd", **options):
    model.compile(optimizer, "mse", **options)
    return model


def functional():
    inputs = keras.Input((3,))
    return keras.Model(inputs, keras.layers.Dense(1)(inputs))


def main(_):
    epochs = flags.FLAGS.epochs
    callbacks = [keras.callbacks.EarlyStopping(restore_best_weights=True), keras.callbacks.ReduceLROnPlateau()]
    history = compiled(Regressor()).fit(Batches(), epochs=epochs, validation_data=Batches(), callbacks=callbacks)
    assert len(callbacks) == 2
    assert len(history.history["val_loss"]) <= 3

    model = compiled(functional(), keras.mixed_precision.LossScaleOptimizer(keras.optimizers.Adam()))
    model.fit(generated(), steps_per_epoch=10**6, epochs=epochs, verbose=0)
    model = compiled(functional(), steps_per_execution=2)
    model.fit(rows, targets, 8, epochs, 0, None, 0.25)
    assert len(pickle.loads(pickle.dumps(model)).predict(np.ones((1000, 3)), verbose=0)) == 1000

    recurrent = keras.layers.Bidirectional(keras.layers.LSTM(2))
    model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(5, 2), recurrent])
    assert keras.models.clone_model(model).layers[0].get_config()["input_dim"] == 5

    weight = tf.Variable(1.0)

    @tf.function
    def by_hand():
        with tf.GradientTape() as tape:
            loss = weight * weight if weight > 0 else -weight
        weight.assign_sub(0.01 * tape.gradient(loss, weight))

    def train():
        for _ in range(epochs):
            with tf.device("/GPU:1"):
                by_hand()

    worker = threading.Thread(target=train)
    worker.start()
    worker.join()
    assert weight < 1

    if hasattr(tf, "estimator"):
        train_as_in_tensorflow_1(epochs)
    print("every idiom worked")


def train_as_in_tensorflow_1(steps):
    def examples():
        return tf.data.Dataset.from_tensors(({"x": rows}, targets)).repeat()

    estimator = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x", 3)], model_dir="linear")
    specs = tf.estimator.TrainSpec(examples, max_steps=steps), tf.estimator.EvalSpec(examples, steps=None)
    assert tf.estimator.train_and_evaluate(estimator, *specs)[0]["global_step"] == 5

    tf.compat.v1.disable_eager_execution()
    model = compiled(functional())
    for _ in range(steps):
        model.fit(rows, targets, epochs=steps, validation_data=(rows, targets), verbose=0)
        model.predict(rows)


if __name__ == "__main__":
    app.run(main)
