"""A model is evaluated or saved, or garbage is collected, after every training step.

## What it does

Reports `evaluate`, `save`, `save_weights`, a checkpoint's `save` and `gc.collect()`, where they run on every step of a
training loop or in a callback's batch hook. It also reports a `ModelCheckpoint` with a `save_freq` of five or less,
which counts batches, not epochs.

It is quiet under a test that the step itself is not under, such as `step % 100 == 0` or a new best loss, with
`save_best_only`, and for calls made once for each epoch.

It has been read on fewer than five findings in real code.

## Why it matters

Each of these has a fixed cost many times that of a small step, so the loop spends most of its time on them.

## Symptoms

TensorFlow or Keras may say:

- "is slow compared to the batch time"

Keywords: callback, checkpoint, saving, `evaluate`, `gc.collect`, `save_freq`, slow training.

## Example

```python
for step, (x, y) in enumerate(batches):
    model.train_on_batch(x, y)
    model.save("latest.keras")
```

## Use instead

```python
for step, (x, y) in enumerate(batches):
    model.train_on_batch(x, y)
    if step % 1000 == 0:
        model.save("latest.keras")
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import steps
from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.events import Evaluate, Event, Fit, HeavyCall
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, InLoop, Trigger
from tflint_perf.analysis.domain.values import FALSE, whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed, PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule

_FEW_BATCHES = 5
_THIN_OUT = "Call it every so many steps, or once for each epoch."


def check(program: Program) -> Iterator[Diagnosis]:
    calls: list[tuple[Event, str]] = [(call, call.name) for call in program.of(HeavyCall)]
    calls += [(call, call.method) for call in program.of(Evaluate) if call.method != "test_on_batch"]
    for call, name in calls:
        if (loop := steps.loop_of_every_step(program, call.context)) and not _trains_a_whole_model(program, loop):
            advice = f"{_THIN_OUT} For one batch, use `test_on_batch`." if name == "evaluate" else _THIN_OUT
            message = f"`{name}` runs on every training step, and takes far longer than a small step does. {advice}"
            yield Diagnosis(call.call, message, loop_steps(loop, call.context), [call])
    for callback in program.created(Kind.CALLBACK):
        options = callback.arguments
        batches = whole_number(options.given(None, "save_freq")) or 0
        saves_always = (options.argument(3, "save_best_only") or FALSE).literal is False
        if callback.api == "ModelCheckpoint" and not callback.cls and saves_always and 0 < batches <= _FEW_BATCHES:
            often = "step" if batches == 1 else f"{batches} steps"
            message = (
                f"`save_freq` counts batches, so this writes a checkpoint every {often}. "
                'Use `save_freq="epoch"`, or a number of batches that takes minutes.'
            )
            cost = Fixed("high" if batches == 1 else "medium", f"a checkpoint every {often}")
            yield Diagnosis(options, message, facts={"save_freq": batches}, cost=cost)


def _trains_a_whole_model(program: Program, loop: Loop) -> bool:
    """As a search over architectures does on each iteration, beside which any one call is small."""
    fits = (fit for fit in program.of(Fit) if loop in fit.context.loops)
    return any(fit.epochs is not None and whole_number(fit.epochs) != 1 for fit in fits)


RULE = Rule(
    "TFP030",
    "heavy-call-every-step",
    check,
    [Trigger([InLoop(HeavyCall), InLoop(Evaluate)], steps.STEP_LOOPS), Trigger(Api("save_freq"), Kind.CALLBACK)],
    cost=PerCall(0.05),
)
