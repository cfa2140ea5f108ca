"""Confirmed where one model object is fitted more than once from the line."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import Fit
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    count,
    judge_repeats,
    repeats,
    same_weights,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    otherwise = "each of the {n} calls from this line fitted a model of its own"
    return judge_repeats(run.at(location, Fit), run, lambda each: each.model, _evidence, otherwise)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for fits in repeats(run.of(Fit), run, same_weights):
        if all(fit.epochs == 1 for fit in fits):  # Longer calls may be stages of training.
            yield RuntimeFinding(fits[0], _evidence(fits))


def _evidence(fits: list[Fit]) -> str:
    planned = {fit.planned or 0 for fit in fits}
    if 0 in planned:
        steps = f"at least {count(min(fit.steps for fit in fits), 'step')}"
    else:
        steps = ("" if len(planned) == 1 else f"{min(planned):,} to ") + count(max(planned), "step")
    return f"one model was fitted {len(fits)} times from this line, with {steps} per call"


CHECK = RuntimeCheck(judge, runtime_findings)
