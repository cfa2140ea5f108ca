"""Confirmed where the stage is not parallel, and is of a kind that tf.data leaves so."""

from tflint_perf.confirming.protocol import MapStage
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, not_reached, refuted


def judge(location: FindingLocation, run: Run) -> Verdict:
    stages = run.at(location, MapStage)
    if not stages:
        return not_reached("this stage was never built")
    serial = [stage for stage in stages if not stage.parallel]
    if not serial:
        return refuted("this stage was built with num_parallel_calls", settled=False)
    if any(stage.method == "interleave" for stage in serial):
        return confirmed("this `interleave` was built without num_parallel_calls, which tf.data never adds to it")
    if stateful := next((stage.stateful for stage in serial if stage.stateful), None):
        return confirmed(f"the mapped function holds stateful ops ({', '.join(stateful)}), so tf.data keeps it serial")
    return refuted("the mapped function holds no stateful op, so tf.data runs it in parallel itself", settled=False)


CHECK = RuntimeCheck(judge)
