"""A Python loop over a batch's rows or, if selected, any long one is unrolled into the graph.

## What it does

Reports a `for` over `range` in a layer's `call` that takes the batch apart row by row, as in `inputs[i, :]`.

Where a selection names the rule, it also reports any `for` over `range` in a `tf.function` whose body makes ops, where
the bound is known to be 100 or more, or 10 or more if the body applies gradients. That part is opt-in because it is a
trade: the first call is much slower, but later calls are a little faster unrolled.

Loops over layers or variables are left alone. The loop over rows has been read on fewer than five findings in real
code.

## Why it matters

Tracing copies the body once for each iteration, so tracing time and graph size grow with the bound. Over `tf.range`,
the loop becomes one op. Its body must then collect results in a `tf.TensorArray`, not a Python list.

A loop over rows is no trade: every later call also runs many small ops where one op on the whole batch would do.

## Symptoms

TensorFlow or Keras may say:

- "Large unrolled loop detected"

Keywords: AutoGraph, slow first step, slow start, tracing, large graph, `tf.function`.

## Example

```python
class Double(keras.layers.Layer):
    def call(self, inputs):
        rows = []
        for i in range(inputs.shape[0]):
            rows.append(inputs[i, :] * 2)
        return tf.stack(rows)


@tf.function
def simulate(state):
    for _ in range(1000):
        state = advance(state)
    return state
```

## Use instead

```python
class Double(keras.layers.Layer):
    def call(self, inputs):
        return inputs * 2


@tf.function
def simulate(state):
    for _ in tf.range(1000):
        state = advance(state)
    return state
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.events import RowLoop, TracedCall, TracedLoop
from tflint_perf.analysis.domain.signals import Trigger
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import Unknown
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_LONG = 100
_LONG_IF_TRAINING = 10


def check(program: Program) -> Iterator[Diagnosis]:
    from . import batch_rows  # It needs LibCST, which is slow to import.

    for rows in program.of(RowLoop):
        if batch_rows.goes_over_rows(rows):
            message = (
                "This loop puts its ops into the graph once for each row of the batch, which slows the first step and "
                "every later one. Use ops on the whole batch, or `tf.vectorized_map`."
            )
            yield Diagnosis(rows.call, message, (), [rows], cost=Fixed("medium", "it runs in every step"))
    for event in program.of(TracedLoop):
        loop, traced_by = event.loop, event.context.traced_by
        if (
            not (isinstance(loop.source, Unknown) and loop.source.op is Op.RANGE)
            or "len" in loop.names
            or loop.sounds_like(Guess.MODEL_PARTS)
        ):
            continue
        makes_ops = not event.operations <= {"numpy", "unseen"}
        if makes_ops and (loop.trip_count or 0) >= (
            _LONG_IF_TRAINING if "apply_gradients" in event.operations else _LONG
        ):
            message = (
                f"Tracing copies this loop's body into the graph {loop.trip_count} times, which makes the first call "
                "slow. Loop over `tf.range`, and collect results in a `tf.TensorArray`."
            )
            yield Diagnosis(event.call, message, [(traced_by.site, "traced here")] if traced_by else (), [event])


RULE = Rule(
    "TFP021",
    "unrolled-python-loop",
    check,
    [Trigger(RowLoop), Trigger(TracedCall, TracedLoop, opt_in=True)],
    cost=Fixed("medium", "the first call is slow"),
)
