"""A `shuffle` or `prefetch` buffer holds gigabytes of decoded images.

## What it does

Reports `shuffle` or `prefetch` after a `map` that resizes images, or after `image_dataset_from_directory`, where the
buffer's length times the images' size comes to 2 GB or more. It also reports a shuffle of the whole data set,
by its length, after a resize to 192 pixels square or more.

It is quiet for paths, records and other small elements, for `AUTOTUNE`, and for cached data, which is in memory anyway.
`confirm` also finds the sizes that only a run can show.

Where the code does not show how many images there are, it overstates a buffer that the data cannot fill.

## Why it matters

A shuffle gives no element until its buffer is full, and then keeps it full. Decoded images are many times larger than
their files, so the first step comes late and memory may run out. Paths shuffle just as well, and cost nothing to hold.

## Symptoms

TensorFlow or Keras may say:

- "Filling up shuffle buffer"

Keywords: `shuffle`, `prefetch`, `tf.data`, dataset, input pipeline, slow start, killed, out of memory, OOM.

## Example

```python
dataset = paths.map(load_image).shuffle(50_000).batch(32)
```

## Use instead

```python
dataset = paths.shuffle(50_000).map(load_image).batch(32)
```

## Fix

A `shuffle` changes places with the one `map` straight before it. The seeded order stays the same. This is unsafe,
since a `map` that draws random numbers then pairs them with other images.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.events import Buffered, Created, ImageSized
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.tags import Op, Trait
from tflint_perf.analysis.domain.values import Const, ListValue, whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_BYTES_PER_PIXEL = 12
"""Three channels of float32, which is what a resize gives."""
_TOO_MANY_BYTES = 2e9
_LARGE_IMAGE = 192 * 192 * _BYTES_PER_PIXEL
_FROM_DIRECTORY = "image_dataset_from_directory"
_PASSES_ELEMENTS_ON = {"map", "filter", "repeat", "shuffle", "prefetch", "take", "skip", "shard", "with_options"}


def check(program: Program) -> Iterator[Diagnosis]:
    caches = (event.instance for event in program.of(Created) if event.instance.api == "cache")
    cached = {stage for cache in caches for stage in keras_objects.pipeline(cache)}
    for event in program.of(Buffered):
        stage, length = event.stage, event.call.first("buffer_size")
        stages = list(keras_objects.pipeline(stage))
        if stage in cached or any(each.api == "cache" for each in stages) or not (found := _element_bytes(stages)):
            continue
        size, source = found
        count = min(whole_number(length) or 0, whole_number(stage.get(Trait.SIZE)) or math.inf)
        if count * size >= _TOO_MANY_BYTES:
            held = f"up to {count * size / 1e9:,.1f} GB of decoded images"
        elif stage.api == "shuffle" and length.op is Op.LEN and not count and size >= _LARGE_IMAGE:
            held = f"the whole data set decoded, at about {size / 1e6:,.1f} MB for each element"
        else:
            continue
        advice = "Shuffle the paths or records before they are decoded."
        if stage.api == "prefetch":
            advice = "Prefetch a few batches, or `tf.data.AUTOTUNE`."
        elif source.api == _FROM_DIRECTORY:
            advice = f"`{_FROM_DIRECTORY}` shuffles the paths itself, so drop this stage or shorten it."
        message = f"This `{stage.api}` buffer holds {held}. {advice}"
        yield Diagnosis(event.call, message, [(source.origin.site, "the images are decoded here")], [event])


def _element_bytes(stages: list[Instance]) -> tuple[int, Instance] | None:
    """The size of what the last stage gives, and the stage that made the images."""
    images = 1
    for stage in stages:
        if pixels := stage.get(Trait.PIXELS):
            size = images * (whole_number(pixels) or 0) * _BYTES_PER_PIXEL
            return (size, stage) if size else None
        if parts := keras_objects.zipped(stage):
            found = filter(None, (_element_bytes(list(keras_objects.pipeline(part))) for part in parts))
            return next(((images * size, source) for size, source in found), None)
        if stage.api == _FROM_DIRECTORY:
            return (images * size, stage) if (size := _batch_bytes(stage)) else None
        if stage.api == "batch" and (batch_size := whole_number(stage.origin.first("batch_size"))):
            images *= batch_size
        elif stage.api not in _PASSES_ELEMENTS_ON:
            return None
    return None


def _batch_bytes(source: Instance) -> int:
    call = source.origin
    sides = call.argument(6, "image_size") or ListValue("tuple", [Const(256), Const(256)])
    batch_size = call.argument(5, "batch_size") or Const(32)
    if not isinstance(sides, ListValue) or not sides.exact:
        return 0
    is_grey = (call.given(4, "color_mode") or Const("rgb")).literal == "grayscale"
    numbers = [
        whole_number(side) or 0 for side in (*sides.items, Const(1) if batch_size.literal is None else batch_size)
    ]
    return math.prod(numbers) * _BYTES_PER_PIXEL // (3 if is_grey else 1)


RULE = Rule(
    "TFP028",
    "oversized-buffer",
    check,
    [Trigger(Buffered, [ImageSized, Api(_FROM_DIRECTORY)])],
    cost=Fixed("medium", "it takes memory, and delays the first step"),
)
