"""Confirmed where the line adds ops, on several iterations, to one graph that a session runs."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import OpsAdded
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    enough,
    grouped,
    not_reached,
    refuted,
    repeats,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    graphs = grouped(run.at(location, OpsAdded), lambda event: event.graph)
    if not graphs:
        return not_reached("this line added no op to a graph inside a loop")
    added = graphs[0]
    if len(added) > 1 and added[-1].has_run:
        return confirmed(_evidence(added), settled=len(added) >= enough(run))
    if len(graphs) > 1:
        return refuted(f"this line added its ops to {len(graphs)} different graphs", settled=False)
    if len(added) > 1:
        return refuted("this line added ops only before the graph was run", settled=False)
    if run.saw_all_of(added[0]):
        return refuted("this line added ops only once")
    return not_reached("this line had not added ops twice to a running graph")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for added in repeats((event for event in run.of(OpsAdded) if event.has_run), run, lambda each: each.graph):
        yield RuntimeFinding(added[0], _evidence(added))


def _evidence(added: list[OpsAdded]) -> str:
    growth = f"from {added[0].size:,} to {added[-1].size:,} ops"
    return f"this line added ops on {len(added)} iterations to a graph that a session was running; it grew {growth}"


CHECK = RuntimeCheck(judge, runtime_findings)
