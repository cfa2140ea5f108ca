"""Confirmed where the line, or the callback that it makes, does its work after step upon step."""

from tflint_perf.confirming.protocol import Chore
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, judge_every_step


def judge(location: FindingLocation, run: Run) -> Verdict:
    chores = [chore for chore in run.at(location, Chore) if chore.name != "set_weights"]
    period = location.facts.get("save_freq")
    return judge_every_step(chores, run, period) if isinstance(period, int) else judge_every_step(chores, run)


CHECK = RuntimeCheck(judge)
