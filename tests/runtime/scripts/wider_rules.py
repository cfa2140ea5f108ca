"""TFP006-TFP022 in loops that would run for days, with look-alikes. The comments are as in five_rules.py."""

import datetime
import sys
import time
from time import perf_counter as now_in_seconds

import numpy as np
import tensorflow as tf

FOREVER = 10**7
layers = tf.keras.layers
rows, targets = np.ones((8, 3), "float32"), np.ones((8, 1), "float32")
model = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(1)])
optimizer = tf.keras.optimizers.SGD()

prepared = [str(number) for number in range(1000)]
assert len(prepared) == 1000, "a loop that runs no model must not be cut"


def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(rows))
    # TFP008 confirmed, seen: updates of 2 variables were applied eagerly
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights, strict=True))


dataset = tf.data.Dataset.range(100)
for _ in range(FOREVER):
    # TFP017 confirmed, seen: made 5 iterators over one dataset, which gave 5 elements
    next(iter(dataset))
    step()


@tf.function
def timed_step():
    # TFP007 confirmed: while a graph was traced, and not at all in
    began = datetime.datetime.now()
    step()
    # TFP007 confirmed: while a graph was traced
    return str(began), time.time()


@tf.function(autograph=False)
def unconverted():
    # TFP007 confirmed: while a graph was traced
    total = tf.constant(now_in_seconds())
    # TFP021 confirmed: 50 times
    for _ in range(50):
        total = tf.square(total)
    return total


unconverted()
for epoch in range(FOREVER):
    if epoch == 3:
        # TFP006 confirmed: was still on after 11 steps
        tf.profiler.experimental.start("profile")
    for _ in range(FOREVER):
        timed_step()
    if epoch == 3:
        tf.profiler.experimental.stop()

# TFP006 refuted: stopped after 3 steps
tf.summary.trace_on(graph=False, profiler=True, **({} if hasattr(tf, "estimator") else {"profiler_outdir": "trace"}))
for _ in range(3):
    timed_step()
tf.summary.trace_off()

scaled, switched = tf.function(lambda number: tf.constant(number) * 2), tf.function(lambda on: tf.constant(on))
for number in range(FOREVER):
    # TFP012 confirmed, seen: 5 of 5 calls from this line traced the function, for the values 0, 1, 2, 3, 4
    scaled(number)
    # TFP012 refuted: 5 calls from this line caused 2 traces
    switched(number % 2 == 0)

for _ in range(FOREVER):
    # TFP011 confirmed, seen: made 5 tf.function objects
    @tf.function
    def anew():
        return tf.ones(())

    anew()

for _ in range(FOREVER):
    # TFP009 confirmed, seen: compiled 5 times from this line, with equal optimizer settings
    model.compile("sgd", "mse")
    model.train_on_batch(rows, targets)
for power in range(FOREVER):
    # TFP009 confirmed: compiled 5 times
    model.compile(tf.keras.optimizers.SGD(0.1**power), "mse")
    model.test_on_batch(rows, targets)
# TFP010 confirmed, seen: ran 5 times on one model from this line, with 1 row per call
scores = [model.predict(rows[:1], verbose=0) for _ in range(FOREVER)]

# TFP013 confirmed: 5 calls of a tf.function ran its Python body
tf.config.run_functions_eagerly(True)
for _ in range(FOREVER):
    timed_step()
tf.config.run_functions_eagerly(False)

pipeline = (
    dataset.filter(lambda number: number > 0)
    .repeat()
    # TFP016 confirmed, seen: is infinite
    .cache()
    # TFP019 refuted: no stateful op
    .map(lambda number: number * 2)
    # TFP019 confirmed: RandomUniform
    .map(lambda number: tf.random.uniform(()))
    .take(10)
    # TFP016 refuted: is finite
    .cache()
)
# TFP020 refuted: Max
tf.data.Dataset.from_tensor_slices(rows).map(lambda row: row / tf.reduce_max(row)).shuffle(4).batch(4)
# TFP022 confirmed, seen: this GRU was made with recurrent_dropout=0.5, reset_after=False
layers.GRU(2, recurrent_dropout=0.5, reset_after=False)

v1 = tf.compat.v1
with tf.Graph().as_default(), v1.Session() as session:
    position = v1.Variable(1.0)
    for _ in range(6):
        # TFP014 refuted: only before the graph was run
        loss = tf.square(position)
    descend = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
    session.run(v1.global_variables_initializer())
    for _ in range(FOREVER):
        # TFP014 confirmed, seen: on 5 iterations
        session.run([descend, tf.abs(position)])

if "--more" in sys.argv:
    # every not-reached: (the script crashed)
    print("unreached")

strategy = tf.distribute.MirroredStrategy()
# TFP015 confirmed, seen: 2 of its 2 variables belonged to no strategy, and using it on 2 replicas
built_outside = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(1)])
with strategy.scope():
    built_outside.compile("adam", "mse")
built_outside.fit(rows, targets, verbose=0)
