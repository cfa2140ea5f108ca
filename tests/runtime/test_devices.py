"""The devices that a script gets, against TensorFlow's own Python layer told that it has GPUs. No GPU is used."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tflint_perf.confirming.session.subject import Subject
from tflint_perf.engine import Engine
from tflint_perf.settings import Config

NVIDIA_SMI = "#!/bin/sh\necho '0, GPU-aa, A100, 300'\necho '1, GPU-bb, A100, 80000'\n"
START = "tf.config.list_logical_devices()\n"
GROWTH = """
for gpu in tf.config.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(gpu, True)
tf.config.list_logical_devices("GPU")
"""
SECOND = 'tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[1], "GPU")\n'
COLLECTIVES = """
nccl = tf.distribute.experimental.CommunicationImplementation.NCCL
from tensorflow.python.distribute import cross_device_ops
tf.config.list_logical_devices()
options = tf.distribute.experimental.CommunicationOptions(implementation=nccl)
seen["collectives"] = cross_device_ops.CollectiveAllReduce(["/cpu:0"], 1, options)._options.implementation.name
"""
MIRRORED = """
strategy = tf.distribute.MirroredStrategy(["CPU:0"], tf.distribute.NcclAllReduce())
seen["ops"] = type(strategy.extended._cross_device_ops).__name__
"""
ONE, TWO = ["A100"], ["A100", "A100"]
CASES = {
    "no strategy, no split": ({"gpus": ONE, "distributes": False, "code": START}, {"limits": []}),
    "two GPUs stay whole": ({"gpus": TWO, "code": COLLECTIVES}, {"limits": [], "collectives": "NCCL"}),
    "the memory of the GPU that CUDA shows": (
        {"gpus": ONE, "environment": {"CUDA_VISIBLE_DEVICES": "1"}, "code": START},
        {"limits": [[32000, 32000]], "reported": ONE},
    ),
    "the memory of the GPU that the script picks": (
        {"gpus": TWO, "code": SECOND + COLLECTIVES + MIRRORED},
        {"limits": [[32000, 32000]], "collectives": "RING", "ops": "ReductionToOneDevice"},
    ),
    "memory growth, twice": ({"gpus": ONE, "code": GROWTH * 2}, {"limits": [[120, 120]]}),
    "Apple's GPU": (
        {"gpus": ["METAL"], "code": 'seen["replicas"] = tf.distribute.MirroredStrategy().num_replicas_in_sync'},
        {"limits": [[]], "cpus": 2, "replicas": 2},
    ),
    "a listing before the split": (
        {"gpus": ONE, "code": 'seen["kinds"] = [each.device_type for each in device_lib.list_local_devices()]'},
        {"listing claimed a GPU": False, "kinds": ["CPU", "GPU", "GPU"]},
    ),
    "a session": ({"gpus": ONE, "code": "tf.compat.v1.Session(graph=tf.Graph())"}, {"reported": ONE}),
    "the memory of a made-up GPU": (
        {"gpus": [], "code": 'seen["peak"] = tf.config.experimental.get_memory_info("GPU:0")["peak"]'},
        {"peak": 0},
    ),
    "made-up GPUs can be hidden": (
        {
            "gpus": [],
            "code": 'tf.config.set_visible_devices([], "GPU")\n'
            'seen["left"] = tf.config.get_visible_devices("GPU") + tf.config.list_logical_devices("GPU")',
        },
        {"left": []},
    ),
}


@pytest.fixture(scope="module")
def seen(tf_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    here = Path(__file__).parent
    cases = json.dumps({name: case for name, (case, _) in CASES.items()})
    environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    command = [tf_python, here / "scripts" / "told_of_gpus.py", here.parents[1], cases]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400, check=True)
    return dict(map(json.loads, result.stdout.splitlines()))


@pytest.mark.tensorflow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="each case is a fork")
@pytest.mark.parametrize("name", CASES)
def test_devices(seen, name):
    assert "error" not in seen[name], seen[name]["error"]
    expected = CASES[name][1]
    assert {key: seen[name].get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("line", "distributes"),
    [("# Software distributed under a licence", False), ("tf.distribute.MirroredStrategy()", True)],
)
def test_only_a_strategy_splits_a_gpu(project, line, distributes):
    script = project.folder / project.write(f"import tensorflow as tf\n{line}\ntf.keras.Sequential().fit()")
    assert Subject(Engine(Config()), script).distributes == distributes
