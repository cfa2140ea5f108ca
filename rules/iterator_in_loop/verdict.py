"""Confirmed where the line makes several iterators over one dataset, and draws little from each."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import FunctionCall, IteratorDraw, IteratorMade, TrainOnBatch, Update
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    count,
    grouped,
    judge_repeats,
    refuted,
    repeats,
)

_WELL_USED = 3
"""Elements. An iterator for each epoch is no mistake."""


def judge(location: FindingLocation, run: Run) -> Verdict:
    made = run.at(location, IteratorMade)
    drawn = _drawn(made, run)
    if drawn and drawn[0] > _WELL_USED:
        return refuted(f"an iterator made here gave {count(drawn[0], 'element')}", settled=False)
    otherwise = "each of the {n} iterators made here was over a dataset of its own"
    return judge_repeats(made, run, lambda each: each.dataset, lambda events: _evidence(events, run), otherwise)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # A preview for each epoch is deliberate, so the loop itself must be the one that trains.
    steps = [each for each in run.of(FunctionCall) if each.trains and not each.by_keras] + run.of(Update)
    training = {each.iterations[-1].loop for each in (*steps, *run.of(TrainOnBatch)) if each.iterations}
    for made in repeats(run.of(IteratorMade), run, lambda each: each.dataset):
        if set(_drawn(made, run)) == {1} and all(each.iterations[-1].loop in training for each in made):
            yield RuntimeFinding(made[0], _evidence(made, run))


def _drawn(made: list[IteratorMade], run: Run) -> list[int]:
    """How many elements each iterator gave, largest first."""
    iterators = {event.iterator for event in made}
    draws = (draw for draw in run.of(IteratorDraw) if draw.iterator in iterators)
    return [len(group) for group in grouped(draws, lambda draw: draw.iterator)]


def _evidence(made: list[IteratorMade], run: Run) -> str:
    drawn = sum(_drawn(made, run))
    gave = f", which gave {count(drawn, 'element')} in all" if drawn else ""
    return f"this line made {len(made)} iterators over one dataset{gave}"


CHECK = RuntimeCheck(judge, runtime_findings)
