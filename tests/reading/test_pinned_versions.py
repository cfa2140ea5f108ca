"""The TensorFlow version that a project really pins."""

import json
import random
import re

import pytest
from pathspec import GitIgnoreSpec
from sample_projects import notebook, write

import tflint_perf
from tflint_perf.core.target import NEWEST, OLDEST, Target
from tflint_perf.settings import Config
from tflint_perf.settings.requirements import GLOBS

PINNED = Target((2, 15), (2, 15))
LOOSE = {"pyproject.toml": '[project]\ndependencies = ["tensorflow>=2.4"]'}
LOCK = (
    '[[package]]\nname = "tensorflow-hub"\nversion = "0.9"\n\n'
    '[[package]]\nname = "app"\nversion = "1.0"\ndependencies = [\n    { name = "tensorflow" },\n]\n\n'
    '[[package]]\nname = "tensorflow"\nversion = "2.15.0"\n'
)
SETUP = """\
from setuptools import setup
BOUND = ">=2.15,<2.16"
EXTRAS = {"tensorflow": ["tensorflow" + BOUND]}
EXTRAS["gpu"] = [f"tensorflow[and-cuda]{BOUND}"]
EXTRAS["all"] = EXTRAS["tensorflow"]
setup(keywords=["tensorflow"], extras_require=EXTRAS)
"""
PINS = [
    {"requirements.in": "tensorflow", "requirements.txt": "tensorflow==2.15.0 \\\n    --hash=sha256:00\n  # via a"},
    {**LOOSE, "requirements.txt": "tensorflow==2.15.0"},
    {"requirements.txt": "-c ci/pins.txt\ntensorflow", "ci/pins.txt": "tensorflow==2.15.0"},
    {"requirements.txt": "tensorflow\ntensorflow==2.15; os_name == 'nt'\ntensorflow==2.15.1; os_name != 'nt'"},
    {"requirements.txt": "tensorflow-base=2.15.0=cuda120py311h_0\ntensorflow-estimator=2.4.0=a"},
    {"requirements.txt": "tensorflow @ file:///wheels/tensorflow_cpu-2.15.0-cp311-cp311-linux_x86_64.whl"},
    {"requirements.txt": "tensorflow>=2.15", "setup.cfg": "[options]\ninstall_requires =\n tensorflow<2.16  # why"},
    {"requirements.txt": "tensorflow==2.15", "requirements-min.txt": "tensorflow==2.4"},
    {"requirements/base.txt": "tensorflow==2.15", "Dockerfile": "FROM tensorflow/tensorflow:2.3.0"},
    {**LOOSE, "uv.lock": LOCK},
    {"requirements.txt": "tensorflow==2.3", "poetry.lock": LOCK},
    {"pylock.toml": LOCK.replace("[[package]]", "[[packages]]")},
    {"uv.lock": LOCK, "src/pyproject.toml": LOOSE["pyproject.toml"]},
    {"pyproject.toml": '[tool.uv]\nconstraint-dependencies = ["tensorflow==2.15.*"]'},
    {"pixi.toml": '[dependencies]\ntensorflow = "2.15.*"'},
    {"pixi.lock": "packages:\n- conda: channel/linux-64/tensorflow-2.15.0-cpu_py311_0.conda"},
    {"Pipfile": '[packages]\ntensorflow = {version = "==2.15.0", extras = ["and-cuda"]}'},
    {"Pipfile.lock": json.dumps({"_meta": {"a": 1}, "default": {"tensorflow": {"version": "==2.15.0"}}})},
    {"environment.yml": "dependencies:\n  - conda-forge::tensorflow=2.15=cuda*"},
    {"envs/gpu.yaml": "dependencies:\n  - tensorflow-gpu >=2.15, <2.16 *cuda*"},
    {"gpu.yml": "dependencies:\n  - pip\n  - pip:\n    - -r pins.txt", "pins.txt": "tensorflow==2.15"},
    {"setup.py": SETUP},
    {"setup.py": 'needs = []\nneeds.append("tensorflow==2.15")\nsetup(**{"install_requires": needs})'},
    {
        **LOOSE,
        "docker/Dockerfile.gpu": "# FROM tensorflow/tensorflow:2.4.0\nFROM tensorflow/tensorflow:2.15.0-gpu AS a",
    },
    {"Dockerfile": 'ARG V="2.15.0"\nfrom --platform=linux tensorflow/tensorflow:${V}\nRUN pip install tensorflow'},
    {"Dockerfile": "FROM tensorflow/tensorflow:2.3.0\nRUN ls && pip3 install -U \\\n  # why\n  'tensorflow==2.15.*'"},
    {"gpu.dockerfile": "FROM registry.invalid/deeplearning-platform-release/tf2-gpu.2-15.py310"},
    {"Dockerfile": "FROM rocm/tensorflow:rocm6.1-py3.10-tf2.15-dev"},
]


def target(root, files):
    write(root, {".git/HEAD": "", **files})
    return Config().target_for(root / "src" / "train.py")


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("files", PINS, ids="+".join)
def test_the_pin_wins(tmp_path, files, saved):
    assert target(tmp_path, {name: saved(text) for name, text in files.items()}) == PINNED


@pytest.mark.parametrize(
    ("files", "oldest", "newest"),
    [
        ({**LOOSE, "requirements-a.txt": "tensorflow==2.8", "requirements-b.txt": "tensorflow==2.15"}, (2, 8), (2, 15)),
        ({"requirements.txt": "tensorflow>=2.4\ntensorflow-macos==2.9; sys_platform == 'darwin'"}, (2, 4), NEWEST),
        ({"uv.lock": LOCK + '\n[[package]]\nname = "tensorflow"\nversion = "2.20.0"\n'}, (2, 15), (2, 20)),
        ({"uv.lock": LOCK, "src/requirements.txt": "tensorflow<2"}, OLDEST, (1, 999)),
        ({"setup.py": 'setup(install_requires=["tensorflow==1.15" if old else "tensorflow==2.7"])'}, (1, 15), (2, 7)),
        ({"Dockerfile": "FROM registry.invalid/nvidia/tensorflow:23.03-tf1-py3"}, (1, 0), (1, 999)),
        ({"Dockerfile": "FROM tensorflow/serving:2.3.0\nFROM tensorflow/tensorflow:latest"}, OLDEST, NEWEST),
        ({"ci.yml": "steps:\n  - tensorflow=2.3", "environment.yml": "dependencies: [tensorflow=2.3"}, OLDEST, NEWEST),
    ],
)
def test_what_is_open_stays_open(tmp_path, files, oldest, newest):
    assert target(tmp_path, files) == Target(oldest, newest)


@pytest.mark.parametrize(
    ("files", "keras_2"),
    [
        ({"requirements.txt": "tensorflow>=2.16\ntf_keras"}, True),
        ({"requirements.txt": "Keras==2.2.4"}, True),
        ({**LOOSE, "Dockerfile": "FROM python\nENV A=b TF_USE_LEGACY_KERAS=1"}, True),
        ({"environment.yml": "dependencies: [tensorflow]\nvariables:\n  TF_USE_LEGACY_KERAS: 1"}, True),
        ({"Dockerfile": "ENV TF_USE_LEGACY_KERAS 0"}, False),
        ({"requirements.txt": "keras==3.4.1\ntensorflow==2.17.0\ntf_keras==2.17.0"}, False),
        ({**LOOSE, "uv.lock": '[[package]]\nname = "tf-keras"\nversion = "2.17.0"\n'}, False),
    ],
)
def test_keras_2(tmp_path, files, keras_2):
    assert target(tmp_path, files).keras_2 == keras_2


COMPILES_OUTSIDE = """\
import tensorflow as tf
with tf.distribute.MirroredStrategy().scope():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(data)
"""


@pytest.mark.parametrize(
    ("magic", "crashes"),
    [("%env TF_USE_LEGACY_KERAS=1", False), ("!pip install keras==2.15", False), ("%env TF_USE_LEGACY_KERAS=0", True)],
)
def test_a_notebook_switches_to_keras_2(tmp_path, magic, crashes):
    report = tflint_perf.check_source(notebook(magic, COMPILES_OUTSIDE), tmp_path / "a.ipynb")
    assert [finding.code for finding in report.findings] == ["TFP002"] * crashes


def test_damaged_files_never_stop_a_check(tmp_path):
    rng, results = random.Random(0), set()
    for number, files in enumerate(PINS * 12):
        damaged = {}
        for name, text in files.items():
            at = rng.randrange(len(text))
            damaged[name] = text[:at] + rng.choice(["", *"\"'[]{}:=\n\0\\$*&"]) + text[at + rng.randrange(4) :]
        results.add(found := target(tmp_path / str(number), damaged))
        assert found.oldest <= found.newest
    assert {PINNED, Target()} <= results


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("environment.yml", "```yaml\ndependencies:\n  - tensorflow=2.15\n```"),
        ("setup.py", "print 'old'\nsetup(install_requires=['tensorflow==2.15'])"),
        ("Pipfile", "[packages]\ntensorflow = ==2.15"),
        ("setup.cfg", "install_requires = tensorflow==2.15"),
    ],
)
def test_a_file_that_cannot_be_parsed_gets_a_note(tmp_path, name, text):
    write(tmp_path, {".git/HEAD": "", name: text})
    (note,) = tflint_perf.check_source(COMPILES_OUTSIDE, tmp_path / "a.py").notes
    assert f"{name}: not used for the TensorFlow version, because it cannot be parsed: " in note


def without_braces(glob):
    if not (group := re.search(r"\{(.*?)\}", glob)):
        return [glob]
    return [each for choice in group[1].split(",") for each in without_braces(glob.replace(group[0], choice, 1))]


def test_the_server_watches_what_is_read():
    watched = GitIgnoreSpec.from_lines(each for glob in GLOBS for each in without_braces(glob))
    names = {name for files in PINS for name in files} | {"labels/1.txt"}
    assert {name for name in names if not watched.match_file(name)} == {"pins.txt", "ci/pins.txt", "labels/1.txt"}
