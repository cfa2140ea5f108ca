"""A program starts as it does for its owner: as a module, as a notebook, or with data that it would download."""

import pytest

from tflint_perf.confirming.protocol import RunRequest
from tflint_perf.confirming.session.entry import Entry
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.engine import Engine
from tflint_perf.settings import Config

AS_MODULE = 'import sys\nassert (__name__, __spec__.name, sys.argv[1:]) == ("__main__", "{}", ["-x"])\n'


def ending(report):
    return report["run"]["ending"], report["run"]["error"]


@pytest.mark.parametrize(
    ("how", "name", "code"),
    [
        (["-m", "app.jobs.train"], "app/jobs/train.py", AS_MODULE.format("app.jobs.train")),
        (["-m", "app"], "app/__main__.py", AS_MODULE.format("app.__main__") + "from .settings import ROWS"),
        (["app/jobs/train.py"], "app/jobs/train.py", AS_MODULE.format("app.jobs.train") + "from .. import settings"),
        (["app/train.py"], "app/train.py", AS_MODULE.format("app.train") + "import app.settings, settings"),
        (["app/train.py"], "app/train.py", "import settings\nassert __spec__ is None"),
    ],
)
def test_a_script_in_a_package(project, plain_python, how, name, code):
    project.write("open('imported', 'w').close()", "app/__init__.py")
    project.write("ROWS = 3", "app/settings.py")
    project.write(code, name)
    before = project.snapshot()
    result = project.run("confirm", *how, "--python", plain_python, "--no-cache", "--", "-x")
    assert result.returncode == 0, result.stderr
    assert project.snapshot() == before


def test_a_modules_findings_include_those_of_the_folders_beside_its_own(project):
    project.write("from agents.dqn import train\ntrain()", "examples/run.py")
    loop = "def train():\n    model = keras.Sequential()\n    while True:\n        model.predict(observe())"
    root = project.folder
    (root / "pyproject.toml").unlink()
    agent = root / project.write(f"import keras\n{loop}", "agents/dqn.py")
    subject = Subject(Engine(Config(), cache=False), Entry(root / "examples/run.py", "examples.run", (root,)))
    assert [(finding.path, finding.code) for finding in subject.report.findings] == [(agent, "TFP010")]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-m", "absent.train"], "finds no module 'absent.train'"),
        (["-m", "train.py"], "is not a module's name"),
        ([], "name either a SCRIPT or -m MODULE"),
        (["tools/train.py", "-m", "train"], "name either a SCRIPT or -m MODULE"),
        (["tools/train.py"], "'app' is the project's own. Run from . with -m MODULE"),
        (["tools/train.py", "--allow-write", "absent.csv"], "name the folder that will hold it"),
    ],
)
def test_what_cannot_be_started(project, plain_python, args, message):
    project.write("", "app/__init__.py")
    project.write("import app", "tools/train.py")
    result = project.run("confirm", *args, "--python", plain_python)
    assert result.returncode == 2
    assert message in result.stderr


def test_without_ipython_a_notebook_runs_as_its_joined_cells(project, plain_python, tmp_path):
    (tmp_path / "site-packages" / "sitecustomize.py").write_text("import sys\nsys.modules['IPython'] = None")
    report = project.confirm(project.notebook("!touch ran\nrows = 3", "display(rows)"), plain_python)
    assert (ending(report), report["run"]["skipped"]) == (("finished", None), ["!touch ran"])


@pytest.mark.tensorflow
def test_a_notebook_runs_in_ipython(project, tf_python):
    project.write("1", "notebooks/data/rows.txt")
    script = project.notebook(
        "\n\n!pip install -q absent && echo next\n%pip install other\n%matplotlib inline\n%load_ext tensorboard",
        "%%bash\npip install \\\n  third\necho script",
        "%cd data\n%env ROWS=3\nname = 'hello'\nsaid = !echo {name} $$ROWS",
        "import asyncio, os\nassert said == ['hello 3'], said\nopen('rows.txt').close()",
        "from __future__ import print_function\nawait asyncio.sleep(0)",
        "%%writefile helper.py\nNAME = __name__\ndef ask(model, rows):\n"
        "    for _ in range(10**7):\n        model.predict(rows, verbose=0)",
        "import helper, tensorflow as tf, time\nassert helper.NAME == 'helper'\nrows = tf.ones((2, 3))\n"
        "model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(3)])\nmodel.compile('sgd', 'mse')\n"
        "helper.ask(model, rows)",
        "!echo one \\\n  two\n@tf.function\ndef step(x):\n    if x[0, 0] > 0:\n        x += time.time()\n    return x\n"
        "for _ in range(10):\n    step(rows)",
        "%%time\n\nfor _ in range(10**7):\n    model.fit(rows, rows, verbose=0)",
        "%%capture\nfor _ in range(10**7):\n    %time model.fit(rows, rows, verbose=0)",
        "raise RuntimeError('the last cell')",
        name="notebooks/train.ipynb",
    )
    before = project.snapshot()
    report = project.confirm(script, tf_python, "--no-cache", "--select", "TFP001,TFP007,TFP010")
    found = [(each["code"], each["cell"], each["line"], each["verdict"]) for each in report["findings"]]
    assert found == [
        ("TFP010", 6, 5, "confirmed"),
        ("TFP007", 8, 6, "confirmed"),
        ("TFP001", 9, 4, "confirmed"),
        ("TFP001", 10, 3, "confirmed"),
    ], report["stderr"]
    assert [command.split()[-1] for command in report["run"]["skipped"]] == [
        "absent",
        "other",
        "tensorboard",
        "third",
    ]
    assert project.snapshot() == before


@pytest.mark.tensorflow
def test_an_error_in_a_cell_names_the_cell(project, tf_python):
    result = project.run("confirm", project.notebook("x = 1", "%env A=1\n1 / 0"), "--python", tf_python)
    assert result.returncode == 2
    assert "train.ipynb:cell 2:2\n  ZeroDivisionError" in result.stderr


@pytest.mark.tensorflow
@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_data_sets_are_made_up_unless_they_are_cached(project, python, tmp_path, monkeypatch):
    (tmp_path / "keras" / "datasets").mkdir(parents=True)
    (tmp_path / "keras" / "datasets" / "mine.npz").write_text("cached")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras"))
    run = smoke_run(RunRequest(python, project.folder / project.add("loads_data_sets.py")), RunListener())
    assert (run.crash, run.ending) == (None, "finished")
    names = [what.split()[3] for what in run.simulated]
    assert names[:2] == ["keras.datasets.mnist,", "keras.datasets.fashion_mnist,"]


@pytest.mark.tensorflow
def test_another_back_end_of_keras_is_refused_at_once(project, tf_python, tmp_path):
    # Keras's NumPy back end needs JAX, so this Keras only says that it has another.
    project.write("class Layer:\n    def __init__(self): ...", "../site-packages/keras/layers.py")
    project.write("def backend():\n    return 'jax'", "../site-packages/keras/backend.py")
    project.write("from . import backend, layers", "../site-packages/keras/__init__.py")
    script = project.write("import keras\nkeras.layers.Layer()\nraise RuntimeError('it ran on')")
    result = project.run("confirm", script, "--python", tf_python, PYTHONPATH=str(tmp_path / "site-packages"))
    assert result.returncode == 2
    assert "runs Keras on jax" in result.stderr
