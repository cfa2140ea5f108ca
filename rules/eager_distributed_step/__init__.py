"""A loop reaches `strategy.run` with no `tf.function` on the way.

## What it does

Reports `run` (or `experimental_run_v2` or `experimental_run`) of any strategy but the default and
one-device ones, where a loop reaches it and neither a caller nor the step is traced.

It is quiet where any function on the way is traced, by a decorator, by rebinding its name, or behind a debug flag, and
in TensorFlow 1 graph mode.

## Why it matters

Run eagerly, a step starts a thread for each replica and the threads take turns, op by op. More devices then bring no
speed-up. Tracing the caller, or the function given to `run`, turns the whole step into one graph. Under TPUStrategy an
eager step raises instead.

## Symptoms

TensorFlow or Keras may say:

- "eagerly has significant overhead currently"
- "does not support pure eager"

Keywords: `strategy.run`, strategy, MirroredStrategy, multi-GPU, scaling, overhead, low GPU utilization.

## Example

```python
def distributed_step(batch):
    return strategy.reduce("SUM", strategy.run(step, args=(batch,)), axis=None)

for batch in dataset:
    loss = distributed_step(batch)
```

## Use instead

```python
@tf.function
def distributed_step(batch):
    return strategy.reduce("SUM", strategy.run(step, args=(batch,)), axis=None)

for batch in dataset:
    loss = distributed_step(batch)
```

## Fix

`@tf.function` goes on the function around `run`. Where that function also logs or holds the loop, only the step is
traced, and the rest stays eager. A Python counter is then passed as a tensor.

This is safe only where everything about it is on the allow-list (see "What is safe" in docs/fixing.md). Restoring a
decorator that was commented out never is. There is no fix where the step calls `.numpy()`, creates variables, changes
or depends on changing Python state, draws Python random numbers, reads a clock, applies gradients under a test of a
tensor, or accumulates gradients in its optimizer.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import many_iterations
from tflint_perf.analysis.domain.events import StrategyRun, TrainableSet
from tflint_perf.analysis.domain.objects import Kind, Traced, underlying
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.values import Unknown
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, Switched, loop_steps, strategy_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    for run in program.of(StrategyRun):
        loops = run.context.repeating_loops()
        if not _is_eager(run) or not many_iterations(loops) or not strategies.distributes(run.strategy):
            continue
        if program.in_graph_mode(run.site) or (run.activations and not any(step.returns for step in run.activations)):
            continue
        if _is_traced_on_another_branch(program, run):
            yield Switched(run.call)
            continue
        message = (
            f"This step runs eagerly under {strategies.name_of(run.strategy)} on every iteration of a loop, so the "
            "replicas take turns in Python instead of running in parallel. Trace the step, or its caller, with "
            "`tf.function`."
        )
        if strategies.is_tpu(run.strategy):
            message = "TPUStrategy refuses to run a step eagerly. Trace the step, or its caller, with `tf.function`."
        yield Diagnosis(run.call, message, [*loop_steps(loops[-1], run.context), *strategy_steps(run.strategy)], [run])


def _is_eager(run: StrategyRun) -> bool:
    """A step that cannot be seen may well be traced."""
    may_be_traced = any(isinstance(value, Traced | Unknown) for value in underlying(run.step))
    inside_traced = any(activation.call.context.tracer for activation in run.activations)
    return run.context.tracer is None and not may_be_traced and not inside_traced


def _is_traced_on_another_branch(program: Program, run: StrategyRun) -> bool:
    return any(
        other.strategy.origin.site == run.strategy.origin.site
        and not _is_eager(other)
        and not other.context.compatible(run.context)
        for other in program.at_same_place(run)
    )


RULE = Rule(
    "TFP003",
    "eager-distributed-step",
    check,
    [Trigger(InLoop(StrategyRun), Kind.STRATEGY)],
    reads=[TrainableSet],
    cost=PerCall(0.2, "steps"),
)
