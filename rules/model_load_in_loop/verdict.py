"""Confirmed where the line loads one unchanged file more than once."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import ModelRead, Step
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    judge_repeats,
    repeats,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    return judge_repeats(run.at(location, ModelRead), run, _file, _evidence, "each of the {n} loads read another file")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for loads in repeats((load for load in run.of(ModelRead) if load.direct), run, _file):
        if not any(step.trained for step in run.of(Step)):
            yield RuntimeFinding(loads[0], _evidence(loads))


def _file(load: ModelRead) -> tuple[str, float | None]:
    return load.path, load.modified


def _evidence(loads: list[ModelRead]) -> str:
    return f"this line loaded the same file {len(loads)} times"


CHECK = RuntimeCheck(judge, runtime_findings)
