"""Ways of writing a program that the index and the summaries must see through, and work that they must spare."""

import pytest
from fixture_programs import check, places, write_project

from tflint_perf.engine import workers
from tflint_perf.source.tree import SourceTree

MODEL = 'import tensorflow as tf\nnet = tf.keras.Sequential()\nnet.compile("adam", "mse")\n'
LOOP = "for x, y in batches:\n    net.fit(x, y)\n"
UNCALLED = MODEL + "def train(xs):\n    for x in xs:\n        net.fit(x)\n"
AGENT = MODEL + "class Agent:\n    def learn(self, x):\n        net.fit(x)\n"
STEP = MODEL + "def step(x):\n    net.fit(x)\n"


def codes(tmp_path, files):
    write_project(tmp_path, files)
    report = check(tmp_path)
    assert report == check(tmp_path, prune=False)
    return [finding.code for finding in report.findings]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": 'def banner(a):\n    print(f"{"# params":<20} {a}")\n' + UNCALLED},
        {"a.py": 'def banner(a):\n    print(f"{a.split("(")[0]}")\n' + UNCALLED},
        {"a.py": MODEL + "for x in xs:\n    net.\\\n        fit(x)\n"},
        {"a.py": MODEL + "class A:\n  class B:\n    def go(self, xs):\n      for x in xs:\n        net.fit(x)\n"},
        {"a.py": MODEL + "step = net.fit\nfor x in xs:\n    step(x)\n"},
        {"a.py": MODEL + "for x in xs:\n    getattr(net, 'fit')(x)\n"},
        {"a.py": STEP + "list(map(step, xs))\n"},
        {
            "a.py": STEP + "import loops\nloops.each(step)\n",
            "loops.py": "def each(f):\n    for x in xs:\n        f(x)\n",
        },
        {
            "a.py": AGENT + "from loops import Trainer\nTrainer(Agent()).run()\n",
            "loops.py": "class Trainer:\n    def __init__(self, agent):\n        self.agent = agent\n"
            "    def run(self):\n        for x in xs:\n            self.once(x)\n"
            "    def once(self, x):\n        self.agent.learn(x)\n",
        },
        {
            "a.py": AGENT + "    def train(self):\n        work(self)\nfrom loops import work\n",
            "loops.py": "def work(agent):\n    for x in xs:\n        agent.learn(x)\n",
        },
        {
            "a.py": "import pkg\nfor x in xs:\n    pkg.steps.go(x)\n",
            "pkg/__init__.py": "from . import inner as steps\n",
            "pkg/inner.py": "from .deep import step as go\n",
            "pkg/deep.py": STEP,
        },
        {
            "a.py": "from pkg import *\nfor x in xs:\n    step(x)\n",
            "pkg/__init__.py": "from .deep import *\n",
            "pkg/deep.py": STEP,
        },
        {
            "a.py": "import b\nfor x in xs:\n    b.go(x)\n",
            "b.py": "import a, c\ngo = c.step\n",
            "c.py": "import a\n" + STEP,
        },
        {
            "a.py": "from shim import K\nnet = K.Sequential()\n" + LOOP,
            "shim.py": "import tensorflow\nK = tensorflow.keras\n",
        },
        {
            "a.py": MODEL + "class Job:\n    def __init__(self):\n        self.rows = None\n    def load(self):\n"
            "        self.rows = read()\njob = Job()\njob.load()\nif job.rows is not None:\n"
            "    for x in job.rows:\n        net.fit(x)\n"
        },
        {"a.py": MODEL + "def same(x):\n    return x\nfor x in xs:\n    same(net).fit(x)\n"},
        {"a.py": MODEL + "assert __name__ == 'helper'\n" + LOOP},
    ],
    ids=[
        *("hash in f-string", "bracket in f-string", "dot ends the line", "nested class", "bound method", "getattr"),
        *("map", "function handed on", "object handed on", "self handed on", "re-exports", "stars", "cycle", "shim"),
        *("filled later", "identity", "assert that cannot hold"),
    ],
)
def test_the_finding_is_seen(tmp_path, files):
    assert codes(tmp_path, files) == ["TFP001"]


@pytest.mark.parametrize(
    "helper",
    [
        "def stages():\n    return range(3)\n",
        "def config():\n    return {'rounds': 3}\ndef stages():\n    return range(config()['rounds'])\n",
        "class Plan:\n    def __init__(self):\n        self.n = 3\n    def all(self):\n        return range(self.n)\n"
        "def stages():\n    return Plan().all()\n",
    ],
    ids=["range", "dict", "object"],
)
def test_a_skipped_call_is_followed_once_it_bounds_a_loop(tmp_path, helper):
    loop = "import plan\nfor _ in plan.stages():\n    net.fit(x)\n"
    assert codes(tmp_path, {"a.py": MODEL + loop, "plan.py": helper}) == []


def test_the_third_call_of_a_builder_is_followed_when_its_constants_differ(tmp_path):
    text = """\
import tensorflow as tf
def layer(kind):
    return tf.keras.layers.Embedding(90000, 64) if kind == "table" else tf.keras.layers.Dense(4)
def block(kind):
    return layer(kind)
with tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.NcclAllReduce()).scope():
    net = tf.keras.Sequential([block("dense"), block("dense"), block("dense"), block("table")])
    net.compile("sgd", "mse")
net.fit(x)
"""
    assert codes(tmp_path, {"a.py": text}) == ["TFP004"]


@pytest.mark.parametrize(
    ("start", "advance", "use", "code"),
    [
        ("self.value = 0", "self.value += 1", "traced(state.value)", "TFP012"),
        ("self.value = []", "self.value.append(read())", "net.predict(np.array(state.value))", "TFP010"),
        ("self.value = None", "self.value = read()", "net.predict(state.value)", "TFP010"),
        ("pass", "self.value = read()", "net.predict(state.value)", "TFP010"),
    ],
    ids=["counter", "list", "None", "unset"],
)
def test_a_skipped_write_is_followed_once_a_rule_looks_at_it(tmp_path, start, advance, use, code):
    text = f"""\
import numpy as np
class State:
    def __init__(self):
        {start}
    def advance(self):
        {advance}
    def train(self):
        net.fit(x)
traced = tf.function(print)
state = State()
while more():
    state.advance()
    {use}
"""
    assert codes(tmp_path, {"a.py": MODEL + text}) == [code]


def test_a_repeated_build_makes_its_own_variables(tmp_path):
    head = """\
import tensorflow as tf
class Scale(tf.keras.layers.Layer):
    def build(self, shape):
        self.w = self.add_weight(shape=shape)
def make():
    x = tf.keras.Input((4,))
    return tf.keras.Model(x, Scale()(x))
make(), make(), make()
"""
    job = "with tf.distribute.MirroredStrategy().scope():\n    net = make()\n    net.compile('sgd')\nnet.fit(x)\n"
    assert codes(tmp_path, {"a.py": head + 4 * job}) == []


def test_a_repeated_call_does_not_lend_its_layers_to_another_strategy(tmp_path):
    head = """\
import tensorflow as tf
class Scale(tf.keras.layers.Layer):
    def build(self, shape):
        self.w = self.add_weight(shape=shape)
def scale(x):
    return Scale()(x)
def make():
    x = tf.keras.Input((4,))
    return tf.keras.Model(x, scale(scale(scale(scale(x)))))
"""
    job = "with tf.distribute.MirroredStrategy().scope():\n    net = make()\n    net.compile('sgd')\nnet.fit(x)\n"
    assert codes(tmp_path, {"a.py": head + 4 * job}) == []


@pytest.mark.parametrize("switch", ["net.compile('sgd', run_eagerly=True)", "net.run_eagerly = True"])
def test_the_layers_that_a_fix_would_trace_are_followed(tmp_path, switch):
    text = f"""\
import tensorflow as tf
class Gate(tf.keras.layers.Layer):
    def call(self, x):
        return x.numpy()
def block(width):
    return Gate()
net = tf.keras.Sequential([block(4)])
net.compile('sgd')
{switch}
net.fit(x)
"""
    assert codes(tmp_path, {"a.py": text}) == ["TFP013"]
    assert "only eagerly" in check(tmp_path).findings[0].no_fix_reason


def test_a_module_that_meets_no_trigger_is_not_run(tmp_path, monkeypatch):
    write_project(tmp_path, {"a.py": MODEL + "for x in xs:\n    print(x)\nnet.fit(xs)\n"})
    monkeypatch.setattr(workers, "analyse", lambda *task: pytest.fail("it was analysed"))
    assert check(tmp_path).findings == ()


def test_code_that_cannot_matter_is_not_parsed_by_libcst(tmp_path, monkeypatch):
    files = {"a.py": MODEL + "import plots\nplots.draw(1)\n" + LOOP, "plots.py": "def draw(x):\n    print(x)\n"}
    write_project(tmp_path, files)
    parsed, parse = [], SourceTree.__init__
    monkeypatch.setattr(SourceTree, "__init__", lambda tree, document: parsed.append(document) or parse(tree, document))
    assert len(check(tmp_path).findings) == 1
    assert [document.path.name for document in parsed] == ["a.py"]


def test_a_file_is_reported_when_the_damage_is_in_its_import(tmp_path):
    assert codes(
        tmp_path, {"a.py": "\x1b[31mimport tensorflow as tf\x1b[0m\n@tf.function\ndef f(x): pass\nf(1)\n"}
    ) == ["TFP000"]


@pytest.mark.parametrize(
    ("name", "extra", "is_checked"),
    [
        (
            "train_and_test.py",
            "class VAE(tf.keras.Model):\n    def test_step(self, data):\n        assert data\n",
            True,
        ),
        ("train_test.py", "def test_model():\n    print(1)\n", True),
        ("train_test.py", "def test_model():\n    assert net\n", False),
        ("test_net.py", "import pytest\n", False),
        ("net_test.py", "class NetTest(tf.test.TestCase):\n    pass\n", False),
        ("train.py", "import pytest\n", True),
    ],
)
def test_only_evidence_makes_a_unit_test(tmp_path, name, extra, is_checked):
    write_project(tmp_path, {name: MODEL + LOOP + extra})
    assert places(check(tmp_path), tmp_path) == ({(name, 5, "fit-in-loop")} if is_checked else set())


def test_a_broken_file_that_imports_keras_is_reported_whatever_it_holds(tmp_path):
    assert codes(tmp_path, {"a.py": "from keras import utils\nfor name in raw names:\n    pass\n"}) == ["TFP000"]
