"""A traced function gets inputs of changing shape, and is traced or compiled again for each.

## What it does

Reports a call of a `tf.function` in a loop, where an argument's shape visibly changes: it is made with a size that
changes, is a prefix such as `tokens[:, :i]`, grows by `concat` or `append`, or comes from `padded_batch` with no fixed
`padded_shapes`. It reports `fit` on such batches under TPUStrategy or with `jit_compile=True`.

It is quiet for an `input_signature` or `reduce_retracing`, except under XLA, for padding with any fixed size, for
pipelines that resize images, for one short last batch, and for loops of fewer than ten iterations. `confirm` also finds
the shapes that only a run can show.

It has been read on fewer than five findings in real code.

## Why it matters

Each new shape costs a trace, and keeps another graph in memory. An `input_signature` with `None` for the changing axis
ends that, but Python code that reads that axis of `x.shape` then sees `None`. XLA compiles for each shape whatever the
signature, and prints no warning: there, only padding to one length or a few buckets helps.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: retracing, tracing, XLA, `jit_compile`, recompiling, variable length, padding, `input_signature`,
`reduce_retracing`, memory leak.

## Example

```python
@tf.function
def step(tokens): ...

for tokens in sentences.padded_batch(32):
    step(tokens)
```

## Use instead

```python
@tf.function(input_signature=[tf.TensorSpec((None, None), tf.int32)])
def step(tokens): ...
```

## Fix

The `tf.function` gets `reduce_retracing=True`. This is unsafe: a Python test such as `if x.shape[1] > 40` then raises,
or silently takes the wrong branch. There is no fix under XLA, or before TensorFlow 2.9.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tflint_perf.analysis import keras_objects, shapes, strategies
from tflint_perf.analysis.domain.context import Call, Loop, total_trip_count
from tflint_perf.analysis.domain.events import Fit, TracedCall
from tflint_perf.analysis.domain.objects import Function, Instance, Kind, instances, underlying
from tflint_perf.analysis.domain.signals import Api, InLoop, Trigger
from tflint_perf.analysis.domain.tags import Op, Trait
from tflint_perf.analysis.domain.values import NONE, ListValue, Unknown, Value, is_none
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule

_FEWEST_SHAPES = 10
_KEEPS_SHAPES = {"prefetch", "cache", "shuffle", "repeat", "take", "skip", "with_options", "distribute"}
_SIZES_IMAGES = re.compile(r"\bimage\.(resize|\w*crop|pad)")
_PAD = "Pad to one length, or to a few buckets."
_UNDER_XLA = Fixed("high", "XLA compiles once for each shape")


def check(program: Program) -> Iterator[Diagnosis]:
    for call in program.of(TracedCall):
        options = call.function.origin
        under_xla = _is_on(options, "jit_compile", "experimental_compile")
        if call.context.tracer or call.function.concrete or not (under_xla or _traces_for_each_shape(options)):
            continue
        for loop in reversed(call.context.repeating_loops()):
            if total_trip_count([loop]) < _FEWEST_SHAPES or not loop.is_invariant(call.function, call.context):
                continue
            if how := next(filter(None, (_how_it_changes(value, loop) for value in call.call.values)), None):
                effect = "traces the function again. Give it an `input_signature` with `None` for that axis."
                effect = f"makes XLA compile the function again. {_PAD}" if under_xla else effect
                trail = [*loop_steps(loop, call.context, "it changes with this loop"), (options.site, "traced here")]
                message = f"An argument {how}, and each new shape {effect}"
                yield Diagnosis(
                    call.call, message, trail, [call], {"xla": under_xla}, cost=_UNDER_XLA if under_xla else None
                )
                break
    for fit in program.of(Fit):
        if _is_compiled_by_xla(fit) and (stage := _uneven_padding(fit.data)):
            message = f"Each batch is padded to its own longest row, and XLA compiles the step for each length. {_PAD}"
            yield Diagnosis(fit.call, message, [(stage.origin.site, "padded here")], [fit], cost=_UNDER_XLA)


def _is_on(call: Call, *names: str) -> bool:
    return (call.given(None, *names) or NONE).literal is True


def _traces_for_each_shape(options: Call) -> bool:
    relaxed = options.argument(None, "reduce_retracing", "experimental_relax_shapes")
    return is_none(options.argument(1, "input_signature")) and (relaxed is None or relaxed.literal is False)


def _is_compiled_by_xla(fit: Fit) -> bool:
    compiles = instances(fit.model.get(Trait.COMPILED), Kind.PLAIN, fit.context.conditions)
    on_tpu = any(strategies.is_tpu(scope.strategy) for scope in fit.scopes)
    return on_tpu or any(_is_on(record.origin, "jit_compile") for record in compiles)


def _how_it_changes(value: Value, loop: Loop) -> str | None:
    """Completes "An argument ...", if `value` has another shape on each iteration."""
    from . import growth  # It needs LibCST, which is slow to import.

    if not isinstance(value, Unknown):
        return None
    if any(loop in size.varies_with and size.op in (Op.ITEM, Op.INDEX) for size in shapes.stated_shape(value)[1:]):
        return "is made with a size that changes with the loop"
    if growth.grows_with(value, loop):
        return "grows with the loop"
    batch = value.operands[0] if value.op is Op.SUBSCRIPT and isinstance(value.operands[1].literal, int) else value
    is_a_batch = isinstance(batch, Unknown) and batch.op is Op.ITEM and loop in batch.varies_with
    if is_a_batch and isinstance(batch, Unknown) and _uneven_padding(batch.operands[0]):
        return "is a batch that is padded to its own longest row"
    return None


def _uneven_padding(dataset: Value | None) -> Instance | None:
    last = next((stage for stage in keras_objects.pipeline(dataset) if stage.api not in _KEEPS_SHAPES), None)
    if last is None or last.api != "padded_batch":
        return None
    padded = last.origin.argument(1, "padded_shapes")
    is_open = padded is None or all(size.literal in (None, -1) for size in _sizes(padded))
    return last if is_open and not any(map(_may_fix_the_size, keras_objects.pipeline(last))) else None


def _may_fix_the_size(stage: Instance) -> bool:
    """Image pipelines pad batches whose elements they have already resized, often in a helper."""
    if stage.api != "map":
        return False
    functions = [part for part in underlying(stage.origin.first("map_func")) if isinstance(part, Function)]
    return not functions or any(_SIZES_IMAGES.search(function.tree.code) for function in functions)


def _sizes(shape: Value) -> Iterator[Value]:
    if isinstance(shape, ListValue):
        yield from (size for part in shape.items for size in _sizes(part))
    else:
        yield shape


RULE = Rule(
    "TFP026",
    "shape-retrace",
    check,
    [Trigger(InLoop(TracedCall)), Trigger(Fit, Api("padded_batch"), [Api("TPUStrategy"), Api("jit_compile")])],
    cost=Fixed("medium", "one trace for each shape"),
)
