"""Tracing is switched off for good.

## What it does

Reports `compile(run_eagerly=True)`, `model.run_eagerly = True` and `tf.config.run_functions_eagerly(True)`, with a
literal `True` and no condition. A parameter that defaults to `True` counts where no caller passes another value, and a
test of whether TensorFlow is installed is no condition.

It is quiet behind a flag, where the program switches tracing back on, and on Keras's PyTorch back end.

## Why it matters

These are debugging aids. Left in, they make every step dispatch each op from Python. They often hide a `.numpy()` in a
loss or a metric, which must go first.

## Symptoms

TensorFlow or Keras may say:

- "option is set, this option does not apply to tf.data functions"

Keywords: `run_eagerly`, `run_functions_eagerly`, debugging, slow training.

## Example

```python
model.compile("adam", "mse", run_eagerly=True)
```

## Use instead

```python
model.compile("adam", "mse", run_eagerly=args.debug)
```

## Fix

The argument or statement is removed. This is unsafe, since code may rely on running eagerly. There is no fix where a
loss, a metric, the model or a traced function visibly needs that, as for `.numpy()` or NumPy's functions, where such a
class sets the switch itself, or for a parameter's default.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tflint_perf.analysis import switches
from tflint_perf.analysis.domain.context import Context, many_iterations
from tflint_perf.analysis.domain.events import (
    Compile,
    EagerForced,
    Event,
    ModelUse,
    RunEagerlySet,
    TracedCall,
)
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Api, Trigger
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import Const, Unknown, Value
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, Switched
from tflint_perf.rule_api.rule import Rule

_ADVICE = (
    "so every step dispatches its ops one by one from Python. Mend any code that needs it, then remove it or put it "
    "behind a debug flag."
)
_IDLE = Fixed("low", "this script repeats nothing that would be traced")


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    for compiled in program.of(Compile):
        if program.target(compiled.site).torch_backend:
            continue
        if default := _true_default(compiled):
            if _is_optional(compiled.context) or not all(map(_true_default, program.at_same_place(compiled))):
                yield Switched(compiled.call)
            else:
                message = (
                    f"`{default.name}` defaults to `True`, which turns tracing off, so every step dispatches its ops "
                    "one by one from Python. Make `False` the default."
                )
                yield Diagnosis(compiled.call, message, (), [compiled], {"by_default": True})
        elif _is_true(compiled.call.given(None, "run_eagerly")) and re.search(
            r"run_eagerly\s*=\s*True", _text(compiled)
        ):
            if _is_optional(compiled.context):
                yield Switched(compiled.call)
            else:
                message = f"`run_eagerly=True` turns tracing off, {_ADVICE}"
                is_idle = not compiled.context.calls and _is_all_of_an_idle_script(program, compiled)
                yield Diagnosis(compiled.call, message, (), [compiled], cost=_IDLE if is_idle else None)
    for assigned in program.of(RunEagerlySet):
        if program.target(assigned.site).torch_backend:
            continue
        if _assigns_true(assigned) and not _is_reset(program, assigned):
            if _is_optional(assigned.context):
                yield Switched(assigned.call)
            else:
                message = f"`run_eagerly = True` turns tracing off, {_ADVICE}"
                is_idle = not assigned.context.calls and _is_all_of_an_idle_script(program, assigned)
                cost = _IDLE if is_idle else None
                yield Diagnosis(assigned.call, message, (), [assigned], {"by_attribute": True}, cost=cost)
    forced = program.of(EagerForced)
    for event in forced:
        if not _is_true(event.call.first("run_eagerly")) or "True" not in _text(event):
            continue
        switched_back = any(not _is_true(other.call.first("run_eagerly")) for other in forced)
        is_conditional = not all(switches.tests_the_installation(test) for test, _ in event.context.branches)
        if switched_back or is_conditional or _is_optional(event.context):
            yield Switched(event.call)
        else:
            cost = _IDLE if _is_all_of_an_idle_script(program, event) else None
            yield Diagnosis(event.call, f"This turns off every `tf.function`, {_ADVICE}", (), [event], cost=cost)


def _is_all_of_an_idle_script(program: Program, forced: Event) -> bool:
    """Whether the script runs nothing that would be traced: no Keras step, and no `tf.function` in a loop.

    A package's users may do so.
    """
    if forced.context.entry_points or forced.site.tree.path.name == "__init__.py":
        return False
    looped = (call for call in program.of(TracedCall) if many_iterations(call.context.loops))
    uses = (use for use in program.of(ModelUse) if not isinstance(use, Compile))
    return all(event.context.entry_points for event in (*looped, *uses))


def _true_default(compiled: Compile) -> Unknown | None:
    value = compiled.call.given(None, "run_eagerly")
    return value if isinstance(value, Unknown) and value.default_in is not None and value.literal is True else None


def _assigns_true(assigned: RunEagerlySet) -> bool:
    tree, target = assigned.site
    return re.search(r"=\s*True$", tree.text(tree.parent(tree.parent(target)))) is not None


def _is_reset(program: Program, assigned: RunEagerlySet) -> bool:
    """`compile` sets the attribute too."""
    later = program.events[program.position(assigned) + 1 :]
    return any(isinstance(event, Compile | RunEagerlySet) and event.model is assigned.model for event in later)


def _is_true(value: Value | None) -> bool:
    return isinstance(value, Const) and value.literal is True


def _text(event: Event) -> str:
    return event.site.tree.text(event.site.node)


def _is_optional(context: Context) -> bool:
    """Whether its own function tests something first, or it is on a path that is named for debugging."""
    own_tests = context.branches - context.calls[-1].call.context.conditions if context.calls else context.branches
    own_tests = frozenset(condition for condition in own_tests if condition.test.op is not Op.ISINSTANCE)
    is_named_for_it = any(Guess.DEBUGGING.fits(call.function.name) for call in context.calls)
    return switches.has_switch(own_tests) or is_named_for_it or switches.selects_debugging(context.branches)


RULE = Rule(
    "TFP013",
    "forced-eager",
    check,
    [Trigger([Api("run_eagerly"), RunEagerlySet, EagerForced])],
    reads=[Kind.LAYER],  # The fix looks at each layer's code.
    cost=Fixed("high", "every step runs eagerly"),
)
