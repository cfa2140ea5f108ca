"""A changing Python value is passed to a `tf.function`, which traces it again for each one.

## What it does

Reports a call of a traced function with a loop counter, or a number or string computed from one.

It is quiet for tensors and NumPy values (`tf.range`, `np.arange`), with an `input_signature`, for booleans and values
that do not change, for an index into a Python list, for loops of a few iterations, and for calls from inside another
traced function.

## Why it matters

A Python value is baked into the graph, so each new one costs a trace and keeps another graph in memory.
`reduce_retracing=True` does not help. Wrapping the argument in `tf.constant` is not always enough: the function's uses
of it must suit a tensor and its dtype.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: retracing, tracing, `tf.function`, memory leak.

## Example

```python
for step in range(10_000):
    train_step(next(batches), step)
```

## Use instead

```python
for step in tf.range(10_000, dtype=tf.int64):
    train_step(next(batches), step)
```

## Fix

The call passes the value as a tensor: of int64 where it is only the `step` of summaries, and of the model's floats
where it is only computed with tensors. This is unsafe: the function's Python code no longer runs on every call. Any
other use has no fix, since a tensor may not suit.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import many_iterations
from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.domain.objects import Kind, instances
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import ListValue, Unknown, Value, is_none
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule

_LONGEST_QUOTE = 40


def check(program: Program) -> Iterator[Diagnosis]:
    for call in program.of(TracedCall):
        function = call.function
        if call.context.tracer or function.concrete or not is_none(function.origin.argument(1, "input_signature")):
            continue
        invariant = [loop for loop in call.context.repeating_loops() if loop.is_invariant(function, call.context)]
        # A new model in the same call is traced anew whatever the other arguments are.
        remade = {
            loop for value in call.call.values for model in instances(value, Kind.MODEL) for loop in model.varies_with
        }
        invariant = [loop for loop in invariant if loop not in remade]
        for value in changing_arguments(call):
            loops = [loop for loop in invariant if loop in value.varies_with]
            if many_iterations(loops) and not value.is_python_index:
                name = (
                    f"`{text}` is a Python value that"
                    if (text := _spelling(call, value))
                    else "A Python value in this call"
                )
                message = (
                    f"{name} changes with the loop, and each new value traces the function again. Pass a tensor of "
                    "the dtype that the function needs, or keep the value in a `tf.Variable`."
                )
                trail = [
                    *loop_steps(loops[-1], call.context, "it changes with this loop"),
                    (function.origin.site, "traced here"),
                ]
                # Other loops only bring values back that have been traced.
                tracing = call.call.at(call.context._replace(loops=tuple(loops)))
                yield Diagnosis(tracing, message, trail, [call], detail=value)
                break


def _spelling(call: TracedCall, value: Value) -> str | None:
    """The argument as the call writes it, if that is short. A method's receiver is not among the written ones."""
    tree, node = call.site
    written = list(getattr(node, "args", ()))
    if any(argument.star for argument in written):
        return None
    pairs = zip(reversed(written), reversed(call.call.values), strict=False)
    text = next((tree.text(argument.value) for argument, given in pairs if given is value), "")
    return text if 0 < len(text) <= _LONGEST_QUOTE and "\n" not in text else None


def changing_arguments(call: TracedCall) -> list[Unknown]:
    values = [item for value in call.call.values for item in (value.items if isinstance(value, ListValue) else [value])]
    return [value for value in values if isinstance(value, Unknown) and value.value_kind is ValueKind.COUNTER]


RULE = Rule("TFP012", "python-arg-retrace", check, [Trigger(InLoop(TracedCall))], cost=PerCall(0.5, "traces"))
