"""NumPy arrays are fed to `fit` under TPUStrategy.

## What it does

Reports `fit` with NumPy arrays on a model that trains under TPUStrategy. Where the `fit` is in a loop, TFP001 speaks.

It is opt-in because its cost depends on the size of the arrays and on how the TPU is attached, and cannot be shown
without one.

## Why it matters

The whole array is sent to the TPU's host before the first step, and one over 2 GB cannot be sent at all to a remote
TPU. A dataset that reads files streams instead. The cost on TPUs is not measured here.

## Symptoms

Keywords: TPUStrategy, transfer, array, input pipeline.

## Example

```python
model.fit(np.load("images.npy"), np.load("labels.npy"))
```

## Use instead

```python
model.fit(tf.data.TFRecordDataset(files).map(parse).batch(1024, drop_remainder=True))
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import many_iterations
from tflint_perf.analysis.domain.events import Fit
from tflint_perf.analysis.domain.objects import DictValue
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import ListValue, Value
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, scope_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis]:
    for fit in program.of(Fit):
        scope = next((scope for scope in fit.scopes if strategies.is_tpu(scope.strategy)), None)
        if scope and fit.data and _holds_arrays(fit.data) and not many_iterations(program.training_loops(fit)):
            message = (
                "`fit` is given NumPy arrays under TPUStrategy, so all of the data is sent to the TPU's host before "
                "training starts. Feed a `tf.data.Dataset` that reads it from files."
            )
            yield Diagnosis(fit.call, message, scope_steps(scope, "it trains under this scope"), [fit])


def _holds_arrays(data: Value) -> bool:
    parts = (
        data.items
        if isinstance(data, ListValue) and data.kind != "generator"
        else data.values
        if isinstance(data, DictValue)
        else [data]
    )
    return any(value_kind_of(part) is ValueKind.ARRAY for part in parts)


RULE = Rule(
    "TFP018",
    "numpy-feed-tpu",
    check,
    [Trigger(Fit, Api("TPUStrategy"))],
    default=False,
    cost=Fixed("medium", "it depends on the size of the arrays"),
)
