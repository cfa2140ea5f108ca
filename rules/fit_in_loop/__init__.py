"""One Keras model is fitted again on every iteration of a loop.

## What it does

Reports `fit` or `fit_generator` on a model that outlives the loop around the call, wherever that loop is: once per
batch or environment step, once per data file, or one epoch at a time (also when spelled with `initial_epoch`).

It is quiet for a fresh or different model on each iteration, a model whose weights are reloaded on each iteration,
other libraries' `fit`, retries, cross-validation folds, models that train an epoch each in turn, and staged training:
up to four iterations, or calls of many epochs each (more than one on the same data, more than four on new data).
Without a strategy it is also quiet after `disable_eager_execution()`, which removes most of the cost, and on
TensorFlow 1 its impact is low.

## Why it matters

Every `fit` runs Keras's set-up and tear-down and, from TensorFlow 2, builds a new input pipeline. That cost is fixed
per call, and is several times larger under a distribution strategy. Around a single batch it is nearly all of the
time; around a long epoch it is negligible.

## Symptoms

Keywords: slow training, slow fit, `train_on_batch`, reinforcement learning, online learning, TPU, memory leak.

## Example

```python
for x, y in batches:
    model.fit(x, y, verbose=0)
```

## Use instead

```python
model.fit(dataset, epochs=10)
```

Where each batch depends on the last, as in reinforcement learning, and there is no strategy:

```python
model.train_on_batch(x, y)
```

## Fix

A `for` over a `range` that only fits the same data becomes one call with `epochs`. This is safe where the data keeps
its order, the optimizer is a stock one without `use_ema`, and there are no callbacks, no `steps_per_epoch` and no read
of the result or of `model.history`. Other work in the loop moves into a `LambdaCallback`, which is unsafe. A callback
that would need `global` or `nonlocal` is offered only under a strategy, or for 100 epochs or more. There is no fix
where the loop calls `compile`, or changes the data.

A `fit` per batch becomes `train_on_batch`, which is unsafe: it makes one update however many rows it is given. Under a
strategy, a loop that only cuts batches from a Dataset or arrays becomes one call, which is unsafe for the same reason.
There is no fix where `batch_size` visibly splits the rows, for a SciPy matrix, for batches from a Python generator
under a strategy, or for a call per data file.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import Loop, Scope, Tracer, many_iterations
from tflint_perf.analysis.domain.events import Fit
from tflint_perf.analysis.domain.objects import Kind, instances
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, Unknown, Value, provenance, whole_number
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Cost, Fixed, PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps, scope_steps
from tflint_perf.rule_api.rule import Rule

Shape = Literal["epoch", "file", "batch"]

_MOST_EPOCHS_ON_NEW_DATA = 4
_WHOLE_EPOCH_KEYWORDS = {"validation_data", "validation_split", "steps_per_epoch", "callbacks"}
_DRAWS = {f"numpy.random.{name}" for name in ("randint", "choice", "normal", "randn", "uniform")} | {"tf.random.normal"}
_FIXED_COST = "Each call has a fixed set-up cost, which matters when calls are short."
_ON_TENSORFLOW_1 = Fixed("low", "on TensorFlow 1 the set-up is short")


def check(program: Program) -> Iterator[Diagnosis]:
    for fit in program.of(Fit):
        loops = program.training_loops(fit)
        if not many_iterations(loops) or fit.context.tracer in (Tracer.FUNCTION, Tracer.DATASET):
            continue
        shape = shape_of(fit, loops[-1])
        scope = strategy_scope(fit)
        if _is_a_stage(fit, shape, loops[-1]) or (program.turns_eager_off and scope is None):
            continue
        if shape == "epoch" and _takes_turns(program, fit, loops[-1]):
            continue
        trail = [*loop_steps(loops[-1], fit.context)]
        trail += [(fit.model.origin.site, "the model is made once, here")] if fit.model.api else []
        trail += scope_steps(scope, "it trains under this scope") if scope else []
        is_cheap = scope is None and program.in_graph_mode(fit.site)
        cost = _ON_TENSORFLOW_1 if is_cheap else _cost(shape, scope, loops[-1])
        yield Diagnosis(fit.call, _message(fit, shape, scope), trail, [fit], {"shape": shape}, cost=cost)


def _cost(shape: Shape, scope: Scope | None, loop: Loop) -> Cost:
    on_tpu = scope is not None and strategies.is_tpu(scope.strategy)
    if shape == "batch":
        return PerCall(1.0 if scope else 0.1)
    bounds = provenance(loop.source, limit=12) if loop.source else ()
    if any(isinstance(bound, Unknown) and bound.is_an_option for bound in bounds):
        return Fixed("medium", "once for each of as many epochs as the command line asks for")
    return PerCall(1.0 if on_tpu else 0.1, at_most="medium", why_no_more="each call also does a whole epoch's work")


def strategy_scope(fit: Fit) -> Scope | None:
    return next((scope for scope in fit.scopes if strategies.distributes(scope.strategy)), None)


def shape_of(fit: Fit, loop: Loop) -> Shape:
    """What each call is given: the same data again, a large new piece, or a batch."""
    if fit.initial_epoch is not None or fit.data is None or loop not in fit.data.varies_with:
        return "epoch"
    if _WHOLE_EPOCH_KEYWORDS & fit.call.keywords.keys() or instances(fit.data, Kind.DATASET):
        return "file"
    if fit.call.keywords.get("batch_size", Unknown()).op is Op.LEN:
        return "batch"  # It is told to take all that it is given in one step.
    return "file" if loop.sounds_like(Guess.LARGE_PIECES) and not _is_a_random_draw(fit.data) else "batch"


def _is_a_random_draw(data: Value) -> bool:
    """Sampled rows or generated noise, as in a GAN's loop, whatever its counter is called. Not a set plus noise."""
    if isinstance(data, Unknown) and data.op in (Op.ADD, Op.SUBTRACT):
        return False
    return any(isinstance(source, External) and source.name in _DRAWS for source in provenance(data, limit=40))


def epochs_per_call(fit: Fit) -> int | None:
    if fit.epochs is None:
        return 1
    if fit.initial_epoch is None:
        return whole_number(fit.epochs)
    (end_base, end), (start_base, start) = _as_sum(fit.epochs), _as_sum(fit.initial_epoch)
    return end - start if end_base is start_base else None


def _as_sum(value: Value) -> tuple[Value | None, int]:
    """`value` as a symbol plus a constant."""
    if (number := whole_number(value)) is not None:
        return None, number
    if isinstance(value, Unknown) and value.op in (Op.ADD, Op.SUBTRACT):
        (left, left_offset), (right, right_offset) = map(_as_sum, value.operands)
        if right is None:
            return left, left_offset + (right_offset if value.op is Op.ADD else -right_offset)
        if left is None and value.op is Op.ADD:
            return right, left_offset + right_offset
    return value, 0


def _is_a_stage(fit: Fit, shape: Shape, loop: Loop) -> bool:
    """Whether each call is a training run of its own, which one longer call could not replace."""
    epochs = epochs_per_call(fit)
    if loop.sounds_like(Guess.FOLDS):
        return True
    if epochs == 1:
        return False
    if shape == "epoch" or loop.sounds_like(Guess.SPLITS):
        return True
    if epochs is None:
        # People silence the progress bar of a call that they make very often.
        return shape == "file" or fit.call.keywords.get("verbose", Unknown()).literal != 0
    return epochs > _MOST_EPOCHS_ON_NEW_DATA


def _takes_turns(program: Program, fit: Fit, loop: Loop) -> bool:
    """Whether another model is fitted between its epochs, which a callback cannot safely do."""
    others = (other for other in program.of(Fit) if other.model is not fit.model and other.site != fit.site)
    return any(loop in other.context.loops and other.context.compatible(fit.context) for other in others)


def _message(fit: Fit, shape: Shape, scope: Scope | None) -> str:
    name = f"`{fit.method}`"
    if shape == "epoch":
        return (
            f"{name} trains the same model one epoch at a time. {_FIXED_COST} "
            "Call it once with `epochs=N`, and move any work between epochs into a callback."
        )
    if shape == "file":
        return (
            f"{name} is called on the same model for each new piece of data. {_FIXED_COST} "
            "Produce the pieces from one `tf.data.Dataset` and call it once."
        )
    problem = f"{name} is called on the same model for every batch or step, and pays its fixed set-up cost each time."
    if scope is not None:
        return f"{problem} Under {strategies.name_of(scope.strategy)}, feed one `tf.data.Dataset` to a single call."
    return f"{problem} Use `train_on_batch` for each batch, or feed one `tf.data.Dataset` to a single call."


# Keras's own keywords give a model away in a file that only receives one.
RULE = Rule(
    "TFP001", "fit-in-loop", check, [Trigger(InLoop(Fit), Kind.MODEL)], needs_tensorflow=False, cost=PerCall(0.1)
)
