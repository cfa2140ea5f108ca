"""The API model's names against the installed TensorFlow and Keras, so that a new one cannot go unnoticed."""

import json
import subprocess

import pytest

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.models import library, registry

pytestmark = pytest.mark.tensorflow
assert library  # Importing it fills the registry.

LISTING = """
import inspect, json
import tensorflow as tf

def classes(path, base):
    module = eval(path, {"tensorflow": tf})
    members = ((name, getattr(module, name)) for name in dir(module) if name[0].isupper())
    return [f"{path}.{name}" for name, each in members if inspect.isclass(each) and issubclass(each, base)]

keras = tf.keras
print(json.dumps({
    "OPTIMIZER": classes("tensorflow.keras.optimizers", keras.optimizers.Optimizer),
    "LAYER": classes("tensorflow.keras.layers", keras.layers.Layer),
    "CALLBACK": classes("tensorflow.keras.callbacks", keras.callbacks.Callback),
    "STRATEGY": [
        name
        for path in ("tensorflow.distribute", "tensorflow.distribute.experimental")
        for name in classes(path, tf.distribute.Strategy)
    ],
    "dataset methods": [
        name for name, each in vars(tf.data.Dataset).items() if name[0] != "_" and inspect.isfunction(each)
    ],
    "model methods": [name for name in dir(keras.Model) if name.startswith(("fit", "predict", "evaluate"))],
}))
"""
GIVE_NO_DATASET = {"cardinality", "fingerprint", "get_single_element", "options", "reduce", "save"}
CALLED_BY_KERAS = {"predict_step"}


@pytest.fixture(scope="module", params=["tf_python", "tf215_python"])
def installed(request):
    python = request.getfixturevalue(request.param)
    done = subprocess.run([python, "-c", LISTING], capture_output=True, text=True, timeout=300, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("kind", [Kind.OPTIMIZER, Kind.LAYER, Kind.CALLBACK, Kind.STRATEGY], ids=lambda kind: kind.name)
def test_every_public_class_has_its_kind(installed, kind):
    names = installed[kind.name]
    assert len(names) > 3
    assert [name for name in names if registry.kind_of(library_names.canonical(name)) is not kind] == []


def test_every_dataset_method_is_a_stage_or_known_not_to_be(installed):
    methods = set(installed["dataset methods"])
    assert "map" in methods
    assert {name for name in methods - GIVE_NO_DATASET if not registry.has_method(Kind.DATASET, name)} == set()


def test_every_way_to_fit_or_run_a_model_is_known(installed):
    methods = set(installed["model methods"]) - CALLED_BY_KERAS
    assert "fit" in methods
    assert {name for name in methods if not registry.has_method(Kind.MODEL, name)} == set()
