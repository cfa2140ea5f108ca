"""Confirmed where the line calls `set_weights` after step upon step."""

from tflint_perf.confirming.protocol import Chore
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, judge_every_step


def judge(location: FindingLocation, run: Run) -> Verdict:
    return judge_every_step([chore for chore in run.at(location, Chore) if chore.name == "set_weights"], run)


CHECK = RuntimeCheck(judge)
