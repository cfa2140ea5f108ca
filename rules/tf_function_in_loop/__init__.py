"""A new `tf.function` is made on every iteration of a loop, so it is traced on every call.

## What it does

Reports the `tf.function` call or decorator where each iteration of a loop makes a new one and calls it, also when it is
inside a function that the loop calls.

It is quiet for one wrapper per fold, model or phase, which is required where each has variables of its own, and for a
wrapper that is made once and kept.

## Why it matters

Traces are cached on the wrapper, not on the Python function. A new wrapper starts with none.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: retracing, tracing, `tf.function`, memory leak.

## Example

```python
for batch in dataset:
    tf.function(step)(batch)
```

## Use instead

```python
traced_step = tf.function(step)
for batch in dataset:
    traced_step(batch)
```

## Fix

The `tf.function` moves above the loop. This is unsafe: Python values that it reads are then fixed at its first call.
There is no fix where the loop changes such a value or `trainable`, where the function takes a Python counter or has
Python side effects, or where the loop is in a caller.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import switches
from tflint_perf.analysis.domain.context import Loop, many_iterations
from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.domain.objects import Function, Kind, Traced, underlying
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.values import Const
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule

# Deep in a library, a branch on a setting is as likely to be one that this program never takes.
_MOST_CALLS_BEHIND_A_SWITCH = 2


def check(program: Program) -> Iterator[Diagnosis]:
    calls: dict[Traced, list[TracedCall]] = {}
    for call in program.of(TracedCall):
        if call.function.varies_with and not call.function.origin.context.tracer:
            calls.setdefault(call.function, []).append(call)
    for function, uses in calls.items():
        made_in = function.origin.context
        loops = made_in.repeating_loops()
        if not many_iterations(loops) or any(many_iterations(use.context.loops[len(made_in.loops) :]) for use in uses):
            continue
        is_remote = len(made_in.calls) - len(loops[-1].context.calls) > _MOST_CALLS_BEHIND_A_SWITCH
        if is_remote and any(map(switches.is_switch, loops[-1].tests_before(made_in))):
            continue
        if not _has_own_variables(program, function, loops[-1]) and uses[0].context.loops[:1] == made_in.loops[:1]:
            message = (
                "A new `tf.function` is made on every iteration of a loop, so every call traces it again. "
                "Make it once, outside the loop, and pass what changes as arguments."
            )
            yield Diagnosis(
                function.origin, message, loop_steps(loops[-1], made_in, "made on every iteration of this loop"), uses
            )


def _has_own_variables(program: Program, function: Traced, loop: Loop) -> bool:
    """Whether each iteration has another model, or another function, to wrap."""
    made = (*program.created(Kind.MODEL), *program.created(Kind.OPTIMIZER))
    wrapped = list(underlying(function.callee)) if function.callee else []
    another_callee = not wrapped or any(not isinstance(v, Function) and loop in v.varies_with for v in wrapped)
    is_picked = (
        not loop.is_invariant(Const(None), function.origin.context)
        or len(function.callee.options if function.callee else ()) > 1
    )
    return another_callee or is_picked or any(loop in instance.varies_with for instance in made)


RULE = Rule("TFP011", "tf-function-in-loop", check, [Trigger(InLoop(TracedCall))], cost=PerCall(0.5, "traces"))
