"""A Python clock is read inside traced code, so it times the tracing and not the step.

## What it does

Reports `time.time()` and the other Python clocks inside a `tf.function`, or in a `call` or `train_step` that `fit`
traces, or in anything that these call.

It is quiet in a `py_function` body, for a time stamp that is only printed or logged, in a function that says it is
measuring tracing, and where the program makes functions run eagerly.

## Why it matters

Python code in a traced function runs once, while the graph is built. The "duration" is the time that tracing took, and
every step reports that same number. `tf.timestamp()` is no drop-in replacement: without control dependencies the graph
may read it at any moment.

## Symptoms

Keywords: `time.time`, timing, benchmark, clock, `apply_gradients`.

## Example

```python
@tf.function
def train_step(batch):
    start = time.time()
    update(batch)
    tf.print("took", time.time() - start)
```

## Use instead

```python
start = time.time()
loss = train_step(batch)
float(loss)  # Waits for the device.
print("took", time.time() - start)
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Tracer
from tflint_perf.analysis.domain.events import ClockRead, Compile, EagerForced, Fit, TracedCall, TrainOnBatch
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, call_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis]:
    if any(event.call.first("run_eagerly").literal is True for event in program.of(EagerForced)):
        return
    flags = filter(None, (use.call.given(None, "run_eagerly") for use in program.of(Compile)))
    eager_models = any(flag.literal not in (False, None) for flag in flags)
    for read in program.of(ClockRead):
        tracer, traced_by = read.context.tracer, read.context.traced_by
        is_traced = tracer is Tracer.FUNCTION or (tracer is Tracer.KERAS and not eager_models)
        if is_traced and not _is_deliberate(read):
            message = (
                f"`{read.name}` runs once, while the graph is traced, so every step sees the same value. "
                "Read the clock outside the traced function; to time a step, time its call."
            )
            trail = [(traced_by.site, "traced here"), *call_steps(read.context, traced_by.context)] if traced_by else []
            yield Diagnosis(read.call, message, trail, [read])


def _is_deliberate(read: ClockRead) -> bool:
    """Whether the reading is a date, is only logged, or is in a function whose messages speak of tracing."""
    import libcst as cst

    tree, node = read.site
    for outer in tree.ancestors(node):
        if isinstance(outer, cst.BinaryOperation) and isinstance(outer.operator, cst.Subtract):
            break
        if isinstance(outer, cst.Call):
            callee = tree.identifiers([outer.func]).split()
            if "strftime" in callee or (isinstance(tree.parent(outer), cst.Expr) and Guess.LOGGER.heads(*callee)):
                return True
    parts = tree.walk(read.context.calls[-1].function.node) if read.context.calls else ()
    texts = (part.value for part in parts if isinstance(part, cst.SimpleString | cst.FormattedStringText))
    return Guess.TRACING.fits(*(text for text in texts if not text.endswith('"""')))


RULE = Rule(
    "TFP007",
    "timer-in-tf-function",
    check,
    [Trigger(ClockRead, [TracedCall, Fit, TrainOnBatch, Api("train_step")])],
    cost=Fixed("medium", "the times that it reports are wrong"),
)
