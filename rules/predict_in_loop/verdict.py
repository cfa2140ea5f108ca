"""Confirmed where one model object predicts small inputs more than once from the line."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import Fit, FunctionCall, Predict, Update
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    count,
    judge_repeats,
    refuted,
    repeats,
    same_weights,
)

_MANY_BATCHES = 100
"""Beside this many batches, the fixed cost of a call is small."""


def judge(location: FindingLocation, run: Run) -> Verdict:
    calls = run.at(location, Predict)
    small = [call for call in calls if (call.batches or 0) < _MANY_BATCHES]
    if calls and not small:
        fewest = min(call.batches or 0 for call in calls)
        return refuted(f"each call from this line ran {fewest:,} batches or more", settled=False)
    return judge_repeats(
        small, run, lambda each: each.model, _evidence, "each of the {n} calls from this line had a model of its own"
    )


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # A sample for each epoch is deliberate, so loops that hold a `fit` or a longer loop are left alone.
    outer = {each.loop for fit in run.of(Fit) for each in fit.iterations}
    outer |= {each.loop for step in (*run.of(FunctionCall), *run.of(Update)) for each in step.iterations[:-1]}
    single = (call for call in run.of(Predict) if call.batches == 1 and call.direct and call.iterations)
    for calls in repeats((call for call in single if call.iterations[-1].loop not in outer), run, same_weights):
        yield RuntimeFinding(calls[0], _evidence(calls))


def _evidence(calls: list[Predict]) -> str:
    rows = {call.rows or 0 for call in calls}
    each = "" if 0 in rows else f", with {'' if len(rows) == 1 else 'at most '}{count(max(rows), 'row')} per call"
    return f"`predict` ran {len(calls)} times on one model from this line{each}"


CHECK = RuntimeCheck(judge, runtime_findings)
