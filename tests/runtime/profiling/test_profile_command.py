"""`tflint-perf profile`, as a user runs it."""

import json
import shutil
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("scripts") / "phases.py"
SAVED = Path(__file__).with_name("profile_version_1.json")
LINES = {line.rpartition("  # ")[2]: number for number, line in enumerate(SCRIPT.read_text().split("\n"), 1)}


@pytest.mark.tensorflow
@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_each_phase_is_cut_and_weighed_at_its_full_length(project, python, with_package):
    shutil.copy(SCRIPT, project.folder)
    before = project.snapshot()
    options = ("--python", python, "--seconds", "1", "--output-format", "json", "--compare", str(SAVED))
    result = project.run("profile", SCRIPT.name, *options, PYTHONPATH=with_package["PYTHONPATH"])
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)

    assert [(cost["kind"], cost["line"]) for cost in report["costs"][:2]] == [
        ("host", LINES["simulator"]),
        ("callback", LINES["callback"]),
    ]
    # The sleeps alone would take 30,000 s and 10,000 s.
    assert 2 < report["costs"][0]["share"] / report["costs"][1]["share"] < 4.5
    assert report["total_seconds"] > 39_000
    assert [phase["trains"] for phase in report["phases"]] == [True, False]
    assert [phase["projected_steps"] for phase in report["phases"]] == pytest.approx([100_000, 300_000], rel=0.01)
    assert all(phase["steps"] < 100 for phase in report["phases"])
    assert (report["run"]["ending"], report["run"]["simulated"]) == ("finished", [])
    assert report["comparison"]["speedup"] == pytest.approx(0.1 / report["step_seconds"])
    assert project.snapshot() == before


@pytest.mark.tensorflow
def test_devices_are_simulated_only_after_the_script_has_failed_without_them(project, tf215_python):
    script = project.write("""
        import time
        import tensorflow as tf

        if not tf.config.list_physical_devices("GPU"):
            raise RuntimeError("no GPU")
        double = tf.function(lambda x: 2 * x)
        for step in range(12):
            double(tf.ones(3))
            time.sleep(0.1)
        raise ValueError("a bug of the script's")
    """)
    result = project.run("profile", script, "--python", tf215_python)
    assert result.returncode == 0, result.stderr
    assert "at train.py:9." in " ".join(result.stdout.split())
    assert "Some of the run was simulated" in result.stdout
    assert "In all" not in result.stdout
    assert "the profile is incomplete, because the script stopped at train.py:10" in result.stderr


@pytest.mark.parametrize(
    ("code", "said"),
    [("print('done')", "before any model had run twice"), ("x = 1\n1 / 0", "the script stopped at train.py:2")],
)
def test_a_run_without_a_step_is_an_error(project, plain_python, code, said):
    result = project.run("profile", project.write(code), "--python", plain_python, "--output-format", "json")
    assert (result.returncode, json.loads(result.stdout)["costs"]) == (2, [])
    assert said in result.stderr


def test_a_bad_profile_to_compare_is_refused_before_the_script_runs(project):
    (project.folder / "old.json").write_text("{")
    result = project.run("profile", project.write("pass"), "--compare", "old.json")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: old.json: not JSON")
