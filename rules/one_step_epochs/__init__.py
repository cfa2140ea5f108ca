"""`fit` runs very many epochs of one step each.

## What it does

Reports `fit` with 50 epochs or more on arrays from `np.random.rand`, `randn` or `np.linspace` that are no longer than
one batch. For other data, it reports 1,000 epochs or more with `steps_per_epoch=1`, or with a `batch_size` that is the
length of the data.

It is quiet for fewer epochs, whose steps may be long, for a dataset's unknown length, with `initial_epoch`, and in
TensorFlow 1's graph mode. `confirm` also finds the cases that only a run can show.

It has been read on fewer than five findings in real code.

## Why it matters

For each epoch Keras makes a new iterator, resets the metrics, runs the callbacks and, if asked, validates. Around one
short step that is nearly all of the time. The same updates in fewer, longer epochs give the same weights, but epoch
callbacks, schedules and the history then count in the new, longer epochs.

## Symptoms

Keywords: `steps_per_epoch`, validation, slow training, slow fit.

## Example

```python
model.fit(x, y, batch_size=len(x), epochs=20_000)
```

## Use instead

```python
model.fit(tf.data.Dataset.from_tensors((x, y)).repeat(), steps_per_epoch=1000, epochs=20)
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import shapes
from tflint_perf.analysis.domain.events import Fit, OneStepFit
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.values import is_none, whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis
from tflint_perf.rule_api.rule import Rule

_KERAS_BATCH_SIZE = 32
_MANY_EPOCHS = 50
_VERY_MANY_EPOCHS = 1000
"""Nobody runs so many unless each is short."""
_SYNTHETIC_DATA = ("rand", "randn", "linspace")


def check(program: Program) -> Iterator[Diagnosis]:
    spelled_out = {event.call for event in program.of(OneStepFit)}
    for fit in program.of(Fit):
        epochs = whole_number(fit.epochs) or 0
        if epochs < _MANY_EPOCHS or fit.initial_epoch is not None or program.in_graph_mode(fit.site):
            continue
        if _fits_in_one_batch(fit) or (fit.call in spelled_out and epochs >= _VERY_MANY_EPOCHS):
            message = (
                f"Each of these {epochs:,} epochs is one step, and pays the fixed cost of an epoch. Repeat the data in "
                "a `tf.data.Dataset`, and take the same steps in fewer epochs with `steps_per_epoch`."
            )
            cost = Fixed("medium" if epochs >= _VERY_MANY_EPOCHS else "low", f"{epochs:,} epochs of one step")
            yield Diagnosis(fit.call, message, (), [fit], cost=cost)


def _fits_in_one_batch(fit: Fit) -> bool:
    data, given = fit.data, fit.call.argument(2, "batch_size")
    if data is None or shapes.maker_of(data).rpartition(".")[2] not in _SYNTHETIC_DATA:
        return False
    rows, batch_size = shapes.rows_of(data), _KERAS_BATCH_SIZE if is_none(given) else whole_number(given)
    return bool(rows and batch_size and rows <= batch_size) and "steps_per_epoch" not in fit.call.keywords


RULE = Rule(
    "TFP027",
    "one-step-epochs",
    check,
    [Trigger(OneStepFit), Trigger(Fit, [*map(Api, _SYNTHETIC_DATA)])],
    cost=Fixed("medium", "most of each epoch is its fixed cost"),
)
