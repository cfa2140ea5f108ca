"""Confirmed where the layer that was built has a setting with which Keras does not use cuDNN."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import RecurrentLayer
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    not_reached,
    refuted,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    layers = run.at(location, RecurrentLayer)
    if not layers:
        return not_reached("no LSTM or GRU was made here")
    layer = max(layers, key=lambda each: len(each.obstacles))
    if obstacles := layer.obstacles + ("use_cudnn=False",) * layer.declined:
        return confirmed(f"this {layer.layer} was made with {', '.join(obstacles)}, which rules out the cuDNN kernel")
    return refuted(f"every setting of this {layer.layer} allows the cuDNN kernel", settled=False)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    layers = (layer for layer in run.of(RecurrentLayer) if layer.direct and not (layer.declined or layer.strategy.tpu))
    return confirmed_among(run, layers, judge)


CHECK = RuntimeCheck(judge, runtime_findings)
