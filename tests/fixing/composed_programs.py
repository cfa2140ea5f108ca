"""Composes training programs from ordinary parts. Each leaves a `model`, and may print."""

import random
import textwrap
from typing import NamedTuple

HEAD = """\
import numpy as np
import tensorflow as tf
from tensorflow import keras

RAW = np.random.rand(24, 4)
X = RAW.astype("float32")
Y = X.sum(axis=1, keepdims=True)
"""
DENSE = "keras.layers.Dense(3, activation='tanh'{}), keras.layers.Dense(1)"
MODELS = [
    f"model = keras.Sequential([keras.Input((4,)), {DENSE.format('')}])",
    f"model = keras.Sequential([{DENSE.format('')}])",
    "def build():\n    inputs = keras.Input((4,))\n    hidden = keras.layers.Dense(3, 'tanh')(inputs)\n"
    "    hidden = keras.layers.BatchNormalization()(hidden)\n"
    "    return keras.Model(inputs, keras.layers.Dense(1)(hidden))\nmodel = build()",
    "class Net(keras.Model):\n    def __init__(self):\n        super().__init__()\n        self.gain = 1.0\n"
    "        self.out = keras.layers.Dense(1)\n    def call(self, rows):\n"
    "        return self.out(rows) * self.gain\nmodel = Net()",
    "model = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.3), keras.layers.Dense(1)])",
    "model = keras.Sequential([keras.Input((4,)), "
    "keras.layers.Lambda(lambda v: v * np.random.rand(), output_shape=(4,)), keras.layers.Dense(1)])",
]
OPTIMIZERS = [
    "SGD(0.05)",
    "SGD(0.05, momentum=0.9)",
    "Adam(0.01)",
    "SGD(keras.optimizers.schedules.ExponentialDecay(0.05, 2, 0.5))",
    "SGD(0.05, use_ema=True, ema_momentum=0.5)",
]


class Data(NamedTuple):
    setup: str
    header: str
    pick: str = ""


DATASET = "batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch({})"
DATA = [
    Data(DATASET.format(8), "for x, y in batches:"),
    Data(DATASET.format(10), "for x, y in batches:"),
    Data("", "for i in range(0, 24, 8):", "x, y = X[i:i + 8], Y[i:i + 8]"),
    Data("", "for i in range(0, 24, 8):", "x, y = RAW[i:i + 8], RAW[i:i + 8, :1]"),
    Data("", "for i in range(3):", "rows = np.random.randint(0, 24, size=8)\nx, y = X[rows], (Y > 2)[rows]"),
    Data("", "for size in range(5, 8):", "x, y = tf.constant(X[:size]), tf.constant(Y[:size])"),
    Data("", "for i in range(3):", "x, y = X, Y.astype('int64')"),
]


class Factor(NamedTuple):
    """What the loss is multiplied by, and how the program changes that after each epoch."""

    setup: str
    read: str
    change: str = ""


FACTORS = [
    Factor("", "1.0"),
    Factor("WEIGHT = 0.5", "WEIGHT"),
    Factor("weight = tf.Variable(1.0)", "weight", "weight.assign(weight * 0.5)"),
    Factor("", "1.0", "optimizer.learning_rate = 0.01"),
    Factor("weight = 1.0\ndef decay():\n    global weight\n    weight *= 0.5", "weight", "decay()"),
    Factor("class Settings:\n    weight = 1.0", "Settings.weight", "Settings.weight *= 0.5"),
    Factor("class Settings:\n    weight = 1.0", "Settings.weight", "setattr(Settings, 'weight', 0.25)"),
    Factor("config = {'weight': 1.0}", "config['weight']", "config.update(weight=0.25)"),
    Factor("config = {'weight': 1.0}\nalias = config", "config['weight']", "alias['weight'] *= 0.5"),
    Factor("table = np.ones(1, 'float32')", "table[0]", "np.multiply(table, 0.5, out=table)"),
    Factor("table = np.ones(1, 'float32')\ndef halve(array):\n    array *= 0.5", "table[0]", "halve(table)"),
    Factor("stages = [1]", "len(stages)", "stages.append(1)"),
    Factor("import types\nargs = types.SimpleNamespace(weight=1.0)", "args.weight", "args.weight *= 0.5"),
    Factor("", "1.0", "model.layers[-1].activation = tf.nn.tanh"),
    Factor("", "1.0", "model.gain = 0.5"),
    Factor("", "1.0", "for layer in model.layers:\n    layer.rate = 0.6"),
    Factor("", "np.random.uniform(0.5, 1)"),
    Factor("", "float(len(x))"),
    Factor("", "1 / x.shape[0]"),
    Factor("", "np.mean(y)"),
]
BETWEEN = [
    ("", ""),
    ("mean = keras.metrics.Mean()", "mean.update_state(loss)"),
    ("", "print(round(float(loss), 3))"),
    ("seen = []", "seen.append(loss.numpy())\nprint(len(seen))"),
    ("counts = {'steps': 0}", "counts['steps'] += 1\nprint(counts)"),
    ("", "if loss > 3:\n    print('large')"),
    ("", "assert out.shape == y.shape"),
    ("def report(value):\n    print('step')", "report(loss)"),
]
RESULTS = [
    ("None", ""),
    ("loss", "print(round(float(given), 3))"),
    ("loss, x.shape[0]", "print(round(float(given[0] * given[1]), 2))"),
    ("{'loss': loss, 'name': 'train'}", "print(given['name'])"),
]
FORWARD = """\
with tf.GradientTape() as tape:
    out = model(x, training=True)
    loss = tf.reduce_mean(tf.square(out - y)) * {factor}
"""
GRADIENTS = [
    "grads = tape.gradient(loss, model.trainable_variables)",
    "grads = [tf.clip_by_norm(g, 1.0) for g in tape.gradient(loss, model.trainable_variables)]",
    "grads, _ = tf.clip_by_global_norm(tape.gradient(loss, model.trainable_variables), 1.0)",
]
UPDATE = "optimizer.apply_gradients(zip(grads, model.trainable_variables))"
CALLERS = [
    "for epoch in range(2):\n{epoch}",
    "def train(epochs):\n    for epoch in range(epochs):\n{deep}\ntrain(2)",
    "def run_epoch():\n{epoch}\nfor epoch in range(2):\n    run_epoch()",
    "for epoch in range(2):\n    try:\n{deep}\n    except tf.errors.InvalidArgumentError:\n        print('skipped')",
]


def _indent(*pieces, levels=1):
    return textwrap.indent(_join(*pieces), "    " * levels)


def _join(*pieces):
    return "\n".join(piece.rstrip("\n") for piece in pieces if piece)


def _pick(rng, options, plain=1):
    """Half of the picks are among the first, plainest options, so that many programs get a safe fix."""
    return rng.choice(options[:plain] if rng.random() < 0.5 else options)


def _step(rng):
    data, factor = _pick(rng, DATA, 3), _pick(rng, FACTORS, 3)
    (keeps, between), (returned, use) = _pick(rng, BETWEEN, 2), _pick(rng, RESULTS, 2)
    forward, gradients = FORWARD.format(factor=factor.read), rng.choice(GRADIENTS)
    body, definitions, call = _join(forward, between, gradients, UPDATE), "", "given = step(x, y)"
    form = _pick(rng, ["function", "method", "helper", "inside", "inline"], 3)
    if form == "helper":
        definitions = _join("def grad(x, y):", _indent(forward, gradients, "return out, loss, grads"))
        body = _join("out, loss, grads = grad(x, y)", between, UPDATE)
    elif form == "inside":
        body = _join(forward, _indent(between, gradients, UPDATE))
    if form == "method":
        method = _indent("def step(self, x, y):", _indent(body, f"return {returned}"))
        definitions, call = _join("class Trainer:", method, "trainer = Trainer()"), "given = trainer.step(x, y)"
    elif form == "inline":
        call = _join(body, f"given = {returned}")
    else:
        definitions = _join(definitions, "def step(x, y):", _indent(body, f"return {returned}"))
    epoch = _join(data.header, _indent(data.pick, call, use), factor.change)
    caller = _pick(rng, CALLERS, 3).format(epoch=_indent(epoch), deep=_indent(epoch, levels=2))
    optimizer = _pick(rng, OPTIMIZERS[:3] if "learning_rate" in factor.change else OPTIMIZERS)
    made = _join(_pick(rng, MODELS, 4), f"optimizer = keras.optimizers.{optimizer}")
    return _join(data.setup, made, factor.setup, keeps, definitions, caller)


def _distributed_step(rng):
    factor = _pick(rng, FACTORS[:13])
    made = _indent(MODELS[0], f"optimizer = keras.optimizers.{rng.choice(OPTIMIZERS[:2])}")
    body = _indent(FORWARD.format(factor=factor.read), GRADIENTS[0], UPDATE, "return loss")
    run = rng.choice(["strategy.run(step, args=(x, y))", "print(round(float(spread(x, y)), 3))"])
    spread = "def spread(x, y):\n    return strategy.reduce('SUM', strategy.run(step, args=(x, y)), axis=None)"
    epoch = _indent("for x, y in strategy.experimental_distribute_dataset(batches):", _indent(run), factor.change)
    opening = _join(DATASET.format(8), "strategy = tf.distribute.MirroredStrategy()", "with strategy.scope():", made)
    return _join(
        opening, factor.setup, "def step(x, y):", body, spread * ("spread" in run), "for _ in range(2):", epoch
    )


def _fit(rng):
    made = _join(_pick(rng, MODELS[:5]), f"model.compile(keras.optimizers.{rng.choice(OPTIMIZERS)}, 'mse')")
    data = rng.choice(["X, Y, batch_size=8, shuffle=False", "batches", "source.rows, Y, shuffle=False"])
    source = "class Source:\n    @property\n    def rows(self):\n        return X * np.random.rand()\nsource = Source()"
    after = _pick(rng, ["", "print(len(model.history.epoch))", "print(int(model.optimizer.iterations))"])
    loop = f"for epoch in range(5):\n    model.fit({data}, verbose=0)"
    return _join(DATASET.format(8), source * ("source" in data), made, loop, after)


def _compile(rng):
    factor = _pick(rng, FACTORS[:13], 3)
    loss = f"def loss(y, out):\n    return tf.square(out - y) * {factor.read}"
    step = rng.choice(["model.train_on_batch(X, Y)", "print(round(float(model.train_on_batch(X, Y)), 3))"])
    loop = _join("for step in range(5):", _indent("model.compile(optimizer, loss)", step, factor.change))
    return _join(MODELS[0], "optimizer = keras.optimizers.SGD(0.05)", factor.setup, loss, loop)


def _predict(rng):
    rows = rng.choice(["X", "RAW", "tf.constant(X)", "scipy.sparse.csr_matrix(X)", "pandas.DataFrame(RAW)"])
    one = rng.choice(
        ["rows[i:i + 1]"] if "(" in rows else ["rows[i][None]", "np.expand_dims(rows[i], 0)", "rows[i:i + 1]"]
    )
    library = {"sc": "import scipy.sparse", "pa": "import pandas"}.get(rows[:2])
    loop = f"for i in range(5):\n    print(round(float(model.predict({one}, verbose=0)[0, 0]), 4))"
    return _join(library, MODELS[0], f"rows = {rows}", loop)


def _optimizer(rng):
    factor = rng.choice(FACTORS[1:2] + FACTORS[4:13])
    start = _join("def start():", _indent(factor.change, "return tf.distribute.MirroredStrategy()"))
    made = f"optimizer = keras.optimizers.SGD(0.05 * float({factor.read}))\nstrategy = start()"
    scope = _join("with strategy.scope():", _indent(MODELS[0], "model.compile(optimizer, 'mse')"))
    return _join(factor.setup, start, made, scope, "model.train_on_batch(X, Y)")


KINDS = {_step: 176, _distributed_step: 8, _fit: 8, _compile: 6, _predict: 8, _optimizer: 6}


def compose(seed):
    """Distinct programs, by name."""
    rng, programs = random.Random(seed), {}
    for kind, count in KINDS.items():
        texts = {}
        while len(texts) < count:
            texts[HEAD + kind(rng) + "\n"] = None
        programs |= {f"{kind.__name__.strip('_')}_{number}": text for number, text in enumerate(texts)}
    return programs
