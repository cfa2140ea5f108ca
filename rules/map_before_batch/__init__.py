"""A cheap elementwise `map` runs once per example, just before `batch`.

## What it does

Reports a `map` that is followed by `batch`, with at most `shuffle` or `repeat` between, where the function uses only
elementwise ops and casts. Anything else, such as decoding, resizing, reductions or randomness, keeps it quiet.

It is opt-in because the gain shows only where the input pipeline is the bottleneck.

## Why it matters

For a cheap function, the cost of calling it outweighs its work. After `batch`, it is called once for each batch.

## Symptoms

Keywords: `tf.data`, dataset, input pipeline, vectorize, vectorise.

## Example

```python
dataset = dataset.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y)).batch(256)
```

## Use instead

```python
dataset = dataset.batch(256).map(lambda x, y: (tf.cast(x, tf.float32) / 255, y))
```

## Fix

`map` and `batch` change places, where one directly follows the other. This is unsafe: the function's inputs gain an
axis, which may change how they broadcast. There is no fix where it indexes, tests or measures its input.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.events import DatasetMapped
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_ELEMENTWISE = re.compile(
    r"operator|layer\.Rescaling|tf\.(dtypes\.)?cast|tf\.image\.convert_image_dtype|tf\.(math\.)?(add|subtract|multiply"
    r"|divide|truediv|abs|square|sqrt|exp|log|log1p|tanh|sigmoid|maximum|minimum|round|clip_by_value)"
)


def check(program: Program) -> Iterator[Diagnosis]:
    maps = {event.stage: event for event in program.of(DatasetMapped) if event.stage.api == "map"}
    for batch in program.created(Kind.DATASET) if maps else ():
        before = (s for s in keras_objects.pipeline(batch.get(Trait.INPUT)) if s.api not in ("shuffle", "repeat"))
        stage = next(before, None) if batch.api == "batch" else None
        event = maps.get(stage) if stage else None
        if event and event.operations and all(map(_ELEMENTWISE.fullmatch, event.operations)):
            already_batched = any(s.api.endswith("batch") for s in keras_objects.pipeline(stage))
            if not already_batched:
                message = "This elementwise `map` is called once for each example. Call `batch` first, then `map`."
                yield Diagnosis(event.call, message, [(batch.origin.site, "batched here")], [event], detail=batch)


RULE = Rule(
    "TFP020",
    "map-before-batch",
    check,
    [Trigger(DatasetMapped, Api("batch"))],
    default=False,
    cost=Fixed("medium", "it shows only where input is the bottleneck"),
)
