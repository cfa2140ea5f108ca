"""A custom training loop applies its gradients eagerly.

## What it does

Reports `apply_gradients`, `apply` or `minimize` where a loop reaches it with new gradients on each iteration and no
`tf.function` on the way. That includes gradients that are computed in a traced function and applied outside it.

It is quiet for a `train_step` that `fit` or a framework traces, where a debug flag decides whether the step is traced,
for loops of a few iterations, for a few dozen steps on weights made for them, and under a distribution strategy, where
TFP003 speaks.

## Why it matters

Eagerly, each op is dispatched from Python, and an optimizer runs several for every variable. For small and medium
models that overhead is most of the step.

## Symptoms

Keywords: GradientTape, `apply_gradients`, custom loop, slow training, `tf.function`, low GPU utilization.

## Example

```python
for x, y in dataset:
    with tf.GradientTape() as tape:
        loss = loss_fn(y, model(x, training=True))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
```

## Use instead

```python
@tf.function
def train_step(x, y):
    with tf.GradientTape() as tape:
        loss = loss_fn(y, model(x, training=True))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))

for x, y in dataset:
    train_step(x, y)
```

## Fix

A function that holds the step gets `@tf.function`. That is safe only where everything about it is on the allow-list
(see "What is safe" in docs/fixing.md).

Otherwise the statements from the tape to the update move into a new traced function or method, which is unsafe. NumPy
sampling goes before its call, and prints, counters and summaries after it. Arrays and changing numbers are passed in,
cast to the dtype of the tensors that they meet. Inputs whose shape may vary get `reduce_retracing=True`. A step that
serves several models gets one `tf.function` for each.

There is no fix where the graph would freeze a global, a dict entry or a Keras setting that changes later, or where the
tensor part itself needs `.numpy()`, creates layers, jumps out, or loops a varying number of times.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import keras_objects, strategies, switches
from tflint_perf.analysis.domain.context import Loop, many_iterations, total_trip_count
from tflint_perf.analysis.domain.events import ApplyGradients, TrainableSet
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import provenance
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, Switched, loop_steps
from tflint_perf.rule_api.rule import Rule

_STEPS_THAT_REPAY_A_TRACE = 30
"""Weights that each iteration of an outer loop makes anew need a new trace too."""
_FEW_VARIABLES = 3
_COST_OF_A_FEW_VARIABLES = PerCall(0.002, "steps")


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    for update in program.of(ApplyGradients):
        if update.by_keras or update.context.tracer:
            continue
        loops = step_loops(update)
        if not many_iterations(loops) or program.in_graph_mode(update.site) or _is_distributed(program, update):
            continue
        if len(loops) < len(_update_loops(update)) and total_trip_count(loops) < _STEPS_THAT_REPAY_A_TRACE:
            continue
        if program.is_traced_on_another_branch(update) or switches.selects_debugging(update.context.branches):
            yield Switched(update.call)
            continue
        message = (
            "This training step runs eagerly on every iteration of a loop, dispatching each op from Python. Put the "
            "forward pass, the gradient and the update in a function decorated with `tf.function`, and keep NumPy "
            "work, Python state and the making of layers outside it."
        )
        if any(gradients.context.tracer for gradients in _gradients(update)):
            message = (
                "The gradients come from a `tf.function`, but this update runs eagerly on every iteration of a loop, "
                "with several ops for each variable. Move it into a traced function too."
            )
        cost = _COST_OF_A_FEW_VARIABLES if _trains_a_few_variables(update) else None
        yield Diagnosis(update.call, message, loop_steps(loops[-1], update.context), [update], cost=cost)


def _trains_a_few_variables(update: ApplyGradients) -> bool:
    """As a primer's line fit does. One that is made in a loop stands for a layer's worth each time."""
    owners = {owner for found in _gradients(update) for owner in keras_objects.differentiated(found) or ()}
    are_plain = all(owner.kind is Kind.VARIABLE and not owner.context.loops for owner in owners)
    return are_plain and 0 < len(owners) <= _FEW_VARIABLES


def step_loops(update: ApplyGradients) -> list[Loop]:
    """The loops in which one optimizer gets the gradients of a new tape, for the same weights, on each iteration."""
    owners = [owner for found in _gradients(update) for owner in keras_objects.differentiated(found) or ()]
    return [loop for loop in _update_loops(update) if not owners or any(loop not in one.varies_with for one in owners)]


def _update_loops(update: ApplyGradients) -> list[Loop]:
    tapes = [tape for found in _gradients(update) for tape in instances(found.get(Trait.TAPE), Kind.TAPE)]
    return [
        loop
        for loop in update.context.repeating_loops()
        if any(loop in tape.varies_with for tape in tapes) and _keeps_its_optimizers(loop, update)
    ]


def _keeps_its_optimizers(loop: Loop, update: ApplyGradients) -> bool:
    """Each iteration has the same one, or has an inner loop that picks among those that were made before."""
    optimizer, has_inner_loop = update.optimizer, loop is not update.context.loops[-1]
    is_older = loop not in optimizer.varies_with and optimizer not in loop.replaced
    return loop.is_invariant(optimizer, update.context) or (has_inner_loop and is_older)


def _gradients(update: ApplyGradients) -> list[Instance]:
    return [found for part in provenance(update.gradients, limit=60) for found in instances(part, Kind.GRADIENTS)]


def _is_distributed(program: Program, update: ApplyGradients) -> bool:
    scopes = (s for other in program.at_same_place(update) if other.context.replica for s in other.context.scopes)
    return any(strategies.distributes(scope.strategy) for scope in scopes)


RULE = Rule(
    "TFP008",
    "eager-train-step",
    check,
    [Trigger(InLoop(ApplyGradients), Kind.TAPE)],
    reads=[TrainableSet],
    cost=PerCall(0.01, "steps"),
)
