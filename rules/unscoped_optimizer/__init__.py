"""A Keras optimizer is made outside the scope of the strategy whose model it trains.

## What it does

Reports the constructor of a Keras optimizer that runs outside `strategy.scope()` and whose optimizer is then used
under that strategy, by `fit` or in a custom step. It may be made before the scope, after it, or in a factory, a dict or
a default argument. `compile("adam")` makes its optimizer on the spot, so it is reported too, except where the target is
known to be Keras 2.

It is quiet for a factory that is called inside the scope, an optimizer that a later `compile` replaces, the branch that
has no strategy, and legacy and `tf.compat.v1.train` optimizers.

## Why it matters

An optimizer makes variables as it is constructed, and they belong to the strategy whose scope is open then. On Keras 3,
training stops with "Mixing different tf.distribute.Strategy objects"; with plain SGD it goes on, but counts each step
once per replica, so a learning-rate schedule runs too fast. Keras 2 tolerates it, so the code breaks on upgrading.

## Symptoms

TensorFlow or Keras may say:

- "Mixing different tf.distribute.Strategy objects"
- "`colocate_vars_with` must only be passed a variable created in this"
- "was created inside a different distribution strategy scope than the model"

Keywords: scope, strategy, MirroredStrategy, TPU, distributed, multi-GPU.

## Example

```python
optimizer = keras.optimizers.Adam()
with strategy.scope():
    model = build_model()
    model.compile(optimizer, "mse")
```

## Use instead

```python
with strategy.scope():
    optimizer = keras.optimizers.Adam()
    model = build_model()
    model.compile(optimizer, "mse")
```

## Fix

The statement moves into a later `with strategy.scope():`, or gets one of its own. For a factory, its call does. Where
only one branch opens the scope, each branch gets the statement. Where the strategy may be `None`, or is made only in a
branch, the default strategy stands in for it.

This is safe where the statement is known to make only optimizers, and nothing that it passes can change what it reads.
Training then ends with the weights of a program that was written so. It is unsafe where the same call may make other
variables, which then become distributed too, or where the strategy has to be made earlier. There is no fix where a
value that the optimizer reads changes on the way, or where the optimizer also trains outside the strategy.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflint_perf.analysis import keras_objects, scoping, strategies
from tflint_perf.analysis.domain.context import Scope
from tflint_perf.analysis.domain.events import (
    ApplyGradients,
    Compile,
    Event,
    Fit,
    ModelUse,
    StrategyRun,
    TrainOnBatch,
    WeightsLoaded,
)
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.signals import Trigger
from tflint_perf.analysis.domain.values import PathCondition, exclusive
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, call_steps, scope_steps
from tflint_perf.rule_api.rule import Rule


class Misuse(NamedTuple):
    optimizer: Instance
    scope: Scope
    use: Event


def check(program: Program) -> Iterator[Diagnosis]:
    for misuse in misuses(program):
        optimizer, scope, use = misuse
        from_string = keras_objects.is_made_by_compile(optimizer)
        on_keras_2 = program.target(optimizer.origin.site).keras_2
        if from_string and on_keras_2:
            continue
        trail = [
            *scope_steps(scoping.nearest_opening(program, scope, optimizer)),
            *call_steps(optimizer.context, use.context),
            (use.site, "the optimizer is used under the strategy here"),
        ]
        message = _message(strategies.name_of(scope.strategy), use, from_string, on_keras_2)
        cost = Fixed("medium", "it breaks only on upgrading to Keras 3") if on_keras_2 else None
        yield Diagnosis(optimizer.origin, message, trail, [use], {"from_string": from_string}, misuse, cost)


def misuses(program: Program) -> Iterator[Misuse]:
    for use, optimizer, scopes, guard in _uses(program):
        for scope in scopes:
            conditions = use.context.conditions | guard
            if strategies.distributes(scope.strategy) and not exclusive(conditions, scope.guard):
                conditions |= scope.guard | scope.strategy.context.conditions
                for culprit in _unscoped(optimizer, scope, conditions):
                    if scoping.no_caller_could_hold(program, culprit.context, scope):
                        yield Misuse(culprit, scope, use)


def _uses(program: Program) -> Iterator[tuple[Event, Instance, tuple[Scope, ...], PathCondition]]:
    for update in program.of(ApplyGradients):
        if update.context.replica and not keras_objects.open_managers(update.context, Kind.ESTIMATOR):
            yield update, update.optimizer, update.context.scopes, frozenset()
    # A model that is compiled and then leaves the analysis's sight is there to be trained.
    last_uses = {use.model: use for use in program.of(ModelUse) if not isinstance(use, WeightsLoaded)}
    used = {use.model for use in program.of(ModelUse) if not isinstance(use, Compile | WeightsLoaded)}
    for model, use in last_uses.items():
        if isinstance(use, Compile) and model not in used:
            for optimizer, guard in use.optimizer.options:
                if isinstance(optimizer, Instance) and not keras_objects.is_made_by_compile(optimizer):
                    yield use, optimizer, model.context.scopes, guard | model.context.conditions


def _unscoped(optimizer: Instance, scope: Scope, conditions: PathCondition) -> list[Instance]:
    """`optimizer` if it is at fault or, if it wraps others, the innermost that are."""
    if exclusive(optimizer.context.conditions, conditions):
        return []
    wrapped = keras_objects.wrapped_optimizers(optimizer, conditions)
    if culprits := [culprit for inner in wrapped for culprit in _unscoped(inner, scope, conditions)]:
        return culprits
    is_outside = scoping.is_outside(optimizer.context, scope, conditions)
    return [optimizer] if is_outside and keras_objects.is_current_keras_optimizer(optimizer) else []


def _message(strategy: str, use: Event, from_string: bool, on_keras_2: bool) -> str:
    effect = "On Keras 3 this crashes or corrupts the step count."
    if on_keras_2:
        effect = "Keras 2 tolerates this, but on upgrading to Keras 3 it crashes or corrupts the step count."
    if from_string:
        return (
            f"`compile` makes its optimizer outside the scope of {strategy}, under which the model trains. {effect} "
            "Call `compile` inside `with strategy.scope():`."
        )
    role = "in which its model is made" if isinstance(use, Compile) else "under which it trains"
    return (
        f"This optimizer is made outside the scope of {strategy}, {role}. {effect} "
        "Construct it inside `with strategy.scope():`."
    )


RULE = Rule(
    "TFP002",
    "unscoped-optimizer",
    check,
    [Trigger([Compile, Fit, TrainOnBatch, ApplyGradients], Kind.STRATEGY, [Kind.SCOPE, StrategyRun])],
    cost=Fixed("high", "training fails or goes wrong on Keras 3"),
)
