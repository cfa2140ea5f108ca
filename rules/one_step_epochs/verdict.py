"""Confirmed where a `fit` of many epochs makes one step in each."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import Fit
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    count,
    not_reached,
    refuted,
)

_MANY_EPOCHS = 20
_VERY_MANY_EPOCHS = 1000
_SMALL_BYTES = 10**6


def judge(location: FindingLocation, run: Run) -> Verdict:
    fits = [fit for fit in run.at(location, Fit) if fit.planned]
    if not fits:
        return not_reached("no `fit` of a known length had ended on this line")
    fit = max(fits, key=lambda each: each.epochs)
    evidence = f"this `fit` makes {count(fit.planned or 0, 'step')} in {count(fit.epochs, 'epoch')}"
    is_one_step = fit.planned == fit.epochs >= _MANY_EPOCHS
    return confirmed(evidence) if is_one_step else refuted(evidence, settled=False)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    short = (fit for fit in run.of(Fit) if fit.epochs >= _VERY_MANY_EPOCHS and 0 < fit.array_bytes < _SMALL_BYTES)
    return confirmed_among(run, short, judge)


CHECK = RuntimeCheck(judge, runtime_findings)
