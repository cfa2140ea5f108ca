"""`%load_ext tflint_perf` and `%%tflint_profile` in a real Jupyter kernel."""

import json
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.tensorflow

LOOP = "print('started', flush=True)\nfor tick in range(int(os.environ['PASSES'])):\n    act(np.random.rand(1, 4))"
CELLS = {
    "before": "import os, time\nimport numpy as np\nimport tensorflow as tf\nos.environ['PASSES'] = '2'",
    "load": "%load_ext tflint_perf",
    "model": "model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])\nx = np.ones((1, 4))",
    "function": "\n\n%env UNUSED=1\ndef act(row):\n    return model.predict(row, verbose=0)",
    "loop": LOOP,
    "loop again": LOOP,
    "broken": "for for",
    "profile": "%%tflint_profile\nfor _ in range(8):\n    act(x)\nanswer = 41\nanswer + 1",
    "kept": "answer",
    "failing": "%%tflint_profile\n\nfor _ in range(6):\n    model(x)\n    time.sleep(0.1)\n1 / 0",
    "arguments": "%%tflint_profile --fast\npass",
    "timed": "%%time\nimport tflint_perf\nwith tflint_perf.watch():\n    for _ in range(6):\n"
    "        model(x)\n        time.sleep(0.1)",
    "module": "import helper\nhelper.train(model)",
    "unload": "%unload_ext tflint_perf",
    "unloaded": "for tick in range(int(os.environ['PASSES'])):\n    model.predict(np.random.rand(1, 4), verbose=0)",
}
HELPER = """\
import numpy as np


def train(model):
    model.compile("sgd", "mse")
    for _ in range(len(model.name) // 5):
        model.fit(np.ones((1, 4)), np.ones((1, 1)), verbose=0)
"""


@pytest.fixture(scope="module")
def outputs(tf_python, tmp_path_factory, with_package):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "cells.json").write_text(json.dumps(CELLS))
    (folder / "helper.py").write_text(HELPER)
    (folder / "pyproject.toml").write_text('[tool.tflint-perf]\nmin-impact = "low"\n')
    own = {name: str(folder / ".jupyter") for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR")}
    command = [tf_python, Path(__file__).with_name("scripts") / "drive_kernel.py"]
    done = subprocess.run(command, cwd=folder, env={**with_package, **own}, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return json.loads((folder / "outputs.json").read_text())


def printed(output):
    return re.sub(
        r"\x1b\[[\d;]*m", "", "".join(content["text"] for kind, content in output["shown"] if kind == "stream")
    )


def displayed(output):
    [data] = [content["data"] for kind, content in output["shown"] if kind == "display_data"]
    return " ".join(data["text/plain"].split()), data["text/html"]


def test_a_finding_that_spans_cells_comes_before_the_cell_runs(outputs):
    assert "TFP" not in printed(outputs["function"])
    text = printed(outputs["loop"])
    assert "session.ipynb:cell 4:5:12: TFP010" in text
    assert "session.ipynb:cell 5:2" in text
    assert text.index("TFP010") < text.index("started")


def test_each_finding_is_shown_once(outputs):
    assert printed(outputs["loop again"]) == "started\n"
    assert "TFP010" not in printed(outputs["profile"])


def test_a_syntax_error_is_left_to_ipython(outputs):
    assert (outputs["broken"]["reply"]["ename"], printed(outputs["broken"])) == ("SyntaxError", "")


def test_findings_in_an_imported_module_are_shown(outputs):
    assert "helper.py:7:9: TFP001" in printed(outputs["module"])


def test_the_profile_is_inline_and_names_the_line_of_an_earlier_cell(outputs):
    text, html = displayed(outputs["profile"])
    assert "setting up each `predict`, at session.ipynb:cell 4:5." in text
    assert "cell 4:5 TFP010 predict-in-loop: confirmed" in text
    assert "return model.predict(row, verbose=0)" in html


def test_a_profiled_cell_runs_as_any_other(outputs):
    assert (outputs["profile"]["result"], outputs["kept"]["result"]) == ("42", "41")


def test_a_cell_that_raises_is_still_reported(outputs):
    assert outputs["failing"]["reply"]["ename"] == "ZeroDivisionError"
    assert "at session.ipynb:cell 10:5." in displayed(outputs["failing"])[0]


def test_watch_works_under_the_time_magic(outputs):
    assert "at session.ipynb:cell 12:6." in displayed(outputs["timed"])[0]


def test_the_magic_refuses_arguments(outputs):
    assert "%%tflint_profile takes no arguments" in printed(outputs["arguments"])


def test_unloading_ends_the_checks(outputs):
    assert outputs["unloaded"]["reply"]["status"] == "ok"
    assert "TFP" not in printed(outputs["unloaded"])
