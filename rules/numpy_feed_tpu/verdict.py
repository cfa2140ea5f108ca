"""Confirmed where `fit` is given NumPy arrays under a TPUStrategy."""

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


def judge(location: FindingLocation, run: Run) -> Verdict:
    fits = run.at(location, Fit)
    on_tpu = [fit for fit in fits if fit.strategy.tpu]
    if size := max((fit.array_bytes for fit in on_tpu), default=0):
        amount = f"{size / 1e6:,.1f} MB" if size >= 1e5 else count(size, "byte")
        return confirmed(f"`fit` was given {amount} of NumPy arrays under a TPUStrategy")
    if on_tpu:
        return refuted(f"`fit` was given a {on_tpu[0].data}, not NumPy arrays", settled=False)
    return not_reached("this `fit` ran only without a TPUStrategy" if fits else "this `fit` never ran")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    return confirmed_among(run, (fit for fit in run.of(Fit) if fit.direct), judge)


CHECK = RuntimeCheck(judge, runtime_findings, device="tpu")
