"""Confirmed where updates are applied eagerly, more than once."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import Update
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    count,
    judge_repeats,
    refuted,
    repeats,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    updates = run.at(location, Update)
    eager = [update for update in updates if update.eager]
    if updates and not eager:
        return refuted("this update was reached only while a graph was traced", settled=False)
    return judge_repeats(eager, run, lambda each: each.eager, _evidence, "")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # Under a strategy, under `fit` or with tracing switched off, another rule names the cause.
    own = (each for each in run.of(Update) if each.eager and not (each.managed or each.forced))
    for updates in repeats(own, run, lambda each: each.optimizer):
        yield RuntimeFinding(updates[0], _evidence(updates))


def _evidence(updates: list[Update]) -> str:
    return f"{len(updates)} updates of {count(updates[0].variables, 'variable')} were applied eagerly, op by op"


CHECK = RuntimeCheck(judge, runtime_findings)
