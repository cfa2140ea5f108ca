"""A run goes by the TensorFlow that makes it, whatever the project declares."""

import json

import pytest

pytestmark = pytest.mark.tensorflow

SCRIPT = """\
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(1)])
for step in range(8):
    print(model.predict(np.random.rand(64, 3), verbose=0).mean())
"""


@pytest.fixture
def script(project):
    """Its `predict` would be cheap on the release that the project pins."""
    project.write("tensorflow==1.15.0\n", "requirements.txt")
    name = project.write(SCRIPT)
    assert project.run("check", name, "--min-impact", "low").returncode == 0
    return name


def test_confirm_judges_a_finding_that_only_the_running_release_has(project, script, tf215_python):
    [finding] = project.confirm(script, tf215_python)["findings"]
    assert (finding["code"], finding["verdict"], finding["predicted"]) == ("TFP010", "confirmed", True)


def test_profile_weighs_it(project, script, tf215_python):
    result = project.run("profile", script, "--python", tf215_python, "--output-format", "json")
    [finding] = json.loads(result.stdout)["findings"]
    assert (finding["code"], finding["share"] > 0) == ("TFP010", True)


def test_verify_fixes_it(project, script, tf215_python):
    result = project.run("fix", "--unsafe", "--min-impact", "low", "--verify", script, "--python", tf215_python)
    assert "predict_on_batch" in (project.folder / script).read_text(), result.stdout + result.stderr
