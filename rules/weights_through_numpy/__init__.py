"""Weights are copied out to NumPy and back after every training step.

## What it does

Reports `set_weights` with something made from `get_weights`, where both run on every step of a training loop or in a
callback's batch hook: soft updates of a target network, weight clipping, pruning masks and moving averages.

It is quiet under a test that the step itself is not under, such as `step % 100 == 0`, for epoch hooks, and for a copy
that is taken once and restored. It is also quiet in TensorFlow 1 graph mode, where the advice does not apply.

## Why it matters

Each variable is read to the host and assigned back by ops of its own, dispatched from Python. On an accelerator every
copy also waits for the device; that is not measured here. `assign` in a `tf.function`, or a layer's
`kernel_constraint`, does the same work in one graph.

The cost grows with the number of variables, and `tflint-perf probe TFP029` measures it. Beside an eager step it is a
small part of the time, so there its impact is low.

## Symptoms

TensorFlow or Keras may say:

- "is slow compared to the batch time"

Keywords: `get_weights`, `set_weights`, target network, soft update, weight clipping, callback.

## Example

```python
for batch in batches:
    train_step(batch)
    pairs = zip(model.get_weights(), target.get_weights())
    target.set_weights([tau * new + (1 - tau) * old for new, old in pairs])
```

## Use instead

```python
@tf.function
def blend():
    for new, old in zip(model.weights, target.weights):
        old.assign(tau * new + (1 - tau) * old)

for batch in batches:
    train_step(batch)
    blend()
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import steps
from tflint_perf.analysis.domain.events import ApplyGradients, WeightsCopied
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed, PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule

_BESIDE_AN_EAGER_STEP = Fixed("low", "the eager step beside it takes far longer")


def check(program: Program) -> Iterator[Diagnosis]:
    for copy in program.of(WeightsCopied):
        loop = copy.read and steps.loop_of_every_step(program, copy.context)
        if loop and copy.read and loop in copy.read.context.loops and not program.in_graph_mode(copy.site):
            message = (
                "The weights go out to NumPy and back on every training step. Update them with `assign` inside a "
                "`tf.function` or, to clip or mask them, give the layer a constraint."
            )
            trail = [*loop_steps(loop, copy.context), (copy.read.site, "read into NumPy here")]
            updates = (update.context for update in program.of(ApplyGradients))
            is_eager = any(loop in context.loops and not context.tracer for context in updates)
            yield Diagnosis(copy.call, message, trail, [copy], cost=_BESIDE_AN_EAGER_STEP if is_eager else None)


RULE = Rule(
    "TFP029",
    "weights-through-numpy",
    check,
    [Trigger(InLoop(WeightsCopied), steps.STEP_LOOPS)],
    cost=PerCall(0.005, "copies"),
)
