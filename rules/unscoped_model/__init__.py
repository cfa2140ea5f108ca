"""A model's weights are made outside the scope of the strategy that trains it.

## What it does

Reports the constructor of a model or a variable, or `load_model`, where the weights are made outside
`strategy.scope()` and then trained under that strategy.

Layers build lazily, so constructing a model outside is not enough. Its weights are made at once by a functional
`Model`, a `Sequential` with an input shape, `load_model`, `keras.applications` and Transformers' `from_pretrained`, and
otherwise by `build` or the first call.

## Why it matters

Weights that are made outside the scope are not mirrored. Keras refuses to compile or train such a model under the
strategy, and a custom step fails when the optimizer first updates them.

## Symptoms

TensorFlow or Keras may say:

- "Mixing different tf.distribute.Strategy objects"
- "`colocate_vars_with` must only be passed a variable created in this"
- "Need to be inside "with strategy.scope()""
- "was not created in the distribution strategy scope"

Keywords: scope, strategy, MirroredStrategy, TPU, distributed, multi-GPU.

## Example

```python
model = keras.models.load_model("start.keras")
with strategy.scope():
    model.compile("adam", "mse")
model.fit(dataset)
```

## Use instead

```python
with strategy.scope():
    model = keras.models.load_model("start.keras")
    model.compile("adam", "mse")
model.fit(dataset)
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import keras_objects, scoping, strategies
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import ApplyGradients, Built, Fit, StrategyRun, TrainOnBatch
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import Trigger
from tflint_perf.analysis.domain.values import exclusive
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Fixed
from tflint_perf.rule_api.diagnosis import Diagnosis, call_steps, scope_steps
from tflint_perf.rule_api.rule import Rule

_ABOUT_A_VARIABLE = ("This variable is", "Make it")
_ABOUT_A_MODEL = ("These weights are", "Build or load the model")


def check(program: Program) -> Iterator[Diagnosis]:
    builds: dict[Instance, list[Call]] = {}
    for event in program.of(Built):
        builds.setdefault(event.layer, []).append(event.call)
    for update in program.of(ApplyGradients):
        if update.context.replica is None or keras_objects.open_managers(update.context, Kind.ESTIMATOR):
            continue
        gradients = instances(update.gradients, Kind.GRADIENTS, update.context.conditions)
        owners = [owner for found in gradients for owner in keras_objects.differentiated(found) or ()]
        for scope in update.context.active_scopes() if owners else ():
            conditions = update.context.conditions | scope.guard | scope.strategy.context.conditions
            explained: set[Instance] = set()
            for part in (part for owner in owners for part in owner.parts() if strategies.distributes(scope.strategy)):
                made = [call for call in _made_by(part, builds) if not exclusive(call.context.conditions, conditions)]
                if part in explained or not made or exclusive(part.context.conditions, conditions):
                    continue
                if all(
                    scoping.is_outside(call.context, scope, conditions)
                    and scoping.no_caller_could_hold(program, call.context, scope)
                    for call in made
                ):
                    explained.update(part.parts())
                    subject, advice = _ABOUT_A_VARIABLE if part.kind is Kind.VARIABLE else _ABOUT_A_MODEL
                    message = (
                        f"{subject} made outside the scope of {strategies.name_of(scope.strategy)} and then trained "
                        f"under it, which fails. {advice} inside `with strategy.scope():`."
                    )
                    trail = [
                        *scope_steps(scoping.nearest_opening(program, scope, part)),
                        *call_steps(part.context, update.context),
                        (update.site, "trained under the strategy here"),
                    ]
                    yield Diagnosis(part.origin, message, trail, [update])


def _made_by(part: Instance, builds: dict[Instance, list[Call]]) -> list[Call]:
    """The calls, on different branches, that make its weights."""
    if part.kind is Kind.VARIABLE:
        trainable = part.arguments.given(None, "trainable")
        return [part.origin] if trainable is None or trainable.literal is True else []
    return builds.get(part, []) if part.api else []


RULE = Rule(
    "TFP015",
    "unscoped-model",
    check,
    [Trigger([Fit, TrainOnBatch, ApplyGradients], Kind.STRATEGY, [Kind.SCOPE, StrategyRun])],
    reads=[Built, Kind.VARIABLE],
    cost=Fixed("high", "training fails"),
)
