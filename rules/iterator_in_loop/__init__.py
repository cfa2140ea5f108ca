"""A new iterator over one dataset is made for every step.

## What it does

Reports `iter(dataset)` where each iteration of a loop makes an iterator and takes elements with no inner loop.

It is quiet where the dataset changes between iterations, where the iterator is renewed only when it runs out, and for
one preview batch per epoch.

## Why it matters

Each iterator starts the pipeline from nothing, refilling its shuffle and prefetch buffers. Without shuffling, it also
gives the first batch every time.

## Symptoms

Keywords: `tf.data`, dataset, input pipeline, `iter`, same batch.

## Example

```python
for step in range(steps):
    train_step(next(iter(dataset)))
```

## Use instead

```python
batches = iter(dataset.repeat())
for step in range(steps):
    train_step(next(batches))
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Call, Loop, many_iterations
from tflint_perf.analysis.domain.events import Fit, IteratorAdvanced
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, InLoop, Trigger
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis]:
    advances: dict[Call, list[IteratorAdvanced]] = {}
    for advance in program.of(IteratorAdvanced):
        advances.setdefault(advance.made, []).append(advance)
    for made, uses in advances.items():
        loops = made.context.repeating_loops()
        if not loops or made.context.tracer or any(use.context.loops != made.context.loops for use in uses):
            continue
        loop = loops[-1]
        invariant = all(loop.is_invariant(use.dataset, use.context) for use in uses)
        if (
            invariant
            and many_iterations([loop])
            and not loop.tests_before(made.context)
            and not _is_epochs(program, loop)
        ):
            message = (
                "A new iterator is made on every iteration, which restarts the input pipeline and, unless it shuffles, "
                "gives the first batch each time. Make one iterator before the loop."
            )
            yield Diagnosis(made, message, loop_steps(loop, made.context), uses)


def _is_epochs(program: Program, loop: Loop) -> bool:
    """Whether each iteration does much more than one step, beside which a new iterator costs nothing."""
    inside = [event for event in program.events if loop in event.context.loops and not event.context.tracer]
    long_work = any(isinstance(event, Fit) or event.context.loops[-1] is not loop for event in inside)
    return long_work or loop.sounds_like(Guess.EPOCHS)


RULE = Rule(
    "TFP017",
    "iterator-in-loop",
    check,
    [Trigger(InLoop(IteratorAdvanced), Kind.DATASET, [Api("iter"), Api("as_numpy_iterator"), Api("__iter__")])],
    cost=Fixed("high", "every step restarts the input, and may train on the same batch"),
)
