"""TFP001-TFP005 with each verdict, in loops that would run for days.

A comment gives the verdict for a finding on the next line, and words from its evidence. "seen" marks a mistake that
the run must also report where the static check did not.
"""

import itertools
import os
import sys

if "--legacy-keras" in sys.argv:
    os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf

FOREVER = 10**7
layers = tf.keras.layers
rows, targets = np.ones((64, 3), "float32"), np.ones((64, 1), "float32")


def dense_model():
    model = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def update(optimizer, weights, loss_of, convert=lambda gradient: gradient):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(loss_of())
    optimizer.apply_gradients(zip(map(convert, tape.gradient(loss, weights)), weights, strict=True))


model = dense_model()
while True:
    # TFP001 confirmed, seen: one model was fitted 5 times from this line, with 2 steps per call
    model.fit(rows, targets, verbose=0)
for _ in range(2):
    # TFP001 refuted: each of the 2 calls
    dense_model().fit(rows, targets, verbose=0)
untrained = model.get_weights()
for _fold in range(FOREVER):
    model.set_weights(untrained)
    model.fit(rows, targets, verbose=0)
endless = tf.data.Dataset.from_tensors((rows, targets)).repeat()
# TFP001 refuted: ran only once
model.fit(
    endless, epochs=FOREVER, steps_per_epoch=FOREVER, validation_data=endless, validation_steps=FOREVER, verbose=0
)
model.evaluate(endless, steps=FOREVER, verbose=0)

gpus = tf.config.list_physical_devices("GPU")
for gpu in gpus:
    tf.config.experimental.set_memory_growth(gpu, True)
assert len(gpus) == 2
strategy = tf.distribute.MirroredStrategy(["/gpu:0", "/gpu:1", "/gpu:2"])

# TFP002 confirmed, seen: made with no strategy and applied on 2 replicas
outside = tf.keras.optimizers.SGD()
with strategy.scope():
    # TFP002 refuted: made in the scope
    inside = tf.keras.optimizers.SGD()
    weight = tf.Variable(1.0)


@tf.function
def traced():
    # TFP003 refuted: only while a graph was traced
    strategy.run(lambda: update(outside, [weight], lambda: weight**2))


for _ in itertools.count():
    traced()
for _epoch in range(FOREVER):
    for _ in range(FOREVER):
        # TFP003 confirmed, seen: executed eagerly 15 times, on 2 replicas of a MirroredStrategy
        strategy.run(lambda: update(inside, [weight], lambda: weight**2))


def train_tables(strategy, *tables, convert=lambda gradient: gradient):
    with strategy.scope():
        optimizer = tf.keras.optimizers.SGD()
        for table in tables:
            table.build((None,))
    weights = [table.trainable_weights[0] for table in tables]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def step(ids):
        strategy.run(lambda: update(optimizer, weights, lambda: sum(table(ids) for table in tables), convert))

    step(tf.range(100) % 10)


train_tables(
    strategy,
    # TFP004 confirmed, seen: (800 values, against 40 if dense) reached CollectiveAllReduce
    layers.Embedding(10, 4),
    # TFP004 refuted: (800 values, against 20,000 if dense) reached CollectiveAllReduce
    layers.Embedding(5000, 4),
)
# TFP004 refuted: no IndexedSlices reached
train_tables(strategy, layers.Embedding(10, 4), convert=tf.convert_to_tensor)
# TFP004 confirmed, seen: reached NcclAllReduce on 2 replicas, which gathers them on one device
train_tables(tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.NcclAllReduce()), layers.Embedding(5000, 4))
with strategy.scope():
    matrix, descent = tf.Variable(tf.ones((2, 4))), tf.keras.optimizers.SGD()


def look_up():
    # TFP004 confirmed, seen: (80 values, against 8 if dense)
    return tf.nn.embedding_lookup(matrix, tf.range(10) % 2)


tf.function(lambda: strategy.run(lambda: update(descent, [matrix], look_up)))()

# Only the stand-in is a MirroredStrategy: this keeps the script from ever building a real resolver.
assert issubclass(tf.distribute.TPUStrategy, tf.distribute.MirroredStrategy)
resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
tf.config.experimental_connect_to_cluster(resolver)
tf.tpu.experimental.initialize_tpu_system(resolver)
tpu = tf.distribute.TPUStrategy(resolver)
# TFP004 not-reached: only under the TPU stand-in
train_tables(tpu, layers.Embedding(10, 4))
counter = tf.Variable(1, dtype=tf.int64)


def on_core():
    results = [
        counter + 1,
        # TFP005 confirmed: WriteSummary sits unconditionally
        tf.summary.write("always", 1.0, step=counter),
    ]
    with tf.summary.record_if(lambda: counter % 100 == 0):
        # TFP005 refuted: inside a conditional branch
        tf.summary.write("sometimes", 1.0, step=counter)
    # TFP005 confirmed: outside_compilation sits unconditionally
    return tf.compat.v1.tpu.outside_compilation(lambda: results[0])


with tf.summary.create_file_writer("logs").as_default():
    tf.function(lambda: tpu.run(on_core))()

if "--more" in sys.argv:
    # TFP001 not-reached: never ran (the script ended)
    model.fit(rows, targets)
    # TFP002 not-reached: no optimizer made here
    tf.keras.optimizers.SGD()
    # TFP003 not-reached: never called
    strategy.run(on_core)
    # TFP004 not-reached: no gradient was taken
    layers.Embedding(10, 4)
    # TFP005 not-reached: no TPU step
    tf.print("step")
