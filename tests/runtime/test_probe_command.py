"""`tflint-perf probe`. Only signals are asserted: the ratios depend on the machine."""

import json
import re

import pytest

from tflint_perf.rule_api.rule import all_rules

pytestmark = pytest.mark.tensorflow

NOT_MEASURABLE_ON_A_CPU = {"TFP002", "TFP004", "TFP005", "TFP007", "TFP015", "TFP018", "TFP022"}


def test_every_rule_shows_its_signal_on_the_slow_side_only(project, tf_python):
    result = project.run("probe", "--python", tf_python, "--output-format", "json")
    assert result.returncode == 0, result.stderr
    probes = {probe["code"]: probe for probe in json.loads(result.stdout)["probes"]}

    assert probes.keys() == {rule.code for rule in all_rules()} - {"TFP000"}
    assert [probe for probe in probes.values() if probe["slow"]["verdict"] != "confirmed"] == []
    unrefuted = {code for code, probe in probes.items() if probe["fast"]["verdict"] != "refuted"}
    # These fast sides no longer make the call at all.
    assert unrefuted == {"TFP010", "TFP014", "TFP020", "TFP023", "TFP025", "TFP029"}
    assert {probes[code]["fast"]["verdict"] for code in unrefuted} == {"not-reached"}
    assert [probe for probe in probes.values() if (probe["ratio"] is None) == (probe["not_measurable"] is None)] == []
    assert {code for code, probe in probes.items() if probe["ratio"] is None} <= NOT_MEASURABLE_ON_A_CPU


def test_the_text_gives_the_signal_and_the_ratio_or_why_there_is_none(project, tf_python):
    result = project.run("probe", "predict-in-loop", "TFP005", "--python", tf_python)
    assert result.returncode == 0, result.stderr
    assert "`predict` ran 5 times on one model" in result.stdout
    assert re.search(r"ratio: [\d.]+x \([\d.]+x to [\d.]+x\)", result.stdout)
    assert "not measurable here: the cost is a transfer from a TPU" in result.stdout
    assert re.search(r"Ran on TensorFlow 2\.\d+", result.stdout)
