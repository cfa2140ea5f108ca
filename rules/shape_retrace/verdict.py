"""Confirmed where new shapes from the line keep tracing, or under XLA compiling, one function."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import ShapesGiven
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    count,
    enough,
    grouped,
    not_reached,
    refuted,
)

_FEW_SHAPES = 3
"""A short last batch, or a few buckets."""


def judge(location: FindingLocation, run: Run) -> Verdict:
    groups = grouped(run.at(location, ShapesGiven), lambda call: call.function)
    if not groups:
        return not_reached("no traced function was given tensors from this line")
    calls = max(groups, key=lambda group: len(_costly_shapes(group)))
    shapes = _costly_shapes(calls)
    if len(shapes) > _FEW_SHAPES:
        return confirmed(_evidence(calls))
    if len(calls) > len(shapes) and len(calls) >= enough(run):
        return refuted(f"{count(len(calls), 'call')} needed {count(len(shapes), 'graph')}", settled=False)
    return not_reached(f"only {count(len(calls), 'call')} had been made from this line")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for calls in grouped(run.of(ShapesGiven), lambda call: (call.stack[:1], call.function)):
        # Where a run sees some shapes again, they may be a few buckets.
        if len(_costly_shapes(calls)) == len(calls) > _FEW_SHAPES + 1 and run.in_long_loop(calls[0]):
            yield RuntimeFinding(calls[0], _evidence(calls))


def _costly_shapes(calls: list[ShapesGiven]) -> list[str]:
    return list(dict.fromkeys(call.shapes for call in calls if call.traced or call.xla))


def _evidence(calls: list[ShapesGiven]) -> str:
    shapes, cost = _costly_shapes(calls), "compiled by XLA" if calls[0].xla else "traced"
    return f"{len(calls)} calls had {len(shapes)} shapes, each {cost} anew, such as {shapes[0]} and {shapes[1]}"


CHECK = RuntimeCheck(judge, runtime_findings)
