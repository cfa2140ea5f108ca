"""Watches one planted cost after another, and saves each report. A `# name` comment marks the line to blame.

Costs are sleeps and counts, which a busy machine does not change. TensorFlow is first imported inside a block.
"""

import contextlib
import ctypes
import functools
import json
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np

import tflint_perf

results = {}
x, y = np.ones((4096, 4), "float32"), np.ones((4096, 1), "float32")


@contextlib.contextmanager
def case(name):
    try:
        with tflint_perf.watch(show=False) as watching:
            yield
    finally:
        results[name] = json.loads(watching.report.to_json())


def compiled():
    model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def hooked():
    functions = (tf.keras.Model.fit, tf.keras.Model.__call__, tf.GradientTape.gradient, tf.data.Dataset.map)
    functions += (type(tf.function(len)).__call__,)
    threads = {thread.name for thread in threading.enumerate() if "tflint" in thread.name}
    return *functions, tf.profiler.experimental.start, threads, round(sys.getswitchinterval(), 5)


with case("predict"):
    results["imported early"] = "tensorflow" in sys.modules
    import tensorflow as tf
    from tensorflow.python.data.ops.iterator_ops import OwnedIterator
    from tensorflow.python.data.ops.multi_device_iterator_ops import OwnedMultiDeviceIterator

    model = compiled()
    for number in range(12):
        model.predict(x[number : number + 1], verbose=0)  # predict
unhooked = hooked()
model.fit(x[:8], y[:8], verbose=0)


class Reporter(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        time.sleep(0.1)  # callback


with case("callback"):
    model.fit(x[:24], y[:24], batch_size=2, verbose=0, callbacks=[tf.keras.callbacks.TerminateOnNaN(), Reporter()])


class Batches(tf.keras.utils.Sequence):
    def __len__(self):
        return 20

    def __getitem__(self, index):
        time.sleep(0.1)  # sequence
        return x[:2], y[:2]


with case("sequence"):
    model.fit(Batches(), verbose=0)


def fetch(row):
    time.sleep(0.05)  # python map
    return row


with case("python map"):
    data = tf.data.Dataset.from_tensor_slices((x[:40], y[:40]))
    data = data.map(lambda row, label: (tf.ensure_shape(tf.numpy_function(fetch, [row], tf.float32), [4]), label))
    model.fit(data.batch(2).cache().prefetch(1), verbose=0)


def invert(row, label):
    return row + 0 * tf.reduce_sum(tf.linalg.inv(tf.random.normal((800, 800)))), label


with case("stage"):
    data = tf.data.Dataset.from_tensor_slices((x, y))
    data = data.map(lambda row, label: (row + 1, label))
    data = data.batch(2).unbatch()
    data = data.map(invert)  # stage
    data = data.batch(4).prefetch(1)
    began, consume = time.monotonic(), tf.function(lambda rows, labels: tf.reduce_sum(rows * labels))
    for number, (rows, labels) in enumerate(data):
        consume(rows, labels)
        if number > 10 and time.monotonic() - began > 2.5:
            break

weights = tf.Variable(tf.zeros((4, 1)))


@tf.function
def step(rows, rate=0.1):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((rows @ weights - 1) ** 2)
    weights.assign_sub(rate * tape.gradient(loss, weights))


def batches():
    for _ in range(12):
        time.sleep(0.05)  # generator
        yield x[:2]


step(x[:2])
with case("generator"):
    for rows in batches():
        step(rows)


@contextlib.contextmanager
def on_freeing_an_iterator(function, argument, iterator_class=OwnedIterator):
    """Runs a C function when a real iterator may wait for its autotuning thread, and like that in no Python frame."""
    planted = type("Planted", (), {"__del__": functools.partial(ctypes.CDLL(None)[function], argument)})
    create = iterator_class.__init__

    def create_and_plant(iterator, dataset=None, *args, **kwargs):
        create(iterator, dataset, *args, **kwargs)
        iterator.planted = None if dataset is None else planted()

    with mock.patch.object(iterator_class, "__init__", create_and_plant):
        yield


data = tf.data.Dataset.from_tensors((x[:2], y[:2])).repeat(4)
with on_freeing_an_iterator("usleep", 300_000):
    with case("release"):
        for _ in range(6):
            for rows, _ in data:  # release
                step(rows)
    with case("release in fit"):
        model.fit(data, epochs=6, verbose=0)  # release in fit
    with case("release after fit"):
        for _ in range(6):
            model.fit(data, verbose=0)  # release after fit

mirrored = tf.distribute.MirroredStrategy(["CPU:0"]).experimental_distribute_dataset(data)
with on_freeing_an_iterator("usleep", 300_000, OwnedMultiDeviceIterator), case("mirrored release"):
    for _ in range(6):
        for rows, _ in mirrored:  # mirrored release
            step(rows)

try:
    with on_freeing_an_iterator("raise", signal.SIGINT), case("interrupted release"):
        iter(data)
except KeyboardInterrupt:
    results["interrupted release raised"] = True

with case("shape"):
    for length in range(3, 13):
        step(x[:length])  # shape

with case("value"):
    for number in range(10):
        step(x[:2], rate=1 / (number + 20))  # value


@tf.function(jit_compile=True, input_signature=[tf.TensorSpec((None, 4))])
def score(rows):
    return tf.reduce_sum(tf.tanh(rows))


with case("xla"):
    for length in range(1, 10):
        score(x[:length])  # xla


def simulate():
    time.sleep(0.5)  # host


with case("host"):
    optimizer = tf.keras.optimizers.SGD()
    for _ in range(5):
        simulate()
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(rows @ weights)
        optimizer.apply_gradients([(tape.gradient(loss, weights), weights)])

with case("eager"):
    began, steps = time.monotonic(), 0
    while steps < 20 or time.monotonic() - began < 2:  # Long enough for the sampler to meet every line.
        steps += 1
        with tf.GradientTape() as tape:
            hidden = rows @ weights
            for _ in range(100):
                hidden = tf.tanh(hidden)
        optimizer.apply_gradients([(tape.gradient(hidden, weights), weights)])

with case("rows"):
    began, table = time.monotonic(), tf.ones((300, 2))
    while time.monotonic() - began < 1.5:
        step(x[:2])
        list(table)  # rows

square = tf.Variable(tf.ones((900, 900)))
with case("large eager"):
    began, steps = time.monotonic(), 0
    while steps < 6 or time.monotonic() - began < 1.5:
        with tf.GradientTape() as tape:
            product = square @ square
        tape.gradient(product, square)
        steps += 1

other = tf.Variable(tf.ones((900, 900)))
with case("unwanted gradient"):
    began, steps = time.monotonic(), 0
    while steps < 6 or time.monotonic() - began < 1.5:
        with tf.GradientTape() as tape:
            product = square @ other
        tape.gradient(product, square)
        steps += 1

names = {"narrow": 8, "wide": 2048, "widest": 2048, "last": 1}
large = tf.keras.Sequential([tf.keras.Input((4,)), *(tf.keras.layers.Dense(n, name=k) for k, n in names.items())])
large.compile("sgd", "mse")


class Limit(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = batch > 5 and time.monotonic() - began > 2.5


with case("compute"):
    began = time.monotonic()
    large.fit(tf.data.Dataset.from_tensors((x[:256], y[:256])).repeat(1000), verbose=0, callbacks=[Limit()])  # compute

kept = []
with case("memory"):
    for _ in range(40):
        step(x[:2])
        kept.append(np.ones(1_000_000, "float32"))  # memory
        time.sleep(0.03)
kept.clear()


def train(seed):
    tf.keras.utils.set_random_seed(seed)
    model = compiled()
    model.fit(np.random.rand(64, 4), np.random.rand(64, 1), batch_size=4, epochs=3, verbose=0)
    return [each.tolist() for each in model.get_weights()]


with case("outer"), case("inner"):
    watched_weights = train(1)
results["weights"] = [watched_weights, train(1), train(2)]

with case("short steps"):
    for number in range(1500):
        step(x[: 2 if number < 1400 else 100 + number // 10])
        if number == 1001:
            time.sleep(3)  # short steps


def double(rows):
    return rows * 2


def negate(rows):
    return -rows


def through_one_line(callees, rows):
    for callee in callees:
        callee(rows)


rows, layer = tf.constant(x[:2]), tf.keras.layers.Dense(1)
for name, callees in (("two functions", [tf.function(double), tf.function(negate)]), ("layer", [model, layer])):
    with case(name):
        for _ in range(300):
            through_one_line(callees, rows)
        for _ in range(200):
            through_one_line(callees[:1], rows)

with case("caught error"):
    for number in range(300):
        with contextlib.suppress(ValueError):
            model(rows if number % 50 < 49 else rows[:, :3])

patching = sys.modules["tflint_perf.runtime_checker.patching"]
with case("between steps"):
    counter, iterator = tf.Variable(0), iter(tf.data.Dataset.range(10_000))
    for name, action in {
        "assign": lambda: counter.assign_add(1),
        "gather": lambda: tf.gather(rows, 0),
        "next": lambda: next(iterator),
        "new variable": lambda: tf.Variable(0),
    }.items():
        for _ in range(400):
            action()
        with mock.patch.object(patching, "Call", wraps=patching.Call) as hooked_call:
            action()
        results[f"hooks of {name}"] = hooked_call.call_count

with case("late profiler"), tempfile.TemporaryDirectory() as folder:
    for epoch in range(2):
        if epoch:
            tf.profiler.experimental.start(folder)  # late profiler
        for _ in range(40 if epoch else 1000):
            step(x[:2])
    tf.profiler.experimental.stop()

with case("short batches"):
    model.fit(x[:1002], y[:1002], batch_size=2, epochs=3, verbose=0, validation_data=(x[:100], y[:100]))


class Late(tf.keras.callbacks.Callback):
    """Acts in an epoch that would otherwise pass in routine."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def on_epoch_end(self, epoch, logs=None):
        if epoch == 150:
            self.action()


def short_epochs(action):
    model.fit(x[:10], y[:10], batch_size=2, epochs=200, verbose=0, callbacks=[Late(action)])


with case("short epochs"):
    short_epochs(lambda: time.sleep(3))  # late pause
with case("late trace"):
    short_epochs(lambda: model.make_train_function(force=True))
with contextlib.suppress(ZeroDivisionError), case("short epochs, cut"):
    short_epochs(lambda: 1 / 0)

with case("steps after a failed fit"):
    with contextlib.suppress(ZeroDivisionError):
        failing = tf.keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: 1 / 0)
        model.fit(x[:2], y[:2], verbose=0, callbacks=[failing])
    for _ in range(30):
        step(x[:2])

with contextlib.ExitStack() as block:
    block.enter_context(case("ended inside fit"))
    ending = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: block.close())
    model.fit(x[:10], y[:10], batch_size=2, epochs=2, verbose=0, callbacks=[ending])

with case("profiler"), tempfile.TemporaryDirectory() as folder:
    for number in range(24):
        step(x[:2])
        time.sleep(0.05)
        if number == 13:  # The recorder's own trace has just begun.
            tf.profiler.experimental.start(folder)
        if number == 20:
            tf.profiler.experimental.stop()
    results["own traces"] = len(list(Path(folder).rglob("*.xplane.pb")))

for name, stop in (("interrupt", lambda: os.kill(os.getpid(), signal.SIGINT)), ("error", lambda: 1 / 0)):
    try:
        with case(name):
            for number in range(1000):
                step(x[:2])
                time.sleep(0.02)
                if number == 10:
                    stop()
    except (KeyboardInterrupt, ZeroDivisionError) as error:
        results[f"{name} raised"] = type(error).__name__

os.environ.pop("TFLINT_PERF_DEBUG", None)
sys.modules["tflint_perf.runtime_checker.profiling.timeline"].Timeline.count = None
with case("own failure"):
    results["weights after a failure"] = train(1)
sys.modules["tflint_perf.frontends.live.watching"].assemble = None
with case("failed report"):
    step(x[:2])

results["unhooked"] = hooked() == unhooked and not any("tflint" in repr(finder) for finder in sys.meta_path)
results["wrappers left"] = [each.__name__ for each in unhooked[:6] if "patching" in each.__code__.co_filename]
Path("results.json").write_text(json.dumps(results))
