"""Each program differs from a safe one in a single ordinary way, and its fix must say so or not be offered."""

import textwrap

import pytest
from fixture_fixes import plan_for
from fixture_programs import write_project

from tflint_perf.settings import Options

HEAD = """\
import numpy as np
import tensorflow as tf
from tensorflow import keras

X = np.random.rand(64, 4).astype("float32")
batches = tf.data.Dataset.from_tensor_slices((X, X[:, :1])).batch(8)
"""
STEP = {
    "setup": "beta = 0.5",
    "layer": "keras.layers.Dense(3)",
    "optimizer": "keras.optimizers.SGD(0.1)",
    "above": "",
    "factor": "beta",
    "line": "pass",
    "result": "loss",
    "call": "step(x, y)",
    "after": "pass",
    "end": "",
}
PROGRAM = """\
{setup}
model = keras.Sequential([keras.Input((4,)), {layer}, keras.layers.Dense(1)])
optimizer = {optimizer}

{above}
def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y)) * {factor}
    {line}
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    return {result}

def train():
    for epoch in range(9):
        for x, y in batches:
{call}
{after}

train()
{end}
"""


@pytest.fixture
def verdict(tmp_path):
    """The tier and description of a rule's first fix, or why it has none."""

    def of(code, source, **others):
        write_project(tmp_path, {"main.py": HEAD + source, **{f"{name}.py": text for name, text in others.items()}})
        plan = plan_for(tmp_path, Options())
        assert plan.declined == ()
        first = next(finding for finding in plan.found.findings if finding.code == code)
        return f"{first.fix.safety}: {first.fix.description}" if first.fix else f"none: {first.no_fix_reason}"

    return of


def step(**changes):
    parts = STEP | changes
    indented = {"call": textwrap.indent(parts["call"], " " * 12), "after": textwrap.indent(parts["after"], " " * 8)}
    return PROGRAM.format(**parts | indented)


def check(found, tier, words):
    assert found.startswith(f"{tier}: "), found
    assert words in found


SCHEDULE = "keras.optimizers.schedules.CosineDecay(0.1, 9)"
CATCHING = "try:\n    step(x, y)\nexcept tf.errors.InvalidArgumentError:\n    pass"
OWN_LAYER = "class Gate(keras.layers.Layer):\n    def call(self, v):\n        {}\nbeta = 0.5"
STEPS = [
    ({}, "safe", ""),
    ({"setup": "beta = 0.0\nbeta = 0.5"}, "safe", ""),
    ({"end": "beta = 0.0\nmodel.trainable = False"}, "safe", ""),
    ({"setup": "beta = tf.Variable(0.5)", "after": "beta.assign_add(0.1)"}, "safe", ""),
    ({"after": "optimizer.learning_rate = 0.1 / (epoch + 1)\nmodel.save_weights('w.h5')"}, "safe", ""),
    ({"optimizer": f"keras.optimizers.Adam({SCHEDULE})"}, "safe", ""),
    ({"setup": OWN_LAYER.format("return v * tf.sigmoid(v)"), "layer": "Gate()"}, "safe", ""),
    ({"end": "beta = 0.0\ntrain()"}, "none", "make `beta` a `tf.Variable`"),
    ({"end": "for beta in (1, 2):\n    print(beta)\ntrain()"}, "none", "`beta`"),
    ({"setup": "beta = 0.5\ndef more():\n    global beta\n    beta += 1", "after": "more()"}, "none", "`beta`"),
    ({"setup": "class C:\n    beta = 0.5", "factor": "C.beta", "after": "C.beta = epoch"}, "none", "`C.beta`"),
    ({"setup": "c = {'b': 1}\nalias = c", "factor": "c['b']", "after": "alias['b'] += 1"}, "none", "`c['b']`"),
    ({"setup": "c = {'b': 1}", "factor": "c['b']", "after": "c.update(b=epoch)"}, "none", "`c`"),
    ({"setup": "w = np.ones(1)", "factor": "w", "after": "np.add(w, 1, out=w)"}, "none", "`w`"),
    ({"setup": "class C:\n    b = 0.5", "factor": "C.b", "after": "setattr(C, 'b', 1)"}, "none", "`C.b`"),
    ({"after": "optimizer.momentum = epoch / 10"}, "none", "`optimizer.momentum`"),
    ({"setup": "beta, act = 1, keras.layers.ELU()", "layer": "act", "after": "act.alpha = 2"}, "unsafe", "`act.alpha`"),
    ({"setup": "c = {'b': 1}", "factor": "c['b']", "after": "tune(c)"}, "unsafe", "`tune`"),
    ({"after": "tune(model)"}, "unsafe", "`tune`"),
    ({"setup": OWN_LAYER.format("return v * np.random.rand()"), "layer": "Gate()"}, "none", "random number"),
    ({"layer": "keras.layers.Lambda(lambda v: v * beta)", "factor": "1", "end": "beta = 2\ntrain()"}, "none", "`beta`"),
    ({"layer": "keras.layers.Dropout(0.1)"}, "unsafe", "random numbers"),
    ({"layer": "hub.KerasLayer('x')"}, "unsafe", "cannot be seen"),
    ({"optimizer": "keras.optimizers.SGD(use_ema=True)"}, "unsafe", "`SGD`"),
    ({"line": "loss += keras.losses.binary_crossentropy(y, tf.sigmoid(x))"}, "unsafe", "`tf.identity`"),
    ({"layer": "keras.layers.Softmax()", "factor": "keras.losses.CategoricalCrossentropy()(y, x)"}, "unsafe", "logits"),
    ({"above": "# @tf.function"}, "unsafe", "commented out"),
    ({"call": CATCHING}, "unsafe", "catches errors"),
    ({"call": CATCHING, "line": "tf.debugging.check_numerics(loss, '')"}, "none", "`tf.cond`"),
    ({"call": "step(x, np.random.rand(8, 1))"}, "unsafe", "float32"),
    ({"call": "step(x[:epoch], y[:epoch])"}, "unsafe", "shape changes"),
    ({"call": "step(x[:epoch], y[:epoch])", "factor": "x.shape[0]"}, "unsafe", "traced again"),
    ({"result": "loss, x.shape[0]"}, "unsafe", "Move the step"),
    ({"setup": "w = np.ones(3)", "factor": "w[tf.argmax(x[0])]"}, "none", "`tf.gather`"),
    ({"end": "pool.submit(step, X, X)"}, "unsafe", ""),
    (
        {"layer": "keras.layers.Dense(3, activity_regularizer='l2')", "after": "print(model.losses)"},
        "none",
        "`model.losses`",
    ),
]


@pytest.mark.parametrize(("changes", "tier", "words"), STEPS, ids=lambda part: str(part)[:60])
def test_tracing(verdict, changes, tier, words):
    check(verdict("TFP008", step(**changes)), tier, words)


def test_a_write_in_another_file_is_seen(verdict):
    program = step(setup="import knobs", factor="knobs.beta", after="knobs.turn()")
    check(verdict("TFP008", program, knobs="beta = 0.5\ndef turn():\n    print(beta)\n"), "safe", "")
    turning = "beta = 0.5\ndef turn():\n    global beta\n    beta /= 2\n"
    check(verdict("TFP008", program, knobs=turning), "none", "`knobs.beta`")


def test_a_name_makes_nothing_safe(verdict):
    for name in ("rows", "grades", "losses", "layers"):
        check(verdict("TFP008", step(line=f"{name} = x; loss += sum([r[0] for r in {name}])")), "none", "iterates")


MODEL = "model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])\n"
COMPILED = MODEL + "model.compile({}, 'mse')\n"
EPOCHS = "for epoch in range(9):\n    model.fit(X, X, shuffle=False)\n"
ROWS = "for i in range(64):\n    "
SPARSE = "import scipy.sparse\nS = scipy.sparse.csr_matrix(X)\n"
RECOMPILING = "sgd = keras.optimizers.SGD()\nbeta = 0\ndef loss(a, b):\n    return (a - b) * beta\n" + ROWS
SCOPE = "with strategy.scope():\n    model = keras.Sequential()\n    model.compile(adam, 'mse')\n"
MIRRORED = "strategy = tf.distribute.MirroredStrategy()\n"
ADAM, FIT = "adam = keras.optimizers.Adam({})\n", "model.fit(batches)\n"
OTHERS = [
    ("TFP001", COMPILED.format("'adam'") + EPOCHS, "safe", ""),
    ("TFP001", COMPILED.format("keras.optimizers.Adam(use_ema=True)") + EPOCHS, "unsafe", "moving average"),
    ("TFP001", COMPILED.format("Lookahead('sgd')") + EPOCHS, "unsafe", "optimizer"),
    ("TFP001", "model = keras.models.load_model('m.keras')\n" + EPOCHS, "unsafe", "optimizer"),
    ("TFP001", COMPILED.format("'sgd'") + EPOCHS + "print(model.history.history)", "unsafe", "`model.history`"),
    ("TFP001", COMPILED.format("'sgd'") + EPOCHS + "    print(model.history.history)", "none", "`model.history`"),
    ("TFP001", MODEL + "def redraw():\n    X.fill(0)\n" + EPOCHS + "    print(redraw())", "none", "changes `X`"),
    ("TFP001", MODEL + "best = 9\n" + EPOCHS + "    best = min(best, score(model))", "none", "longer than the loop"),
    ("TFP001", MODEL + ROWS + "model.fit(X[i:i + 40], X[i:i + 40])", "none", "every 32 rows"),
    ("TFP001", MODEL + "for a, b in games():\n    model.fit(a, b, batch_size=1)", "none", "every row"),
    ("TFP001", MODEL + SPARSE + ROWS + "model.fit(S[i:i + 8], X[i:i + 8])", "none", "sparse"),
    ("TFP009", MODEL + RECOMPILING + "model.compile(sgd, loss)\n    model.train_on_batch(X, X)", "safe", ""),
    (
        "TFP009",
        MODEL + RECOMPILING + "model.compile(sgd, loss)\n    print(model.train_on_batch(X, X))",
        "unsafe",
        "running means",
    ),
    (
        "TFP009",
        MODEL + RECOMPILING + "beta = i\n    model.compile(sgd, loss)\n    model.train_on_batch(X, X)",
        "none",
        "`beta`",
    ),
    ("TFP010", MODEL + ROWS + "model.predict(X[i:i + 1])", "safe", ""),
    ("TFP010", MODEL + "for frame in camera():\n    model.predict(np.expand_dims(frame, 0))", "safe", ""),
    ("TFP010", MODEL + "L = X.tolist()\n" + ROWS + "model.predict(L[i:i + 1])", "unsafe", "must be an array"),
    ("TFP010", MODEL + SPARSE + ROWS + "model.predict(S[i:i + 1])", "none", "sparse"),
    ("TFP010", MODEL + ROWS + "model.predict(X[i:i + 2])", "unsafe", "one batch"),
    ("TFP002", ADAM.format("") + MIRRORED + SCOPE + FIT, "safe", ""),
    ("TFP002", ADAM.format("draw_rate()") + MIRRORED + SCOPE + FIT, "unsafe", "Whatever else"),
    ("TFP002", "c = {'r': 1}\n" + ADAM.format("c['r']") + "n = scale(c)\n" + MIRRORED + SCOPE + FIT, "unsafe", "`c`"),
    (
        "TFP002",
        "c = {'r': 1}\ndef scale():\n    c['r'] *= 2\n"
        + ADAM.format("c['r']")
        + "n = scale()\n"
        + MIRRORED
        + SCOPE
        + FIT,
        "unsafe",
        "earlier",
    ),
    (
        "TFP002",
        ADAM.format("") + "def main():\n" + textwrap.indent(MIRRORED + SCOPE + FIT, "  ") + "main()",
        "safe",
        "",
    ),
    ("TFP002", ADAM.format("") + "saver = tf.train.Checkpoint(a=adam)\n" + MIRRORED + SCOPE + FIT, "unsafe", "earlier"),
    (
        "TFP002",
        f"if many():\n  {MIRRORED}  with strategy.scope():\n    {MODEL}else:\n  {MODEL}"
        + ADAM.format("")
        + "model.compile(adam, 'mse')\n"
        + FIT,
        "safe",
        "",
    ),
]


@pytest.mark.parametrize(
    ("code", "source", "tier", "words"), [pytest.param(*row, id=f"{row[0]}-{n}") for n, row in enumerate(OTHERS)]
)
def test_other_rewrites(verdict, code, source, tier, words):
    check(verdict(code, source + "\n"), tier, words)
