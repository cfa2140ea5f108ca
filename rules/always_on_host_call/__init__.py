"""Every TPU training step calls back to the host, and no setting turns that off.

## What it does

Reports a training `TPUEstimatorSpec` whose `host_call` no user switch can turn off and no
`experimental_host_call_every_n_steps` thins out. A flag, a `params` entry, a hyper-parameter or an attribute is a
switch, whatever its default. A test of the mode, or of being on a TPU, is not.

Under TPUStrategy, it reports a summary, `tf.print`, `py_function`, `numpy_function` or `outside_compilation` that runs
on every step. `record_if`, a test such as `step % 100 == 0`, and `TensorBoard(update_freq=N)` thin it out. A summary
with no default writer does nothing, and is not reported. Nor is a call back into Python in a
step that does not train.

## Why it matters

The TPU has to send the tensors to the host on each step, and can end up waiting for it. A user of tensor2tensor
reported that a host call for summaries took 69% of the time. The cost on TPUs is not measured here.

## Symptoms

Keywords: TPU, TPUEstimator, outfeed, summary, idle.

## Example

```python
return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=(write_summaries, [loss]))
```

## Use instead

```python
host_call = (write_summaries, [loss]) if params["write_summaries"] else None
return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)
```

Or keep it, and run it less often:

```python
tf.estimator.tpu.TPUConfig(iterations_per_loop=1000, experimental_host_call_every_n_steps=100)
```

## Fix

Every fix is unsafe, because whatever the host did on the skipped steps is lost.

| Where | Fix |
|---|---|
| A `TPUConfig` with `iterations_per_loop`, known to be on 1.15 or newer | `experimental_host_call_every_n_steps=100` |
| Any other Estimator | `host_call` is passed only if `params.get("use_host_call")`, or a new `USE_HOST_CALL`, is true |
| A summary under `TensorBoard(update_freq="batch")` | `update_freq=100` |
| Any other op in a step | it runs once in 100 steps, counted by its own `step` or the optimizer's `iterations` |

In a step, there is no fix if the op's result is used, if no step counter is in reach, or for a Python function where
AutoGraph may be off, as it is under `fit`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import keras_objects, strategies, switches
from tflint_perf.analysis.domain.context import Tracer, many_iterations
from tflint_perf.analysis.domain.events import ApplyGradients, EstimatorSpec, Fit, HostOp, StrategyRun, TrainOnBatch
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, Switched, call_steps, strategy_steps
from tflint_perf.rule_api.rule import Rule

from . import specs


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    yield from specs.check(program)
    for op in program.of(HostOp):
        tpus = [scope.strategy for scope in op.context.active_scopes() if strategies.is_tpu(scope.strategy)]
        replica = op.context.replica
        if not tpus or replica is None or not _is_in_a_repeated_step(op) or _delivers_results(program, op):
            continue
        if _is_thinned(op):
            yield Switched(op.call)
        elif not op.is_summary or keras_objects.open_managers(op.context, Kind.WRITER):
            advice = (
                "Record it every N steps with `tf.summary.record_if`, or write it outside the step."
                if op.is_summary
                else "Run it only every N steps, or move it out of the step."
            )
            trail = [(replica.site, "the step runs on the TPU here"), *call_steps(op.context, replica.context)]
            message = f"`{op.name}` needs the host on every TPU step. {advice}"
            yield Diagnosis(op.call, message, [*trail, *strategy_steps(tpus[0])], [op])


def _is_in_a_repeated_step(op: HostOp) -> bool:
    if op.context.tracer is Tracer.DATASET or keras_objects.open_managers(op.context, Kind.ESTIMATOR):
        return False
    return op.context.tracer is Tracer.KERAS or many_iterations(op.context.repeating_loops())


def _delivers_results(program: Program, op: HostOp) -> bool:
    """In a step that does not train, a call back into Python is how the results get out."""
    trains = any(update.context.replica is op.context.replica for update in program.of(ApplyGradients))
    return not trains and not op.is_summary and not op.name.lower().endswith("print")


def _is_thinned(op: HostOp) -> bool:
    """Any test inside the training loop may skip it, unless it only asks whether this is training or a TPU."""
    if op.is_summary and keras_objects.open_managers(op.context, Kind.RECORD_IF):
        return True
    assert op.context.replica is not None
    step = op.context.replica.context
    start = step.loops[0].context if step.loops else step
    tests = (test for test, _ in op.context.branches - start.conditions)
    inside = {test for test, _ in op.context.branches - step.conditions}
    return any(switches.periods(test) or (test in inside and switches.may_skip_steps(test)) for test in tests)


RULE = Rule(
    "TFP005",
    "always-on-host-call",
    check,
    [
        Trigger(EstimatorSpec, Api("TPUEstimatorSpec")),
        Trigger([Fit, TrainOnBatch, StrategyRun], HostOp, Api("TPUStrategy")),
    ],
    cost=Fixed("high", "the TPU waits for the host on every step"),
)
