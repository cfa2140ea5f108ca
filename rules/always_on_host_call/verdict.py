"""Confirmed where a host call runs on every step, or its op sits unconditionally in a TPU step."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import EstimatorTrained, FunctionCall, HostCall, HostOp, SpecMade
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    count,
    enough,
    not_reached,
    refuted,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    if calls := run.at(location, HostCall):
        call = min(calls, key=lambda each: each.every)
        if call.every > 1:
            # Off a TPU the option is ignored, so the count would mislead.
            return refuted(f"the run's TPUConfig has experimental_host_call_every_n_steps={call.every}")
        if call.runs:
            return confirmed(f"the host call ran on {call.runs} of {count(call.steps, 'step')}")
    specs = [spec for spec in run.at(location, SpecMade) if spec.mode == "train"]
    if specs and not any(spec.host_call for spec in specs):
        return refuted("the training spec was made with host_call=None")
    if specs:
        return not_reached("the spec was made, but no step ran its host call")
    ops = run.at(location, HostOp)
    if always := [op for op in ops if not op.conditional]:
        return confirmed(f"its {always[0].op} sits unconditionally in the traced TPU step")
    if ops:
        return refuted(f"its {ops[0].op} is inside a conditional branch of the traced TPU step", settled=False)
    if run.of(EstimatorTrained):
        return not_reached("the Estimator trained without making this spec, and a TPU-only branch cannot run here")
    return not_reached("no TPU step was built with a host call from this line")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # Python may choose among several traces or steps, and only some of those need hold the op.
    steps = [call for call in run.of(FunctionCall) if call.trains]
    every_step = {call.function for call in steps} if sum(call.traced for call in steps) == 1 else set()
    ops = [op for op in run.of(HostOp) if op.function in every_step and len(steps) >= enough(run)]
    return confirmed_among(run, [*ops, *run.of(HostCall)], judge)


CHECK = RuntimeCheck(judge, runtime_findings, device="tpu")
