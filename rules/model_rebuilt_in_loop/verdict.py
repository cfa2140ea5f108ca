"""Confirmed where the line makes several models of the same layers, and each traces a step."""

from tflint_perf.confirming.protocol import WrapperTraced
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, judge_repeats


def judge(location: FindingLocation, run: Run) -> Verdict:
    return judge_repeats(
        run.at(location, WrapperTraced),
        run,
        lambda made: made.layers,
        lambda made: f"{len(made)} models from this line had the same layers, and each traced its own step",
        "each of the {n} models from this line had other layers",
    )


CHECK = RuntimeCheck(judge)
