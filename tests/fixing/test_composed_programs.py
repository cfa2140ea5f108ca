"""Fixes programs that are composed from ordinary parts, and runs them before and after on real TensorFlow."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from composed_programs import compose
from fixture_fixes import apply, plan_for
from fixture_programs import write_project

from tflint_perf.settings import Options

pytestmark = pytest.mark.tensorflow
RUNNER = Path(__file__).with_name("train_pairs.py")
PROGRAMS = compose(int(os.environ.get("TFLINT_PERF_TEST_SEED", "0")))
UNSAFE_STEPS_RUN = 30


@pytest.fixture(scope="module")
def fixes(tmp_path_factory):
    """The scripts before and after, and the fixes, of each program that gets any."""
    found = {}
    for name, text in PROGRAMS.items():
        root = tmp_path_factory.mktemp(name)
        write_project(root, {"main.py": text})
        plan = plan_for(root, Options())
        assert plan.declined == (), text
        if plan.changes:
            apply(plan)
            (root / "before.txt").write_text(text, encoding="utf-8")
            found[name] = str(root / "before.txt"), str(root / "main.py"), [finding.fix for finding in plan.fixed]
    return found


@pytest.fixture(scope="module")
def safe(fixes):
    return [name for name, (*_, made) in fixes.items() if all(fix.safety == "safe" for fix in made)]


@pytest.fixture(scope="module")
def unsafe_steps(fixes, safe):
    """Those whose description warns of no change that the program does make."""
    warnings = ("random numbers", "a graph would", "a graph may not see", "not notice", "back as tensors")
    steps = [name for name in fixes if name.startswith("step") and name not in safe]
    quiet = (name for name in steps if not any(word in fixes[name][2][0].description for word in warnings))
    return list(quiet)[:UNSAFE_STEPS_RUN]


@pytest.fixture(scope="module")
def changed(fixes, safe, unsafe_steps, tf_python, tmp_path_factory):
    """What became of each program whose weights or output are no longer the same."""
    output = tmp_path_factory.mktemp("run") / "outcomes.json"
    scripts = [script for name in (*safe, *unsafe_steps) for script in fixes[name][:2]]
    finished = subprocess.run([tf_python, RUNNER, output, *scripts], capture_output=True, text=True, timeout=1800)
    assert finished.returncode == 0, finished.stderr[-3000:]
    outcomes, found = json.loads(output.read_text(encoding="utf-8")), {}
    for name in (*safe, *unsafe_steps):
        before, after = (outcomes[script] for script in fixes[name][:2])
        assert before.get("error") is None, PROGRAMS[name]
        if error := after.get("error"):
            found[name] = error[:200]
        elif after["numbers"] != pytest.approx(before["numbers"], abs=1e-4):
            found[name] = "other weights"
        elif _words(after["printed"]) != pytest.approx(_words(before["printed"]), abs=0.011):
            found[name] = "other output"
    return found


def _words(printed):
    return [float(word) if word.lstrip("-").replace(".", "", 1).isdigit() else word for word in printed.split()]


def test_no_safe_fix_changes_weights_or_output(safe, changed):
    assert len(PROGRAMS) >= 200
    assert {name: changed[name] for name in safe if name in changed} == {}
    assert len(safe) >= 30
    assert {name.rpartition("_")[0] for name in safe} >= {"step", "distributed_step", "fit", "predict"}


def test_a_traced_step_changes_nothing_that_its_description_leaves_out(unsafe_steps, changed):
    assert {name: changed[name] for name in unsafe_steps if name in changed} == {}
    assert len(unsafe_steps) == UNSAFE_STEPS_RUN
