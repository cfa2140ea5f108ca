"""One Keras model is compiled again, in the same way, on every iteration of a loop.

## What it does

Reports `compile` on a model that outlives the loop, where each iteration then trains it for a batch or one epoch.

It is quiet where the model is built or reloaded on each iteration, where the loss, the optimizer's settings or the
layers' `trainable` change between stages, and for loops of a few iterations. Toggling `trainable` and recompiling for
every batch, as some GANs do, is reported. On Keras's PyTorch back end nothing is traced, and it is quiet.

## Why it matters

`compile` throws away the traced training step, so the next call traces it again. With a string or a new optimizer it
also resets the optimizer's state, such as Adam's moments.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: retracing, tracing, recompiling, GAN, memory leak.

## Example

```python
for x, y in batches:
    model.compile("adam", "mse")
    model.train_on_batch(x, y)
```

## Use instead

```python
model.compile("adam", "mse")
for x, y in batches:
    model.train_on_batch(x, y)
```

## Fix

`compile` moves above the loop, with any optimizer that the loop makes just for it. This is safe where one stock
optimizer serves every iteration, the model and the loss are on the allow-list (see "What is safe" in docs/fixing.md),
and the result of `train_on_batch` is not read, since Keras 3.13 resets its running mean only in `compile`. With a
string or a new optimizer it is unsafe: the optimizer's state is no longer reset, so the weights differ. There is no fix
where the loop changes `trainable` or a value that the loss or the model reads, or is in a caller.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Loop, many_iterations
from tflint_perf.analysis.domain.events import Compile, Fit, ModelUse, TrainableSet, TrainOnBatch
from tflint_perf.analysis.domain.objects import DictValue, Instance
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import ListValue, Unknown, Value, whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis]:
    for compiled in program.of(Compile):
        loops = recompiling_loops(program, compiled)
        if not many_iterations(loops) or compiled.context.tracer or loops[-1].tests_before(compiled.context):
            continue
        if program.target(compiled.site).torch_backend:
            continue
        loop = loops[-1]
        uses = [use for use in program.of(ModelUse) if use.model is compiled.model and loop in use.context.loops]
        per_batch = any(isinstance(use, TrainOnBatch) and use.context.loops[-1] is loop for use in uses)
        fits = [use for use in uses if isinstance(use, Fit)]
        short_fits = bool(fits) and all(fit.epochs is None or whole_number(fit.epochs) == 1 for fit in fits)
        toggles = any(loop in event.context.loops for event in program.of(TrainableSet))
        one_epoch = short_fits or (not fits and any(isinstance(use, TrainOnBatch) for use in uses))
        if per_batch or (one_epoch and not toggles):
            advice = "Compile it once, before the loop."
            if toggles:
                advice = "Compile once before the loop, with one model for each setting of `trainable`."
            message = f"The same model is compiled on every iteration, so its step is traced again each time. {advice}"
            yield Diagnosis(compiled.call, message, loop_steps(loop, compiled.context), [compiled])


def recompiling_loops(program: Program, compiled: Compile) -> list[Loop]:
    """The loops whose iterations all compile one model with equal arguments."""
    loops = program.training_loops(compiled)
    changes = loops and any(_differs(value, loops[-1]) for value in compiled.call.values)
    return [] if changes else loops


def _differs(value: Value, loop: Loop, depth: int = 5) -> bool:
    """An object that each iteration makes anew from the same arguments is not a different setting."""
    if loop not in value.varies_with or not depth:
        return loop in value.varies_with
    if isinstance(value, Instance):
        return any(_differs(argument, loop, depth - 1) for argument in value.origin.values)
    if isinstance(value, ListValue | DictValue):
        return any(
            _differs(item, loop, depth - 1) for item in (value.items if isinstance(value, ListValue) else value.values)
        )
    if isinstance(value, Unknown) and value.made and value.value_kind is ValueKind.TENSOR:
        return any(_differs(operand, loop, depth - 1) for operand in value.operands)
    return True


RULE = Rule(
    "TFP009",
    "compile-in-loop",
    check,
    [Trigger(InLoop(Compile), [InLoop(Fit), InLoop(TrainOnBatch)])],
    reads=[TrainableSet],
    cost=PerCall(1.0, "traces"),
)
