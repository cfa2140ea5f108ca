"""A `map` or `interleave` runs serially where tf.data will not parallelise it.

## What it does

Reports `interleave` without `num_parallel_calls`, and `map` without it where the function is stateful: it draws random
numbers, calls back into Python or uses a lookup table. On a known TensorFlow 1 target it reports every `map`.

TensorFlow 2 parallelises a pure `map` by itself, so that is not reported. The rule is opt-in because the gain depends
on the cost of the function and the number of cores, and a cheap function gets slower.

## Why it matters

A serial stage uses one core, and the accelerator waits for it. In parallel, a seeded random `map` no longer gives the
same values on each run, and `interleave` changes its order unless `cycle_length` is given.

## Symptoms

Keywords: `tf.data`, dataset, input pipeline, `num_parallel_calls`, AUTOTUNE, parallel, `interleave`, low GPU
utilization.

## Example

```python
dataset = dataset.map(random_augment)
```

## Use instead

```python
dataset = dataset.map(random_augment, num_parallel_calls=tf.data.AUTOTUNE)
```

## Fix

`num_parallel_calls=tf.data.AUTOTUNE` is added. This is unsafe: seeded random values, and the order of an `interleave`,
may change.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Tracer
from tflint_perf.analysis.domain.events import DatasetMapped
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Trigger
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_STATEFUL = re.compile(r"(?!.*stateless)(tf|layer)\.(.*[rR]andom|.*py_func|numpy_function|nn\.dropout)|method\.lookup")


def check(program: Program) -> Iterator[Diagnosis]:
    for event in program.of(DatasetMapped):
        name, call = event.stage.api, event.call
        if name not in ("map", "interleave") or call.context.tracer is Tracer.DATASET or "synchronous" in call.keywords:
            continue
        if call.argument(1 if name == "map" else 3, "num_parallel_calls") is not None:
            continue
        if name == "interleave":
            reason = "reads its inputs one at a time"
        elif program.target(call.site).before((2, 0)):
            reason = "runs on one core, because TensorFlow 1 does not parallelise it"
        elif any(map(_STATEFUL.match, event.operations)):
            reason = "runs on one core, because tf.data does not parallelise a stateful function"
        else:
            continue
        yield Diagnosis(call, f"This `{name}` {reason}. Pass `num_parallel_calls=tf.data.AUTOTUNE`.", (), [event])


RULE = Rule(
    "TFP019",
    "serial-map",
    check,
    [Trigger(DatasetMapped, Kind.DATASET)],
    default=False,
    cost=Fixed("medium", "it shows only where input is the bottleneck"),
)
