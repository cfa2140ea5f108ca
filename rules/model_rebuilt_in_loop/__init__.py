"""A new `Model` is made over the same layers on every iteration, and each one is traced again.

## What it does

Reports `Model(inputs, outputs)`, or a `Sequential` of existing models, where a loop or a request handler makes it from
the same existing layers each time and then calls its `predict`, `predict_on_batch` or `train_on_batch`.

It is quiet for one wrapper for each layer, for new layers on each iteration, as in folds and sweeps, and for a wrapper
that is only called directly, which traces nothing.

It has been read on fewer than five findings in real code.

## Why it matters

Keras keeps the traced step on the model object. A new wrapper shares the weights but not the graph, so its first
prediction traces the whole network again.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: feature extractor, intermediate layer, Grad-CAM, retracing, memory leak.

## Example

```python
for image in images:
    features = keras.Model(net.input, net.get_layer("pool").output)
    rows.append(features.predict_on_batch(image[None]))
```

## Use instead

```python
features = keras.Model(net.input, net.get_layer("pool").output)
for image in images:
    rows.append(features.predict_on_batch(image[None]))
```

## Fix

A model that is assigned to a variable in the loop's own body moves above the loop. This is unsafe: its one trace
misses later changes to its layers' Python attributes. There is no fix in a helper, or where the loop also compiles it.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Loop, many_iterations
from tflint_perf.analysis.domain.events import ModelAssembled, Predict, TrainOnBatch
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import ListValue, Unknown, Value
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, how_often, loop_steps
from tflint_perf.rule_api.rule import Rule

_DEEPEST = 12


def check(program: Program) -> Iterator[Diagnosis]:
    for made in program.of(ModelAssembled):
        use = next((use for use in (*program.of(Predict), *program.of(TrainOnBatch)) if use.model is made.model), None)
        if use is None or made.context.tracer or any(isinstance(p, ListValue) and not p.items for p in made.parts):
            continue
        loops = [
            loop
            for loop in made.context.repeating_loops()
            if loop in use.context.loops and not loop.sounds_like(Guess.FOLDS) and _is_rebuilt_alike(made, loop)
        ]
        # An inner loop that trains the wrapper repays its trace.
        is_reused = isinstance(use, TrainOnBatch) and many_iterations(use.context.loops[len(made.context.loops) :])
        if many_iterations(loops) and not is_reused:
            when = how_often(loops[-1])
            message = (
                f"This model is made from the same layers {when}, and `{use.method}` traces each new one again. "
                "Make it once and keep it."
            )
            trail = [*loop_steps(loops[-1], made.context), (use.site, "traced here")]
            yield Diagnosis(made.call, message, trail, [made, use])


def _is_rebuilt_alike(made: ModelAssembled, loop: Loop) -> bool:
    def is_alike(value: Value, depth: int) -> bool:
        if loop.is_invariant(value, made.context):
            return True
        parts: list[Value] = []
        if isinstance(value, ListValue) and value.exact:
            parts = value.items
        elif isinstance(value, Unknown) and value.layer:
            parts = [value.layer, *value.operands]
        elif isinstance(value, Unknown) and (value.op is Op.ATTRIBUTE or _looks_up_a_layer(value)):
            parts = list(value.operands)
        elif isinstance(value, Unknown) and value.op is Op.INPUT and value.made:
            return all(is_alike(argument, depth - 1) for argument in value.made.values)
        return bool(depth and parts) and all(is_alike(part, depth - 1) for part in parts)

    return all(is_alike(part, _DEEPEST) for part in made.parts)


def _looks_up_a_layer(value: Unknown) -> bool:
    if value.made is None or (callee := getattr(value.made.site.node, "func", None)) is None:
        return False
    return value.made.site.tree.text(callee).endswith(".get_layer")


RULE = Rule(
    "TFP024",
    "model-rebuilt-in-loop",
    check,
    [Trigger(InLoop(ModelAssembled), [InLoop(Predict), InLoop(TrainOnBatch)])],
    cost=PerCall(0.3, "traces"),
)
