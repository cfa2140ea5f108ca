"""The shapes that a rewrite is known to break are refused, and those that it may change are never called safe."""

import textwrap

import pytest

import tflint_perf
from tflint_perf.settings import Options

MODEL = """\
import random, time
import numpy as np
import tensorflow as tf
from tensorflow import keras

x, y = np.ones((64, 3)), np.ones(64)
rows = tf.data.Dataset.from_tensor_slices((x, y)).batch(8)
"""
PLAIN = MODEL + "model = keras.Sequential([keras.layers.Dense(1)])\nadam = keras.optimizers.Adam()\n"
COMPILED = PLAIN + "model.compile(adam, 'mse')\n"
MIRRORED = (
    MODEL
    + """\
strategy = tf.distribute.MirroredStrategy()
with strategy.scope():
    model = keras.Sequential([keras.layers.Dense(1)])
    adam = keras.optimizers.Adam()
    model.compile(adam, 'mse')
"""
)
STEP = """\
seen, calls, scale = [], 0, 1.0

def helper(value):
    {helper}

def step(batch, number=0):
    global calls
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(batch)) * scale
    {line}
    adam.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))

for count, (batch, _) in enumerate(rows):
    {call}
    {after}
{end}
"""
IN_THE_LOOP = """\
seen, calls = [], 0

def helper(value):
    {helper}

for count, (batch, _) in enumerate(rows):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(batch))
    {line}
    adam.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
"""
CALLS = {
    "TFP003": (MIRRORED, "strategy.run(step, args=(batch, {number}))"),
    "TFP008": (PLAIN, "step(batch, {number})"),
}
NEEDS_PYTHON = [
    {"line": "loss.numpy()"},
    {"line": "np.mean(loss)"},
    {"line": "'{:.2f}'.format(loss)"},
    {"line": "f'{loss:.2f}'"},
    {"line": "seen.append(loss)"},
    {"line": "calls += 1"},
    {"line": "loss *= np.random.rand()"},
    {"line": "loss *= random.random()"},
    {"line": "time.time()"},
    {"line": "helper(loss)", "helper": "seen.append(value)"},
    {"line": "helper(loss)", "helper": "return value.numpy()"},
]
"""These can stay outside when the tensor part is extracted, which TFP003 does not do."""
BREAKING = [
    {"line": "tf.Variable(0.0)"},
    {"line": "keras.layers.Dense(1)(batch)"},
    {"line": "loss /= loss.numpy()"},
    {"line": "loss = helper(loss)", "helper": "return value * np.random.rand()"},
    {"line": "loss = helper(loss)", "helper": "seen.append(value); return value"},
    {"line": "loss += sum(a * b for a, b in zip(batch[:, 0], batch[:, 1]))"},
]
BREAKING_IN_A_FUNCTION = [
    {"line": "if loss > 1: adam.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))"},
    {"line": "for _ in range(number): loss *= 2", "number": "count"},
    {"after": "scale *= 0.9"},
    {"after": "model.layers[0].trainable = count > 3"},
    {"after": "model.trainable = count > 3"},
]
DOUBTFUL = [
    {"number": "count"},
    {"line": "print(loss)"},
    {"line": "tf.print(f'loss {loss}')"},
    {"line": "tf.print('loss %s' % loss)"},
    {"line": "tf.print('loss {}'.format(loss))"},
    {"line": "tf.print('loss ' + str(loss))"},
    {"line": "loss *= tf.random.uniform(())"},
    {"line": "float(loss)"},
    {"line": "unknown(loss)"},
    {"line": "if loss > 1: loss = loss / 2"},
    {"line": "helper(loss)", "helper": "return 1 if value > 0 else None"},
    {"line": "assert loss > 0"},
    {"line": "tf.summary.scalar('loss', loss, step=0)"},
    {"line": "loss *= len(seen)", "after": "seen.append(1)"},
    {"number": "np.float64(count)"},
    {"end": "scale = 0.1\nfor batch, _ in rows:\n    CALL"},
]


@pytest.fixture
def verdict(tmp_path):
    """The safety of the first finding of a rule, or why it has no fix."""

    def of(code, source):
        (tmp_path / ".git").mkdir(exist_ok=True)
        report = tflint_perf.check_source(
            source, tmp_path / "main.py", Options(extend_select=(code,), min_impact="low")
        )
        first = next(finding for finding in report.findings if finding.code == code)
        return first.fix.safety if first.fix else f"refused: {first.no_fix_reason}"

    return of


def with_step(code, line="pass", helper="pass", number="0", after="pass", end=""):
    head, call = CALLS[code]
    call = call.format(number=number)
    return head + STEP.format(line=line, helper=helper, call=call, after=after, end=end.replace("CALL", call))


@pytest.mark.parametrize("code", CALLS)
def test_a_pure_step_is_safe_to_trace(verdict, code):
    assert verdict(code, with_step(code)) == "safe"


@pytest.mark.parametrize("shape", BREAKING + BREAKING_IN_A_FUNCTION, ids=str)
@pytest.mark.parametrize("code", CALLS)
def test_a_step_that_tracing_breaks_is_refused(verdict, code, shape):
    assert "cannot be traced" in verdict(code, with_step(code, **shape))


@pytest.mark.parametrize("shape", NEEDS_PYTHON, ids=str)
def test_python_in_a_step_is_left_outside_or_refused(verdict, shape):
    assert "cannot be traced" in verdict("TFP003", with_step("TFP003", **shape))
    assert verdict("TFP008", with_step("TFP008", **shape)) == "unsafe"
    assert verdict("TFP008", PLAIN + IN_THE_LOOP.format(**{"helper": "pass", **shape})) == "unsafe"


@pytest.mark.parametrize("shape", DOUBTFUL, ids=str)
@pytest.mark.parametrize("code", CALLS)
def test_a_doubtful_step_is_not_safe(verdict, code, shape):
    assert verdict(code, with_step(code, **shape)) != "safe"


@pytest.mark.parametrize("shape", BREAKING, ids=str)
def test_a_step_in_the_loop_that_tracing_breaks_is_refused(verdict, shape):
    assert "cannot be traced" in verdict("TFP008", PLAIN + IN_THE_LOOP.format(**{"helper": "pass", **shape}))


ANY_MODEL = """\
def step(net, batch, learn=True):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(net(batch))
    {test}adam.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))

other = keras.Sequential([keras.layers.Dense(1)])
for batch, _ in rows:
    {body}
"""


def test_one_traced_step_never_serves_two_models(verdict):
    assert verdict("TFP008", PLAIN + ANY_MODEL.format(test="", body="step(model, batch)")) == "safe"
    for body in ("step(model, batch); step(other, batch)", "[step(n, batch) for n in (model, other)]"):
        assert "only once" in verdict("TFP008", PLAIN + ANY_MODEL.format(test="", body=body))


def test_a_step_that_can_skip_its_update_says_so(tmp_path):
    source = PLAIN + ANY_MODEL.format(test="if learn: ", body="step(model, batch, False); step(model, batch)")
    (finding,) = tflint_perf.check_source(source, tmp_path / "main.py", Options(min_impact="low")).findings
    assert finding.fix.safety == "unsafe"
    assert "only for some values of `learn`" in finding.fix.description


RECORD = "class Sample:\n    def __init__(self, rows):\n        self.rows = rows\n"
NAMED_TUPLE = "import typing\nclass Sample(typing.NamedTuple):\n    rows: tf.Tensor\n"


def test_a_graph_is_never_given_a_new_object_on_every_iteration(tmp_path):
    program = ANY_MODEL.replace("net(batch)", "net(batch.rows)").format(test="", body="step(model, Sample(batch))")
    for record, expected in ((NAMED_TUPLE, "@tf.function"), (RECORD, "train_step(net, batch.rows)")):
        report = tflint_perf.check_source(PLAIN + record + program, tmp_path / "main.py", Options(min_impact="low"))
        assert any(expected in edit.text for edit in report.findings[0].fix.edits)


def loop(body, header="for epoch in range(9):"):
    return f"{header}\n{textwrap.indent(body, '    ')}\n"


FIT = "model.fit(x, y, shuffle=False)"
SHAPES = {
    "TFP001": [
        (COMPILED + loop(FIT), "safe"),
        (COMPILED + loop("model.fit(rows)"), "safe"),
        (COMPILED + loop("model.fit(x, y)"), "unsafe"),
        (COMPILED + loop(FIT, "for _ in tqdm(range(9), desc='epochs'):"), "unsafe"),
        (COMPILED + loop(FIT, "for _ in tqdm(rounds):"), "`range`"),
        (COMPILED + "rows = rows.shuffle(9)\n" + loop("model.fit(rows, shuffle=False)"), "unsafe"),
        (COMPILED + "rows = rows.repeat()\n" + loop("model.fit(rows, steps_per_epoch=2)"), "unsafe"),
        (COMPILED + loop("model.fit(rows, callbacks=[keras.callbacks.EarlyStopping()])"), "unsafe"),
        (COMPILED + loop(f"history = {FIT}") + "print(history.history)", "unsafe"),
        (COMPILED + loop(f"{FIT}\nprint(epoch)"), "unsafe"),
        (COMPILED + loop(f"model.compile('adam', 'mse')\n{FIT}"), "compiles"),
        (COMPILED + loop(FIT) + "print(epoch)", "read outside"),
        (COMPILED + loop(f"np.random.shuffle(x)\n{FIT}"), "changes `x`"),
        (COMPILED + loop(f"x[0] = 0\n{FIT}"), "new piece of data"),
        (COMPILED + loop("model.fit(x, y, batch_size=2 ** epoch)"), "changes `epoch`"),
        (COMPILED + "runs = []\n" + loop(f"runs.append({FIT})"), "`History`"),
        (COMPILED + loop(f"history = {FIT}\nprint(history.history)"), "`History`"),
        (COMPILED + loop(f"if epoch % 2:\n    {FIT}"), "every iteration"),
        (COMPILED + loop(f"if done():\n    break\n{FIT}"), "inside a callback"),
        (COMPILED + loop(FIT, "while time.time() < deadline:"), "`range`"),
        (COMPILED + loop("model.fit(a, b, class_weight=None, workers=2)", "for a, b in source():"), "`workers`"),
        (COMPILED + loop("print(model.fit(a, b))", "for a, b in source():"), "`History`"),
        (COMPILED + loop("model.fit(x, y, epochs=1, **options)"), "`*`"),
        (MIRRORED + loop("model.fit(a, b)", "for a, b in source():"), "`tf.data`"),
        (MIRRORED + loop("model.fit(a / 255, b)", "for a, b in rows:"), "`tf.data`"),
        (MIRRORED + loop("model.fit(a, b)\nprint(a)", "for a, b in rows:"), "does more"),
        (MIRRORED + loop("model.fit(x[i * 8:(i + 1) * 8], y[i * 8:(i + 1) * 8])", "for i in range(8):"), "unsafe"),
    ],
    "TFP002": [
        (
            MODEL + "adam = keras.optimizers.Adam()\nsaver = tf.train.Checkpoint(adam=adam)\n"
            "with tf.distribute.MirroredStrategy().scope():\n"
            "    model = keras.Sequential()\n    model.compile(adam, 'mse')\nmodel.fit(rows)\n",
            "not made yet",
        ),
        (
            MIRRORED + "shared = keras.optimizers.Adam()\nplain = keras.Sequential()\nplain.compile(shared, 'mse')\n"
            "plain.fit(rows)\nmodel.compile(shared, 'mse')\nmodel.fit(rows)\n",
            "outside this strategy",
        ),
        (
            MODEL + "def parts():\n    return keras.Sequential(), keras.optimizers.Adam()\n"
            "def main():\n    strategy = tf.distribute.MirroredStrategy()\n    other, adam = parts()\n"
            "    with strategy.scope():\n        model = keras.Sequential()\n        model.compile(adam, 'mse')\n"
            "    model.fit(rows)\nmain()\n",
            "unsafe",
        ),
    ],
    "TFP008": [
        (
            MODEL + "def step(net, optimizer, batch):\n    with tf.GradientTape() as tape:\n        loss = net(batch)\n"
            "    optimizer.apply_gradients(zip(tape.gradient(loss, net.weights), net.weights))\n"
            "for fold in range(5):\n    net, adam = keras.Sequential(), keras.optimizers.Adam()\n"
            "    for batch, _ in rows:\n        step(net, adam, batch)\n",
            "unsafe",
        ),
    ],
    "TFP009": [
        (PLAIN + loop("model.compile('adam', 'mse')\nmodel.train_on_batch(x, y)"), "unsafe"),
        (PLAIN + loop("model.trainable = True\nmodel.compile(adam, 'mse')\nmodel.train_on_batch(x, y)"), "`trainable`"),
    ],
    "TFP010": [
        (PLAIN + loop("model.predict(row)", "for row in source():"), "unsafe"),
        (MIRRORED + loop("model.predict(row[None])", "for row in x:"), "repeats its rows"),
        (PLAIN + loop("model.predict(row[None], callbacks=[])", "for row in x:"), "does not take"),
    ],
    "TFP011": [
        (PLAIN + loop("tf.function(lambda: model(row))()", "for row in x:"), "reads `row`"),
        (PLAIN + "def f(n):\n    return n\n" + loop("tf.function(f)(epoch)"), "changing Python value"),
        (PLAIN + "def f():\n    return random.random()\n" + loop("tf.function(f)()"), "random"),
    ],
    "TFP012": [
        (f"{MODEL}@tf.function\ndef f(i):\n    tf.summary.scalar('a', {use}, step=i)\n" + loop("f(epoch)"), "more than")
        for use in ("x * i", "0.9 ** i", "i * 2", "np.exp(i)", "len(f'{i}')")
    ],
    "TFP013": [
        (
            PLAIN + "class Rank(keras.losses.Loss):\n    def __init__(self):\n"
            "        tf.config.run_functions_eagerly(True)\n    def call(self, a, b):\n        return a - b\n"
            "model.compile(adam, Rank())\nmodel.fit(rows)\n",
            "for itself",
        ),
        (
            PLAIN + "def loss(a, b):\n    return a.numpy() - b\nmodel.compile(adam, loss, run_eagerly=True)\n",
            "only eagerly",
        ),
    ],
    "TFP014": [
        (MODEL + "sess = tf.compat.v1.Session()\n" + loop("sess.run(tf.random.uniform(()))"), "state of its own"),
        (MODEL + "sess = tf.compat.v1.Session()\n" + loop("sess.run(tf.square(epoch))"), "placeholder"),
        (MODEL + "sess = tf.compat.v1.Session()\n" + loop("sess.run(tf.square(x))"), "unsafe"),
    ],
    "TFP016": [
        (MODEL + "rows.shuffle(9).repeat().cache()", "freeze"),
        (MODEL + "rows.map(lambda a, b: a + tf.random.normal(())).repeat().cache()", "freeze"),
        (MODEL + "rows.map(decode).repeat().cache()", "unsafe"),
        (MODEL + "rows.repeat().batch(2).cache()", "directly"),
        (MODEL + "endless = rows.repeat()\ncached = endless.cache()\nprint(endless)", "directly"),
    ],
    "TFP020": [
        (MODEL + "tf.data.Dataset.range(9).map(lambda a: a * 2 if a > 0 else a).batch(2)", "whole batch"),
        (MODEL + "tf.data.Dataset.range(9).map(lambda a: a * 2).shuffle(9).batch(2)", "directly"),
    ],
}


@pytest.mark.parametrize(
    ("code", "source", "expected"),
    [pytest.param(code, *row, id=f"{code}-{n}") for code, rows in SHAPES.items() for n, row in enumerate(rows)],
)
def test_shapes(verdict, code, source, expected):
    found = verdict(code, source)
    if expected in ("safe", "unsafe"):
        assert found == expected
    else:
        assert found.startswith("refused")
        assert expected in found
