"""Confirmed where tracing copies the loop's body into the graph."""

from tflint_perf.confirming.protocol import TracedLoop
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, count, not_reached, refuted

_FEW = 3


def judge(location: FindingLocation, run: Run) -> Verdict:
    traced = run.at(location, TracedLoop)
    if not traced:
        return not_reached("this loop was never traced")
    loop = max(traced, key=lambda each: each.copies)
    if loop.in_graph:
        return refuted("this loop became one While op", settled=False)
    left = f"tracing ran this loop's body {count(loop.copies, 'time')}, which left {count(loop.ops, 'op')}"
    if loop.copies <= _FEW or loop.ops < loop.copies:
        return refuted(f"{left} in the graph", settled=False)
    return confirmed(f"{left} in the graph")


CHECK = RuntimeCheck(judge)
