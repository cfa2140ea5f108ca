"""Confirmed where calls from the line trace one tf.function again for new Python values."""

import dataclasses
from collections.abc import Iterator

from tflint_perf.confirming.protocol import FunctionCall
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
    repeats,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    groups = grouped(run.at(location, FunctionCall), lambda call: call.function)
    if not groups:
        return not_reached("no tf.function was called from this line")
    calls = max(groups, key=_values)
    values = _values(calls)
    # Two traces may be just a first call and the rest.
    if values > 2 or values == len(calls) == 2:
        verdict = confirmed(_evidence(calls), settled=values >= max(3, enough(run)))
        return dataclasses.replace(verdict, awaits_next_epoch=values < len(calls))
    calls = groups[0]
    made = f"{count(len(calls), 'call')} from this line"
    takes_values = any(call.values for call in calls)
    # A value that holds for now may change in a later epoch.
    if run.saw_all_of(calls[0]) or (len(calls) >= enough(run) and not takes_values):
        traces = count(sum(call.traced for call in calls), "trace")
        cause = "" if values > 1 else ", and none for a changed Python value"
        return refuted(f"{made} caused {traces}{cause}", settled=False)
    if len(calls) < enough(run):
        return not_reached(f"only {made} had been made")
    verdict = not_reached(f"{made} had passed {count(values, 'set', 'sets')} of Python values so far")
    return dataclasses.replace(verdict, awaits_next_epoch=len(calls[0].iterations) > 1)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for calls in repeats((call for call in run.of(FunctionCall) if call.direct), run, lambda each: each.function):
        if _values(calls) == len(calls):
            yield RuntimeFinding(calls[0], _evidence(calls))


def _values(calls: list[FunctionCall]) -> int:
    return len({tuple(call.values) for call in calls if call.traced})


def _evidence(calls: list[FunctionCall]) -> str:
    traced = [call.values for call in calls if call.traced]
    changing = next((column for column in zip(*traced, strict=False) if len(set(column)) > 1), ())
    values = f", for the values {', '.join(changing[:5])}" if changing else ""
    return f"{len(traced)} of {len(calls)} calls from this line traced the function{values}"


CHECK = RuntimeCheck(judge, runtime_findings)
