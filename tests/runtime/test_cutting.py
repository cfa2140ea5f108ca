"""A shortened run leaves a script working, and its verdicts true."""

import pytest

from tflint_perf.confirming.protocol import RunRequest
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.smoke import smoke_run

pytestmark = pytest.mark.tensorflow

MODEL = """
import numpy as np
import tensorflow as tf

rows = np.ones((8, 3), "float32")
model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])
model.compile("sgd", "mse")
"""


def verdicts(report):
    return [(finding["code"], finding["line"], finding["verdict"]) for finding in report["findings"]]


@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_code_after_a_cut_gets_what_it_expects(project, python):
    run = smoke_run(RunRequest(python, project.folder / project.add("needs_whole_loops.py")), RunListener())
    assert (run.crash, run.ending, run.output[-1]) == (None, "endless", "nothing was missed")


def test_a_crash_after_a_cut_is_tried_again_without_it(project, tf215_python):
    counted = """
total = 0
for _ in range(40):
    total += len(model.predict_on_batch(rows))
assert total == 320
for _ in range(10**7):
    model.fit(rows, rows, verbose=0)
"""
    report = project.confirm(project.write(MODEL + counted), tf215_python)
    assert (verdicts(report), report["run"]["error"]) == ([("TFP001", 13, "confirmed")], None)


def test_what_changes_between_epochs_is_seen(project, tf215_python):
    epochs = """
weight = tf.Variable(1.0)
@tf.function
def step(epoch):
    with tf.GradientTape() as tape:
        loss = weight * weight * epoch
    weight.assign_sub(0.001 * tape.gradient(loss, weight))

base = tf.keras.Sequential([tf.keras.Input((3,))] + [tf.keras.layers.Dense(3, trainable=False) for _ in range(7)])
whole = tf.keras.Sequential([base])
for layer in base.layers:
    layer.trainable = True
    whole.compile("sgd", "mse")
    whole.test_on_batch(rows, rows)

for epoch in range(100):
    for _ in range(10**6):
        step(epoch)
"""
    report = project.confirm(project.write(MODEL + epochs), tf215_python)
    assert verdicts(report) == [("TFP012", 24, "confirmed")]


def test_episodes_go_on_until_an_agent_learns(project, tf215_python):
    agent = """
memory = []
def replay():
    for _ in range(1000):
        model.fit(rows, rows, verbose=0)

for episode in range(1000):
    while np.random.rand() > 1e-9:
        memory.append(model.predict_on_batch(rows))
    if len(memory) > 40:
        replay()
"""
    assert verdicts(project.confirm(project.write(MODEL + agent), tf215_python)) == [("TFP001", 11, "confirmed")]


def test_a_script_that_makes_no_step_says_so(project, tf215_python):
    result = project.run("confirm", project.write(MODEL), "--python", tf215_python)
    assert result.returncode == 2
    assert "no step ran" in result.stdout
