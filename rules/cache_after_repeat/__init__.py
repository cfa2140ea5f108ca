"""A dataset is cached after an endless `repeat`, so the cache never completes.

## What it does

Reports `cache` anywhere after `repeat()` with no count in one pipeline. It is quiet where a `take` comes between them.

## Why it matters

A cache is used only once its input has ended. This input never does, so every element is computed again and also kept,
and memory grows without limit. Put `cache` before any `shuffle` or random `map` too, or it freezes their results.

## Symptoms

TensorFlow or Keras may say:

- "The calling iterator did not fully read the dataset being cached"

Keywords: `tf.data`, dataset, input pipeline, memory leak, out of memory, OOM.

## Example

```python
dataset = files.map(decode).repeat().cache()
```

## Use instead

```python
dataset = files.map(decode).cache().repeat()
```

## Fix

`cache` and `repeat` change places, where one directly follows the other. This is safe where the earlier stages only
read and batch, and unsafe after a `map`, a source that cannot be seen, or with a cache file. There is no fix after a
`shuffle` or a visibly random `map`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.events import Created
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import Const
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_MAY_END_IT = ("take", "take_while", "apply")


def check(program: Program) -> Iterator[Diagnosis]:
    for event in program.of(Created):
        is_cache = event.instance.kind is Kind.DATASET and event.instance.api == "cache"
        if is_cache and (repeat := endless_repeat_before(event.instance)):
            message = (
                "This `cache` comes after an endless `repeat`, so it is never read back and grows without limit. "
                "Cache before repeating."
            )
            yield Diagnosis(
                event.call, message, [(repeat.origin.site, "repeated for ever here")], [event], detail=repeat
            )


def endless_repeat_before(cache: Instance) -> Instance | None:
    stages, conditions = [cache], cache.context.conditions
    for stage in stages:
        count = stage.origin.argument(0, "count")
        if stage.api == "repeat" and (count is None or (isinstance(count, Const) and count.literal in (None, -1))):
            return stage
        inputs = [] if stage.api in _MAY_END_IT else instances(stage.get(Trait.INPUT), Kind.DATASET, conditions)
        stages += [other for other in inputs if other not in stages and other.context.compatible(cache.context)]
    return None


RULE = Rule(
    "TFP016",
    "cache-after-repeat",
    check,
    [Trigger(Api("cache"), Api("repeat"), Kind.DATASET)],
    cost=Fixed("high", "memory grows until the run is killed"),
)
