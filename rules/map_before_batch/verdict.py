"""Confirmed where the mapped function runs once per element of a batch, and no op in it needs that."""

from tflint_perf.confirming.protocol import BatchAfterMap
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, not_reached, refuted

_PER_ELEMENT = ("Decode", "Resize", "Random", "StatelessRandom", "ReadFile", "PyFunc", "EagerPyFunc")
_REDUCTIONS = ("Max", "Min", "Mean", "Sum", "Prod")


def judge(location: FindingLocation, run: Run) -> Verdict:
    batches = run.at(location, BatchAfterMap)
    if not batches:
        return not_reached("no `batch` was built on this `map`")
    ops, size = batches[0].ops, batches[0].size
    if bound := [op for op in ops if op.startswith(_PER_ELEMENT) or op in _REDUCTIONS]:
        return refuted(f"the mapped function holds {', '.join(bound)}, which would differ on a batch", settled=False)
    times = f"{size:,} times for each batch" if size else "once for each element of a batch"
    return confirmed(f"the mapped function ({', '.join(ops[:6]) or 'no ops'}) is called {times}")


CHECK = RuntimeCheck(judge)
