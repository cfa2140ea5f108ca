import pytest
from fixture_programs import check, write_project

from tflint_perf.settings import Options

HEAD = "import tensorflow as tf\nimport matplotlib.pyplot as plt\nnet = tf.keras.Sequential()\n"


def findings(tmp_path, text, **others):
    write_project(tmp_path, {"main.py": HEAD + text, **{f"{name}.py": code for name, code in others.items()}})
    return check(tmp_path, Options(extend_select=("eager-inference",))).findings


@pytest.mark.parametrize(
    ("text", "impact", "reason"),
    [
        ("for i in range(20):\n    net.predict(x[i])\n", "low", "about 20 calls in all"),
        ("for i in range(256):\n    net.predict(x[i])\n", "medium", "about 260 calls in all"),
        ("for i in range(50_000):\n    net.predict(x[i])\n", "high", "about 50,000 calls in all"),
        (
            "for i in range(900):\n    net.predict(x[i])\n    if done():\n        break\n",
            "high",
            "up to 900 calls in all",
        ),
        ("for row in rows[:25]:\n    net.predict(row)\n", "low", "about 25 calls in all"),
        ("for row in rows[100:300]:\n    net.predict(row)\n", "medium", "about 200 calls in all"),
        ("for i, row in enumerate(rows[-9:]):\n    net.predict(row)\n", "low", "about 9 calls in all"),
        ("for row in rows[25:]:\n    net.predict(row)\n", "high", "on every iteration of a loop"),
        ("for row in rows[:-25]:\n    net.predict(row)\n", "high", "on every iteration of a loop"),
        ("for row in rows[0, 25, :]:\n    net.predict(row)\n", "high", "on every iteration of a loop"),
        (
            "import numpy as np\nfor z in np.linspace(0, 1, 7)[::-1]:\n    net.predict(z)\n",
            "low",
            "about 7 calls in all",
        ),
        ("for row in rows:\n    net.predict(row)\n", "high", "on every iteration of a loop"),
        (
            "while more():\n    for i in range(64):\n        net.predict(x[i])\n",
            "high",
            "about 64 calls for each iteration of an outer loop",
        ),
        ("for i in range(800):\n    if i % 10 == 0:\n        net.predict(x[i])\n", "low", "about 80 calls in all"),
        ("for i in range(800):\n    if not i % 10:\n        net.predict(x[i])\n", "low", "about 80 calls in all"),
        ("for i in range(800):\n    if i % 10:\n        net.predict(x[i])\n", "high", "about 800 calls in all"),
        ("for row in rows:\n    net.predict(row)\n    plt.show()\n", "low", "each iteration also draws a figure"),
        (
            "def view(y):\n    plt.imshow(y)\nfor row in rows:\n    view(net.predict(row))\n",
            "low",
            "each iteration also draws a figure",
        ),
        ("for row in rows:\n    net.predict(row)\n    cv2.waitKey(0)\n", "low", "each iteration also waits for a key"),
        (
            "for row in rows:\n    net.predict(row)\n    if cv2.waitKey(0) == 27:\n        break\n",
            "low",
            "each iteration also waits for a key",
        ),
        ("for row in rows:\n    net.predict(row)\n    cv2.waitKey(1)\n", "high", "on every iteration of a loop"),
        ("for r in rows:\n    net.predict(r)\n    if r:\n        plt.show()\n", "high", "on every iteration of a loop"),
        (
            "import os\nfor name in os.listdir('in'):\n    cv2.imwrite(name, net.predict(read(name)))\n",
            "low",
            "it goes once through a folder, and writes a picture of each result",
        ),
        (
            "@tf.function\ndef step():\n    adam.apply_gradients(g)\n"
            "while more():\n    net.predict(draw())\n    for _ in range(5000):\n        step()\n",
            "low",
            "each iteration also runs a whole training loop",
        ),
        ("for _ in range(20):\n    net.fit(x, y)\n", "low", "about 20 calls in all"),
        (
            "import argparse\ncli = argparse.ArgumentParser()\ncli.add_argument('--n', default=20)\n"
            "for _ in range(cli.parse_args().n):\n    net.fit(x, y)\n",
            "medium",
            "once for each of as many epochs as the command line asks for",
        ),
        ("for _ in range(5000):\n    net.fit(x, y)\n", "medium", "each call also does a whole epoch's work"),
        (
            "def run(verbose=False):\n    for x in rows:\n        if verbose:\n            net.predict(x)\nrun()\n",
            "low",
            "no caller passes the `verbose` that leads here",
        ),
        (
            "def run(each=False):\n    for row in rows:\n        if each:\n            net.predict(row)\n",
            "medium",
            "only where a caller passes `each`",
        ),
    ],
)
def test_impact_follows_the_evidence(tmp_path, text, impact, reason):
    (finding,) = findings(tmp_path, text)
    assert (finding.impact, finding.impact_reason) == (impact, reason)


@pytest.mark.parametrize("compiled", ["net.compile('adam', run_eagerly=True)\n", "net.run_eagerly = True\n"])
def test_eager_mode_is_low_where_the_script_never_trains(tmp_path, compiled):
    assert [finding.impact for finding in findings(tmp_path, compiled)] == ["low"]
    assert [finding.impact for finding in findings(tmp_path, compiled + "net.fit(x)\n")] == ["high"]


def test_a_fit_that_takes_its_rows_in_one_step_is_a_batch(tmp_path):
    (finding,) = findings(tmp_path, "for epoch in epochs:\n    x = replay()\n    net.fit(x, batch_size=len(x))\n")
    assert "train_on_batch" in finding.message


def test_a_shared_line_has_the_impact_of_its_worst_caller(tmp_path):
    (finding,) = findings(
        tmp_path,
        "def score(n):\n    for i in range(n):\n        net.predict(x[i])\n",
        demo="import main\nmain.score(9)\n",
        job="import main\nmain.score(9000)\n",
    )
    assert finding.impact == "high"


def test_a_crash_is_high_and_one_that_needs_an_upgrade_is_not(tmp_path):
    text = (
        "adam = tf.keras.optimizers.Adam()\nwith tf.distribute.MirroredStrategy().scope():\n"
        "    net = tf.keras.Sequential()\n    net.compile(adam)\nnet.fit(x)\n"
    )
    assert [finding.impact for finding in findings(tmp_path, text)] == ["high"]
    write_project(tmp_path, {"requirements.txt": "tensorflow==2.12.0\n"})
    assert [finding.impact for finding in findings(tmp_path, text)] == ["medium"]


def test_the_findings_of_one_step_share_a_group(tmp_path):
    text = (
        "def step(x):\n    net.predict(x)\n    net.predict(-x)\n"
        "for row in rows:\n    step(row)\nfor row in rows:\n    net.predict(row)\n"
    )
    first, second, other = (finding.group for finding in findings(tmp_path, text))
    assert first == second != other


def test_fit_in_a_loop_is_low_on_tensorflow_1(tmp_path):
    text = "for x, y in batches:\n    net.fit(x, y)\n"
    assert [finding.impact for finding in findings(tmp_path, text)] == ["high"]
    write_project(tmp_path, {"requirements.txt": "tensorflow==1.15.0\n"})
    assert [finding.impact for finding in findings(tmp_path, text)] == ["low"]


def test_decoding_one_sequence_eagerly_is_low_and_many_are_not(tmp_path):
    text = (
        "net = tf.keras.Sequential([tf.keras.layers.LSTM(8)])\n"
        "def decode(x):\n    for _ in range(longest()):\n        x = net(x).numpy()\n"
        "        if is_end(x):\n            break\n"
    )
    assert [finding.impact for finding in findings(tmp_path, text + "decode(first)\n")] == ["low"]
    assert [finding.impact for finding in findings(tmp_path, text + "for x in xs:\n    decode(x)\n")] == ["high"]


@pytest.mark.parametrize(("weights", "impact"), [("[slope, offset]", "low"), ("net.trainable_weights", "medium")])
def test_a_thousand_steps_on_two_variables_are_low(tmp_path, weights, impact):
    text = (
        "slope, offset, sgd = tf.Variable(0.0), tf.Variable(0.0), tf.keras.optimizers.SGD()\n"
        "for _ in range(1000):\n    with tf.GradientTape() as tape:\n        loss = error()\n"
        f"    sgd.apply_gradients(zip(tape.gradient(loss, {weights}), {weights}))\n"
    )
    assert [finding.impact for finding in findings(tmp_path, text)] == [impact]


def test_eager_mode_is_low_beside_a_step_that_is_eager_anyway(tmp_path):
    text = (
        "tf.config.run_functions_eagerly(True)\nsgd = tf.keras.optimizers.SGD()\n"
        "{}def step(gradients):\n    sgd.apply_gradients(gradients)\nfor each in all_gradients:\n    step(each)\n"
    )
    assert [finding.impact for finding in findings(tmp_path, text.format(""))] == ["low"]
    assert [finding.impact for finding in findings(tmp_path, text.format("@tf.function\n"))] == ["high"]
