"""What moves into a traced step, what stays in Python, and what is passed. Fixtures run such results on TensorFlow."""

import textwrap

import pytest
from fixture_fixes import plan_for
from fixture_programs import write_project

from tflint_perf.settings import Options

HEAD = """\
import numpy as np
import tensorflow as tf
from tensorflow import keras

X = np.random.rand(64, 4)
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.1)
"""
UPDATE = "optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))"


@pytest.fixture
def fixed(tmp_path):
    """The fixed program, or why there is none."""

    def of(source, **files):
        write_project(tmp_path, {"main.py": HEAD + source + "\n", **files})
        plan = plan_for(tmp_path, Options(select=("TFP008",)))
        assert plan.declined == ()
        return plan.changes[0].after.decode() if plan.changes else plan.found.findings[0].no_fix_reason

    return of


def loop(in_tape, between="", update=UPDATE, before="", after=""):
    body = f"with tf.GradientTape() as tape:\n{textwrap.indent(in_tape, '    ')}\n{between}\n{update}\n{after}"
    return f"{before}\nfor i, x in enumerate(source()):\n{textwrap.indent(body, '    ')}"


LOSS = "loss = tf.reduce_mean(model(x))"
CRITIC = """\
class Critic(keras.Model):
    def call(self, state, action):
        return model(tf.concat([state, action], 0))
critic = Critic()"""
CASES = {
    "a counter in arithmetic": (loop(f"{LOSS} / (i + 1)"), "    train_step(tf.cast(i, tf.float32), x)\n"),
    "a counter in a test": (loop(f"{LOSS}\nif i > 3:\n    loss *= 2"), "    train_step(x, i > 3)\n"),
    "an index": (loop("loss = tf.reduce_mean(model(X[i:i + 8]))"), "    train_step(X[i:i + 8])\n"),
    "an index into a variable": (
        loop("loss = model(x) * w[i]\nw = table", before="w = table = tf.Variable([1.0])"),
        "loss = model(x) * w[i]",
    ),
    "a field": (loop("loss = tf.reduce_mean(model(x.rows))"), "    train_step(x.rows)\n"),
    "an entry": (loop("loss = model(x['rows']) - x['y']"), "model(x['rows']) - tf.cast(x['y'], tf.float32)\n"),
    "other floats": (loop("loss = model(x) - x", before="keras.backend.set_floatx('float64')"), "tf.float64))\n"),
    "a second argument of a model": (
        loop("loss = critic(x, X[i])", before=CRITIC),
        "    train_step(x, tf.cast(X[i], tf.float32))\n",
    ),
    "carried state": (
        loop("state = loss = model(x) + state", before="state = tf.zeros(())"),
        "    state = train_step(state, x)\n",
    ),
    "a summary": (
        loop(LOSS, "with writer.as_default():\n    tf.summary.scalar('loss', loss, i)"),
        "    loss = train_step(x)\n    with writer.as_default():\n",
    ),
    "an unseen logger": (loop(LOSS, "tracker.log(loss)"), "    loss = train_step(x)\n    tracker.log(loss)\n"),
    "a metric": (
        loop(LOSS, before="mean = keras.metrics.Mean()", after="mean(loss)"),
        "    mean(loss)\n\n\nfor i, x",
    ),
    "a deleted tape": (loop(LOSS, after="del tape"), "    del tape\n\n\nfor i, x"),
    "a taken name": (loop(LOSS, before="train_step = 0"), "def traced_step(x):"),
    "a taken alias": (
        "from tensorflow import GradientTape\ndef train(tf):\n"
        + textwrap.indent(loop("loss = model(x)").replace("tf.Gr", "Gr"), "    "),
        "@tensorflow.function",
    ),
    "a loss function": (
        "for x in source():\n    optimizer.minimize(lambda: tf.reduce_mean(model(x)), model.weights)",
        "    train_step(x)\n",
    ),
    "a print of a value that then changes": (loop(f"{LOSS}\nprint(loss.numpy())\nloss += 1"), "tensor's value"),
    "weights as an argument": (
        f"def step(x, weights):\n    with tf.GradientTape() as tape:\n        {LOSS}\n"
        f"    {UPDATE.replace('model.weights', 'weights')}\nfor x in source():\n    step(x, model.weights)",
        "take them from the model inside the step",
    ),
    "a jump": (loop(f"{LOSS}\nif i == 3:\n    continue"), "has a `continue`"),
    "an update at times": (loop(LOSS, update=f"if (i + 1) % 4 == 0:\n    {UPDATE}"), "under a test that changes"),
    "a shared line": (loop(f"{LOSS}; print(loss.numpy())"), "its own line"),
    "a result only at times": (
        loop(f"{LOSS}\nif flag:\n    extra = loss * 2", after="print(extra)"),
        "sets `extra` for later code only at times",
    ),
    "an unhashable class": (
        "import dataclasses\n@dataclasses.dataclass\nclass Trainer:\n    def step(self, x):\n"
        f"        with tf.GradientTape() as tape:\n            {LOSS}\n        {UPDATE}\n"
        "trainer = Trainer()\nfor x in source():\n    trainer.step(x)",
        "cannot hash",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_extraction(fixed, case):
    source, expected = CASES[case]
    assert expected in fixed(source)


def test_an_old_tensorflow_gets_its_own_word_for_relaxed_shapes(fixed):
    assert "experimental_relax_shapes=True" in fixed(loop(LOSS), **{"requirements.txt": "tensorflow==2.4.1\n"})


def test_an_argument_is_not_converted_at_a_call_that_may_reach_another_function(fixed):
    source = f"""\
class Learner:
    def learn(self, rows, scale):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(rows) * scale)
        {UPDATE}
class Counter:
    def learn(self, rows, scale):
        print(scale.tolist())
def train(agent):
    for _ in range(1000):
        agent.learn(X, np.ones(1))
train(Learner())
train(Counter())"""
    after = fixed(source)
    assert "agent.learn(X, np.ones(1))" in after
    assert "(rows, tf.cast(scale, tf.float32))" in after
