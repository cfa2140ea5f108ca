"""Runs the fixtures of TFP004 and TFP005 on real TensorFlow, after their fixes and, to compare weights, before."""

import shutil
from pathlib import Path

import pytest

from tflint_perf.confirming.protocol import HostCall, HostOp, RunRequest, SparseReduce, Step, TableGradient
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.verify.comparison import compare
from tflint_perf.confirming.verify.trials import run_trial

pytestmark = pytest.mark.tensorflow
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def copy(folder):
    """Copies a fixture into the working directory, and returns its script."""

    def script(name):
        if (FIXTURES / name).is_dir():
            shutil.copytree(FIXTURES / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.fixed.py"))
            return folder / "train.py"
        return Path(shutil.copy(FIXTURES / f"{name}.py", folder))

    return script


def train(script, python, like=None):
    request = RunRequest(python, script)
    trial = run_trial(like.to_follow(request) if like else request, RunListener())
    assert (trial.run.ending, trial.run.crash) == ("finished", None), trial.run.output
    assert len(trial.run.of(Step)) > 1
    return trial


def assert_same_weights(before, after):
    """With no control run, any difference beyond rounding is "cannot tell"."""
    answer = compare(before.results, after.results, lambda disturbed: None, str)
    assert (answer.kind, answer.reason.startswith("weights")) == ("same result", True), answer


def sparse_ops(trial):
    return {event.ops for event in trial.run.of(SparseReduce) if event.ops}


def test_dropping_explicit_ops_ends_with_the_same_weights(copy, fix, tf_python):
    script = copy("sparse_allreduce/fix_explicit_ops")
    before = train(script, tf_python)
    assert fix().returncode == 0
    after = train(script, tf_python, before)
    assert (sparse_ops(before), sparse_ops(after)) == ({"HierarchicalCopyAllReduce"}, {"CollectiveAllReduce"})
    assert_same_weights(before, after)


@pytest.mark.parametrize(
    ("name", "python"),
    [
        ("fix_small_tables_under_fit", "tf_python"),
        ("fix_small_tables_under_fit", "tf215_python"),
        ("fix_small_table_in_custom_loop", "tf_python"),
    ],
)
def test_a_dense_gradient_trains_as_the_sparse_one_did_under_sgd(copy, fix, request, python, name):
    script, python = copy(f"sparse_allreduce/{name}"), request.getfixturevalue(python)
    before = train(script, python)
    assert fix("--unsafe").returncode == 0
    after = train(script, python, before)
    assert (sparse_ops(before), sparse_ops(after)) == ({"CollectiveAllReduce"}, set())
    assert_same_weights(before, after)


def test_the_multi_worker_strategy_trains(copy, fix, tf215_python):
    script = copy("sparse_allreduce/fix_old_tensorflow")
    assert fix("--unsafe").returncode == 0
    gradients = train(script, tf215_python).run.of(TableGradient)
    assert {event.strategy.name for event in gradients} == {"MultiWorkerMirroredStrategy"}


def test_the_estimator_takes_the_interval(copy, fix, tf215_python):
    script = copy("always_on_host_call/fix_config_in_reach")
    assert fix("--unsafe").returncode == 0
    assert [event.every for event in train(script, tf215_python).run.of(HostCall)] == [100]


@pytest.mark.parametrize(("params", "runs"), [("", []), ("params={'use_host_call': True}, ", [4])])
def test_the_switch_is_off_until_it_is_set(copy, fix, tf215_python, params, runs):
    script = copy("always_on_host_call/fix_switch_in_params")
    assert fix("--unsafe").returncode == 0
    script.write_text(script.read_text().replace("use_tpu=", f"{params}use_tpu="))
    assert [event.runs for event in train(script, tf215_python).run.of(HostCall)] == runs


# Only TensorFlow 2.15 comes with TensorBoard, which the callback needs.
@pytest.mark.parametrize(
    ("name", "python", "suppressed"), [("fix_ops_in_step", "tf_python", 1), ("fix_keras_step", "tf215_python", 0)]
)
def test_host_ops_in_a_step_become_conditional(copy, fix, request, name, python, suppressed):
    script = copy(f"always_on_host_call/{name}")
    assert fix("--unsafe").returncode == 0
    ops = train(script, request.getfixturevalue(python)).run.of(HostOp)
    assert {op.op for op in ops if op.conditional} == {"WriteSummary", "PrintV2"}
    assert len({op.stack[0] for op in ops if not op.conditional}) == suppressed
