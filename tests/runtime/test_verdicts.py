"""Each rule's verdicts on real TensorFlow, for findings that the scripts' comments place."""

import re

import pytest

from tflint_perf.confirming import judging
from tflint_perf.confirming.protocol import Lines, RunRequest
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.run import FindingLocation
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.rule_api.rule import all_rules

pytestmark = pytest.mark.tensorflow

EXPECTATION = re.compile(r"\s*# (TFP\d+|every) ([\w-]+)(, seen)?: (.*)")
CODES = [rule.code for rule in all_rules() if judging.check_of(rule.code)]


def check_expectations(script, python, *args):
    expected, seen = [], set()
    for number, line in enumerate(script.read_text().splitlines(), 2):
        if found := EXPECTATION.fullmatch(line):
            location = FindingLocation(Lines(script, number, number), number)
            expected += [(code, location, found[2], found[4]) for code in CODES if found[1] in (code, "every")]
            seen |= {(found[1], number)} if found[3] else set()

    locations = [(code, location) for code, location, _, _ in expected]
    run = smoke_run(RunRequest(python, script, args), judging.JudgingListener(locations, RunListener()))

    wrong = [
        (code, location.line, verdict)
        for code, location, outcome, words in expected
        if (verdict := judging.judge(code, location, run)).outcome != outcome or words not in verdict.evidence
    ]
    assert not wrong, (run.crash, run.output, *wrong)
    return (
        run,
        seen,
        {(code, each.event.stack[0].line) for code in CODES for each in judging.runtime_findings(code, run)},
    )


@pytest.mark.parametrize(
    ("python", "args", "keras", "major"),
    [("tf_python", [], "Keras", 3), ("tf_python", ["--legacy-keras"], "tf-keras", 2), ("tf215_python", [], "Keras", 2)],
    indirect=["python"],
    ids=["keras-3", "tf-keras", "tf-2.15"],
)
def test_the_first_five_rules(project, python, args, keras, major):
    run, expected, seen = check_expectations(project.folder / project.add("five_rules.py"), python, *args)
    assert seen == expected
    assert run.ending == "finished"
    assert run.versions.keys() == {"TensorFlow", "Python", keras}
    assert run.versions[keras].startswith(f"{major}.")
    assert any("TPU" in what for what in run.simulated)


@pytest.mark.parametrize("python", ["tf_python", "tf215_python"], indirect=True)
def test_the_wider_rules(project, python):
    _, expected, seen = check_expectations(project.folder / project.add("wider_rules.py"), python)
    assert seen == expected
