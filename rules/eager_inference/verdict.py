"""Confirmed where the line runs one model eagerly more than once."""

from tflint_perf.confirming.protocol import DirectCall
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, judge_repeats


def judge(location: FindingLocation, run: Run) -> Verdict:
    return judge_repeats(
        run.at(location, DirectCall),
        run,
        lambda call: call.model,
        lambda calls: f"one model ran eagerly {len(calls)} times from this line",
        "each of the {n} calls from this line had a model of its own",
    )


CHECK = RuntimeCheck(judge)
