"""What lowers a finding's impact or removes it, where a fixture's comments cannot say so."""

import json

import pytest
from fixture_programs import check, write_project

PREDICTS = "import keras\nnet = keras.models.load_model('a.h5')\nfor row in rows:\n    net.predict(row)\n"
PREDICTS += "for row in rows:\n    net.fit(row)\n"
FORCES = "import tensorflow as tf\ntf.config.run_functions_eagerly(True)\nstep = tf.function(lambda: tf.ones(2))\n"
GREETING = {"output_type": "stream", "name": "stderr", "text": ["Using TensorFlow backend.\n"]}


@pytest.mark.parametrize(
    ("python", "outputs", "more", "codes"),
    [
        ("3.11.2", [], "", ["TFP010", "TFP001"]),
        ("2.7.15", [], "", []),
        ("3.6.9", [GREETING], "", []),
        ("2.7.15", [], "import tensorflow as tf\ntape = tf.GradientTape()\n", ["TFP010", "TFP001"]),
    ],
)
def test_a_notebook_that_ran_on_tensorflow_1(python, outputs, more, codes, tmp_path):
    cell = {"cell_type": "code", "metadata": {}, "outputs": outputs, "execution_count": 1, "source": PREDICTS + more}
    metadata = {"language_info": {"name": "python", "version": python}}
    write_project(tmp_path, {"a.ipynb": json.dumps({"cells": [cell], "metadata": metadata, "nbformat": 4})})
    assert [finding.code for finding in check(tmp_path).findings if finding.impact != "low"] == codes


@pytest.mark.parametrize(("rest", "impact"), [("step()\n", "low"), ("for _ in range(5000):\n    step()\n", "high")])
def test_forced_eager_matters_only_where_steps_run(rest, impact, tmp_path):
    write_project(tmp_path, {"main.py": FORCES + rest})
    assert [(finding.code, finding.impact) for finding in check(tmp_path).findings] == [("TFP013", impact)]
