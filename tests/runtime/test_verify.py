"""`tflint-perf fix --verify`. `exec` and `eval` hide from the analysis what only a run can find."""

import re

import pytest

from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.trouble import describe_trouble

pytestmark = pytest.mark.tensorflow

EPOCHS_BY_HAND = """\
import numpy as np
import tensorflow as tf

rows = np.random.rand(64, 3)
model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])
model.compile("adam", "mse")
{hidden}
for _ in range(100000):
    model.fit(rows, rows, shuffle=False, verbose=0)
model.save("model.keras")
"""
EAGER_STEPS = """\
import tensorflow as tf

strategy = tf.distribute.MirroredStrategy()
with strategy.scope():
    weight = tf.Variable(1.0)
    optimizer = tf.keras.optimizers.SGD()


def step():
    with tf.GradientTape() as tape:
        loss = weight * weight
    optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
    return {result}


for _ in range(100000):
    strategy.run(step)
"""


def verify(project, code, python, *args):
    script = project.folder / project.write(code)
    result = project.run("fix", "--verify", script.name, "--python", python, "--no-cache", *args)
    assert sorted(path.name for path in project.folder.iterdir()) == ["pyproject.toml", "train.py"]
    return result, " ".join(result.stdout.split()), script.read_text()


def test_the_advice_names_no_option_that_fix_lacks():
    stuck = Run(5, "timed-out")
    assert "--timeout" not in describe_trouble(stuck, str, adjustable=False)
    assert "--timeout" in describe_trouble(stuck, str, adjustable=True)


def test_a_safe_fix_that_keeps_the_weights_is_written(project, tf_python):
    result, said, code = verify(project, EPOCHS_BY_HAND.format(hidden=""), tf_python)
    assert result.returncode == 0, result
    assert re.search(r"TFP001 fit-in-loop fix verified: .* [\d.]+ ms before, [\d.]+ ms after weights: agree", said)
    assert "epochs=100000" in code


def test_a_safe_fix_that_changes_the_weights_is_rejected(project, tf215_python):
    shrink = "model.set_weights([w / 2 for w in model.get_weights()])"
    original = EPOCHS_BY_HAND.format(
        hidden=f'exec("make = model.make_train_function; model.make_train_function = lambda: {shrink} or make()")'
    )
    result, said, code = verify(project, original, tf215_python)
    assert (result.returncode, code) == (1, original)
    assert "fix rejected: a safe fix must keep the weights" in said
    assert "weights: differ by up to" in said


def test_weights_may_differ_where_two_runs_of_the_original_do(project, tf215_python):
    original = EPOCHS_BY_HAND.format(hidden="rows = np.random.default_rng().random((64, 3))")
    result, said, code = verify(project, original, tf215_python)
    assert result.returncode == 0, result
    assert "but so do those of two runs without the fix" in said
    assert code != original


def test_an_unsafe_fix_that_breaks_the_script_is_rejected(project, tf215_python):
    original = EAGER_STEPS.format(result='eval("lambda tensor: tensor.numpy()", {})(loss)')
    assert "unsafe fix:" in project.run("check", project.write(original), "--no-cache").stdout
    result, said, code = verify(project, original, tf215_python, "--unsafe")
    assert (result.returncode, code) == (1, original)
    assert "fix rejected: with it the script crashes" in said
    assert "has no attribute 'numpy'" in said
    assert "can be fixed with" not in said


def test_a_crash_is_fixed_first_and_the_next_fix_is_tried_on_top(project, tf_python):
    original = EAGER_STEPS.format(result="loss").replace("    optimizer = tf.keras.optimizers.SGD()", "")
    original = original.replace("with strategy", "optimizer = tf.keras.optimizers.Adam()\nwith strategy")
    result, said, code = verify(project, original, tf_python, "--unsafe", "--diff")
    assert re.search(
        r"TFP002 \S+\s+fix verified.*crashed before.*TFP003 \S+\s+fix verified.*agree", result.stderr, re.S
    )
    assert said.startswith("--- a/train.py")
    assert "tf.function" in said
    assert code == original


def test_nothing_is_written_where_the_script_does_not_run(project, plain_python):
    original = "open('absent.csv')\n" + EPOCHS_BY_HAND.format(hidden="")
    result, _, code = verify(project, original, plain_python)
    assert (result.returncode, code) == (2, original)
    assert "nothing was fixed, because the script stopped at train.py:1" in result.stderr
