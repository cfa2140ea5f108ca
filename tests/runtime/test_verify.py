"""`tflint-perf fix --verify` on real TensorFlow. `test_faulty_fixes` has more that it must not keep."""

import re

import pytest
from by_hand import finding_at, verifier_for

from tflint_perf.confirming.verify.speed import SpeedUp

pytestmark = pytest.mark.tensorflow

EPOCHS_BY_HAND = """\
import os
import numpy as np
import tensorflow as tf

rows = {rows}
model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])
model.compile("adam", "mse")
for _ in range({epochs}):
    model.fit(rows, rows, batch_size=2, verbose=0)
model.save("model.keras")
"""
STEPS = """\
import numpy as np
import tensorflow as tf

rows = np.random.default_rng().random((8, 3), "float32")
weight, optimizer = tf.Variable(tf.ones((3, 1))), tf.keras.optimizers.SGD(0.001)
decay = 0.0

def noisy_step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.dropout(rows + tf.random.normal((8, 3)), 0.5) @ weight) ** 2
    optimizer.apply_gradients([(tape.gradient(loss, weight) / 100, weight)])  # noisy

def decaying_step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(rows @ weight + decay * weight[0] ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])  # decaying

for epoch in range(12):
    decay = float(epoch > 9)
    for _ in range(10**6):
        noisy_step()
        decaying_step()
"""
UNSCOPED = """\
import tensorflow as tf

strategy = tf.distribute.MirroredStrategy()
optimizer = tf.keras.optimizers.Adam()
with strategy.scope():
    weight = tf.Variable(1.0)


def step():
    with tf.GradientTape() as tape:
        loss = weight * weight
    optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
    return loss


for _ in range(30):
    strategy.run(step)
"""


def verify(project, code, python, *args):
    script = project.folder / project.write(code)
    result = project.run("fix", "--python", python, "--no-cache", "--min-impact", "low", "--unsafe", "--verify", *args)
    assert sorted(path.name for path in project.folder.iterdir()) == ["pyproject.toml", "train.py"]
    return result, " ".join(result.stdout.split()), script.read_text()


@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_a_loop_of_fits_and_one_long_fit_are_cut_alike(project, python):
    original = EPOCHS_BY_HAND.format(rows="np.random.default_rng().random((200_000, 3))", epochs=1000)
    result, said, code = verify(project, original, python, "-m", "train")
    assert result.returncode == 0, said
    assert "same result: weights, update counts and losses agree over" in said
    assert re.search(r"Not compared: train.py:8 beyond \d+ iterations of 1,000\. Steady state: .*x as fast", said)
    # The two are about as fast, so a busy machine may bring a second timing.
    assert len(re.findall(r"(?<!timed again): running the script", result.stderr)) == 2
    assert "for _" not in code


@pytest.mark.parametrize(("second_ratio", "kind"), [(1.0, "same result"), (0.5, "rejected")])
def test_a_fix_is_rejected_as_slower_only_if_it_is_so_twice(project, tf215_python, monkeypatch, second_ratio, kind):
    script = project.folder / project.write(STEPS.replace("range(12)", "range(2)").replace("10**6", "10"))
    finding = finding_at(script, "TFP008", "# noisy")
    ratios, timed = [0.5, second_ratio], []

    def speed_up(before, after):
        timed.extend((before, after))
        ratio = ratios.pop(0)
        return SpeedUp(ratio, ratio, ratio, False, ratio)

    monkeypatch.setattr("tflint_perf.confirming.verify.verifier.speed_up", speed_up)
    verifier = verifier_for(script, {finding: ("def noisy", "@tf.function\ndef noisy")}, tf215_python)
    assert [each.answer.kind for each in verifier.verify([finding])] == [kind]
    assert len(set(map(id, timed))) == 4
    assert len({trial.results.steps for trial in timed}) == 1


def test_it_cannot_tell_where_two_runs_of_the_original_differ(project, tf215_python):
    original = EPOCHS_BY_HAND.format(rows='np.frombuffer(os.urandom(24), "uint8").reshape(8, 3) / 255', epochs=5)
    original = original.replace("adam", "sgd")  # Adam's first step shows only signs, which may agree by chance.
    result, said, code = verify(project, original, tf215_python, "train.py", "--accept-changes")
    assert "cannot tell: two runs of the original differ" in said
    assert "It is kept." in said
    assert (result.returncode, code != original) == (0, True)


def test_the_fix_that_misses_a_late_epoch_is_found_by_halving(project, tf215_python):
    script = project.folder / project.write(STEPS)
    good, bad = (finding_at(script, "TFP008", f"# {word}") for word in ("noisy", "decaying"))
    rewrites = {good: ("def noisy", "@tf.function\ndef noisy"), bad: ("def decaying", "@tf.function\ndef decaying")}
    verifier = verifier_for(script, rewrites, tf215_python)
    outcomes = verifier.verify([good, bad])

    assert next(outcomes).answer.kind == "same result"
    assert verifier.final_plan().fixed == (good,)  # What an interrupt would keep.
    assert [(each.answer.kind, each.is_kept) for each in outcomes] == [("changes training", False)]
    assert verifier.final_plan().fixed == (good,)


def test_a_crash_is_repaired_first_and_the_next_fix_is_tried_on_top(project, tf_python):
    result, said, code = verify(project, UNSCOPED, tf_python, "train.py", "--diff")
    answers = r"TFP002 \S+ changes training: it repairs .* crashed .* It is kept\. .*TFP003 \S+ same result"
    assert re.search(answers, " ".join(result.stderr.split())), result.stderr
    assert said.startswith("--- a/train.py")
    assert ("tf.function" in said, code) == (True, UNSCOPED)


def test_nothing_is_written_where_the_script_does_not_run(project, plain_python):
    original = "open('absent.csv')\n" + EPOCHS_BY_HAND.format(rows="np.ones((8, 3))", epochs=1000)
    result, _, code = verify(project, original, plain_python, "train.py")
    assert (result.returncode, code) == (2, original)
    assert "nothing was fixed, because the script stopped at train.py:1" in result.stderr


def test_an_interrupt_before_any_answer_changes_nothing(project, plain_python):
    interrupt = "import os, signal, time\nos.kill(os.getppid(), signal.SIGTERM)\ntime.sleep(600)\n"
    original = interrupt + EPOCHS_BY_HAND.format(rows="np.ones((8, 3))", epochs=1000)
    result, _, code = verify(project, original, plain_python, "train.py")
    assert (result.returncode, code) == (130, original)
    assert "no file was changed" in result.stderr
