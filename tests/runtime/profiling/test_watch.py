"""`watch()` on planted costs. One TensorFlow process runs every case."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("scripts") / "watched.py"
LINES = {line.rpartition("  # ")[2]: number for number, line in enumerate(SCRIPT.read_text().split("\n"), 1)}


@pytest.fixture(scope="module", params=["tf_python", "tf215_python"])
def results(request, tmp_path_factory, with_package):
    python, folder = request.getfixturevalue(request.param), tmp_path_factory.mktemp("watched")
    shutil.copy(SCRIPT, folder)
    environment = {**with_package, "TFLINT_PERF_DEBUG": "1"}
    done = subprocess.run([python, SCRIPT.name], cwd=folder, env=environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return {**json.loads((folder / "results.json").read_text()), "stderr": done.stderr.decode()}


@pytest.mark.tensorflow
class TestWithTensorFlow:
    @pytest.mark.parametrize(
        ("name", "kind", "words"),
        [
            ("predict", "call-setup", "each `predict`"),
            ("callback", "callback", "Reporter.on_train_batch_end"),
            ("sequence", "input", "__getitem__"),
            ("python map", "input", "`fetch`, which the input pipeline runs in Python"),
            ("stage", "input", "Map stage"),
            ("generator", "input", "`batches`"),
            ("release", "input", "freeing a dataset's iterator"),
            ("release in fit", "input", "freeing a dataset's iterator"),
            ("release after fit", "input", "freeing a dataset's iterator"),
            ("mirrored release", "input", "freeing a dataset's iterator"),
            ("rows", "eager", "ops one by one"),
            ("shape", "tracing", "the shape of `rows` went from (11, 4) to (12, 4)"),
            ("value", "tracing", "`rate` went from"),
            ("xla", "tracing", "XLA compiling `score` again, because the shape of `rows`"),
            ("host", "host", "`simulate`"),
            ("compute", "compute", "arithmetic"),
        ],
    )
    def test_the_first_cost_is_the_planted_one(self, results, name, kind, words):
        costs = results[name]["costs"]
        assert (costs[0]["kind"], costs[0]["path"], costs[0]["line"]) == (kind, SCRIPT.name, LINES[name]), costs
        assert words in costs[0]["what"]
        assert costs[0]["share"] > 0.4
        assert 0.98 < sum(cost["share"] for cost in costs) < 1.000001

    def test_an_eager_step_is_one_cost_with_many_lines(self, results):
        first = results["eager"]["costs"][0]
        assert (first["kind"], first["cause"], first["rule"]) == ("eager", "step", "TFP008")
        assert len(first["lines"]) > 1

    def test_an_eager_step_of_large_ops_is_compute(self, results):
        first = results["large eager"]["costs"][0]
        assert (first["kind"], first["layers"][0]["name"]) == ("compute", "MatMul ops")

    def test_the_bound_takes_in_gradients_that_a_graph_would_prune(self, results):
        def beyond_its_share(case):
            eager = next(cost for cost in results[case]["costs"] if cost["kind"] == "eager")
            return 1 - 1 / eager["max_speedup"] - eager["share"]

        # One of the three products is unwanted.
        assert beyond_its_share("large eager") < 0.15 < beyond_its_share("unwanted gradient")

    def test_a_healthy_program_is_told_its_largest_layer(self, results):
        assert "the model's own arithmetic" in results["compute"]["answer"]
        assert results["compute"]["costs"][0]["layers"][0]["name"] == "`widest`"

    def test_findings_have_verdicts_and_shares(self, results):
        def weighed(case):
            return {each["code"]: each for each in results[case]["findings"] if each["verdict"] == "confirmed"}

        assert weighed("predict")["TFP010"]["share"] > 0.4
        assert weighed("eager")["TFP008"]["share"] > 0.4
        assert weighed("host")["TFP008"]["share"] < 0.3
        assert {each["share"] for each in results["callback"]["findings"]} == {None}

    def test_fit_in_a_loop_is_not_blamed_for_a_wait_that_each_epoch_has(self, results):
        report = results["release after fit"]
        [finding] = (each for each in report["findings"] if each["line"] == LINES["release after fit"])
        assert finding["code"] == "TFP001"
        assert finding["evidence"].endswith("6 times from this line, with 4 steps per call")
        assert finding["share"] + report["costs"][0]["share"] <= 1

    def test_ctrl_c_while_an_iterator_is_freed_is_not_lost(self, results):
        assert results["interrupted release raised"]

    def test_nothing_is_cut_or_simulated(self, results):
        report = results["callback"]
        assert (report["steps"], report["projected_steps"]) == (11, 11)  # The first of 12 is the warm-up.
        assert report["step_seconds"] > 0.1
        assert (report["run"]["ending"], report["run"]["simulated"]) == ("finished", [])

    def test_short_steps_are_all_counted(self, results):
        # The warm-up is the first step, and up to two that trace again.
        assert (results["short steps"]["steps"], results["short batches"]["steps"]) == (1497, 1502)

    def test_short_epochs_are_all_counted_and_a_late_callback_is_seen(self, results):
        report = results["short epochs"]
        assert (report["steps"], report["projected_steps"]) == (999, 999)
        assert next(cost["share"] for cost in report["costs"] if cost["line"] == LINES["late pause"]) > 0.1

    def test_a_batch_that_traces_in_a_late_epoch_is_counted(self, results):
        assert results["late trace"]["steps"] == 999
        assert "tracing" in (cost["kind"] for cost in results["late trace"]["costs"])

    def test_short_epochs_that_end_early_are_scaled_to_their_plan(self, results):
        assert results["short epochs, cut"]["steps"] == 754
        assert results["short epochs, cut"]["projected_steps"] == pytest.approx(999, abs=15)

    @pytest.mark.parametrize("name", ["two functions", "layer"])
    def test_familiar_calls_from_one_line_are_told_apart(self, results, name):
        assert [phase["steps"] for phase in results[name]["phases"]] == [299, 199]

    def test_a_familiar_call_that_raises_leaves_the_count_right(self, results):
        assert results["caught error"]["steps"] == 299

    def test_the_chores_between_steps_pass_by_the_hooks(self, results):
        assert [results[f"hooks of {name}"] for name in ("assign", "gather", "next")] == [0, 0, 0]
        assert results["hooks of new variable"] > 0

    def test_graph_calls_are_timed_again_after_a_fit_that_fails(self, results):
        assert results["steps after a failed fit"]["steps"] == 29

    def test_a_block_can_end_inside_a_fit(self, results):
        assert results["ended inside fit"]["steps"] == 4

    def test_familiar_steps_count_against_a_profiler_that_starts_late(self, results):
        [finding] = (each for each in results["late profiler"]["findings"] if each["line"] == LINES["late profiler"])
        assert (finding["code"], finding["verdict"]) == ("TFP006", "confirmed")

    def test_a_rare_cost_among_short_steps_is_seen(self, results):
        costs = results["short steps"]["costs"]
        assert next(cost["share"] for cost in costs if cost["line"] == LINES["short steps"]) > 0.2
        assert "the shape of `rows`" in next(cost["what"] for cost in costs if cost["kind"] == "tracing")

    def test_growing_memory_has_its_line(self, results):
        assert 2e6 < results["memory"]["bytes_per_step"] < 8e6
        assert results["memory"]["memory"]["line"] == LINES["memory"]
        assert results["compute"]["bytes_per_step"] == 0

    def test_the_weights_stay_equal(self, results):
        watched, plain, other_seed = results["weights"]
        assert watched == plain != other_seed

    def test_it_neither_imports_tensorflow_nor_leaves_a_hook(self, results):
        assert (results["imported early"], results["unhooked"], results["wrappers left"]) == (False, True, [])

    def test_blocks_nest(self, results):
        assert results["inner"]["steps"] == results["outer"]["steps"] == 47

    def test_it_gives_way_to_the_programs_profiler(self, results):
        assert (results["own traces"], results["profiler"]["steps"]) == (1, 23)
        assert results["stderr"].count("Profiler session started") <= 2  # The script starts two of its own.

    @pytest.mark.parametrize(
        ("name", "ending", "raised"),
        [("interrupt", "interrupted", "KeyboardInterrupt"), ("error", "crashed", "ZeroDivisionError")],
    )
    def test_it_reports_and_lets_the_exception_pass(self, results, name, ending, raised):
        assert (results[name]["run"]["ending"], results[name]["steps"]) == (ending, 10)
        assert results[f"{name} raised"] == raised

    def test_its_own_failure_does_not_stop_the_training(self, results):
        assert results["weights after a failure"] == results["weights"][1]
        assert any("an error of its own" in caveat for caveat in results["own failure"]["caveats"])
        assert "could not make its report" in results["failed report"]["caveats"][0]


def run_without_tensorflow(project, code):
    return subprocess.run([sys.executable, project.write(code)], capture_output=True, text=True, timeout=120)


def test_a_block_without_a_model_says_so(project):
    done = run_without_tensorflow(project, "import tflint_perf\nwith tflint_perf.watch():\n    print('ran')\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("ran\n\nNothing was measured")


def test_bad_settings_cost_only_the_findings(project):
    (project.folder / "pyproject.toml").write_text("[tool.tflint-perf]\nselect = 3\n")
    done = run_without_tensorflow(project, "import tflint_perf\nwith tflint_perf.watch():\n    pass\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert "The code was not checked" in done.stdout
    assert "pyproject.toml" in done.stdout


def test_the_report_is_not_ready_inside_the_block(project):
    done = run_without_tensorflow(
        project, "import tflint_perf\nwith tflint_perf.watch(show=False) as w:\n    w.report\n"
    )
    assert "TflintPerfError: the report is ready only when" in done.stderr


def test_code_from_a_prompt_can_be_watched():
    code = "import tflint_perf\nwith tflint_perf.watch(): pass"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Nothing was measured" in done.stdout
    assert "not checked" not in done.stdout


def test_the_sampler_survives_frames_that_are_freed_under_it():
    done = subprocess.run([sys.executable, SCRIPT.with_name("racing_the_sampler.py")], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
