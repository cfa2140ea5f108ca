"""`predict` is called for one small input at a time.

## What it does

Reports Keras's `predict` on one model, with new data on each iteration of a loop: per sample, frame, token, web
request or environment step. The old `predict_classes` and `predict_proba` call it, and count too.

It is quiet for other libraries' `predict`, a loop over models or checkpoints, a dataset, an explicit `batch_size`
unless the input is visibly a few rows, a whole validation set for each epoch or fold, an iteration that also loads
weights from a file, and a preview every so many steps. It is also quiet in TensorFlow 1 graph mode, where `predict`
builds no input pipeline.

## Why it matters

Each `predict` builds an input pipeline, a fixed cost far larger than a small batch takes. `predict_on_batch` skips it
and still returns NumPy. `model(x)` is not the remedy: it runs eagerly, which for a recurrent model is slower still.
Under a multi-replica strategy, Keras 3's `predict_on_batch` repeats its rows, so there, gather the inputs instead.

## Symptoms

Keywords: slow predict, prediction, inference, latency, `predict_on_batch`, reinforcement learning, memory leak.

## Example

```python
for frame in frames:
    scores = model.predict(frame[None])
```

## Use instead

```python
scores = model.predict(np.stack(frames))
# or, where each input depends on the last result:
scores = model.predict_on_batch(frame[None])
```

## Fix

`predict` becomes `predict_on_batch`. This is safe where the input is known to be one row of a NumPy array or a tensor,
as in `np.expand_dims(frame, 0)`. Otherwise it is unsafe, because the whole input becomes one batch, and lists are no
longer converted. It is also unsafe for a model that may have its own `predict` or has `steps_per_execution`, and for an
array that may come from a DataFrame. There is no fix for a SciPy matrix, under a strategy, with `steps` or `callbacks`,
for `predict_classes` and `predict_proba`, or on TensorFlow 2.0 and 2.1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflint_perf.analysis import shapes, strategies, switches
from tflint_perf.analysis.domain.context import Loop, Tracer, many_iterations
from tflint_perf.analysis.domain.events import Fit, Predict
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import MISSING, External, ListValue, Unknown, Value, provenance, whole_number
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, how_often, loop_steps
from tflint_perf.rule_api.rule import Rule

_METHODS = ("predict", "predict_classes", "predict_proba")
_SHORT_INTERVAL = 20
_FEW_ROWS = 32


def check(program: Program) -> Iterator[Diagnosis]:
    for predict in program.of(Predict):
        if predict.method not in _METHODS or predict.context.tracer in (Tracer.FUNCTION, Tracer.DATASET):
            continue
        loops = program.invariant_loops(predict)
        if not many_iterations(loops) or not _takes_a_small_input(program, predict, loops[-1]):
            continue
        if program.in_graph_mode(predict.site) or any(map(_is_seldom_true, loops[-1].tests_before(predict.context))):
            continue
        advice = "Use `predict_on_batch` or, if no input depends on the last result, gather them into larger calls."
        if loops[-1].hook:
            advice = "Use `predict_on_batch`."
        if any(strategies.distributes(scope.strategy) for scope in predict.scopes):
            advice = "Gather the inputs into fewer, larger calls."
        message = f"`{predict.method}` has a fixed set-up cost, and is called {how_often(loops[-1])}. {advice}"
        yield Diagnosis(predict.call, message, loop_steps(loops[-1], predict.context), [predict])


def _takes_a_small_input(program: Program, predict: Predict, loop: Loop) -> bool:
    data, call = predict.call.first("x"), predict.call
    if not _changes(data, loop) or any(instances(option, Kind.DATASET) for option in data.possible()):
        return False
    if _perturbs_a_whole_set(data, loop):
        return False
    if isinstance(data, Instance) or (isinstance(data, ListValue) and data.kind == "generator"):
        return False
    is_batched = any(whole_number(size) != 1 for size in (call.given(1, "batch_size"), call.given(3, "steps")) if size)
    if is_batched and (shapes.rows_of(data) or math.inf) > _FEW_ROWS:
        return False
    if any(_trains_whole_epochs(program, fit, loop) for fit in program.of(Fit) if fit.context.loops[-1:] == (loop,)):
        return False
    return not _loads_a_checkpoint_first(program, predict, loop) and not loop.sounds_like(Guess.WHOLE_SETS)


def _changes(data: Value, loop: Loop) -> bool:
    """Also where it is made from a list that the rest of the iteration appends to."""
    return any(loop in part.varies_with for part in provenance(data, limit=12))


def _trains_whole_epochs(program: Program, fit: Fit, loop: Loop) -> bool:
    starts_afresh = any(load.context.loops[-1:] == (loop,) for load in program.loads_before(fit))
    if fit.data is None or loop not in fit.data.varies_with or (starts_afresh and fit.epochs is not None):
        return True
    if fit.epochs is not None and whole_number(fit.epochs) is None:
        # People silence the progress bar of a call that they make very often.
        return fit.call.keywords.get("verbose", Unknown()).literal != 0
    return (whole_number(fit.epochs) or 1) > 1


def _loads_a_checkpoint_first(program: Program, predict: Predict, loop: Loop) -> bool:
    """On every iteration, from a file. `set_weights` is how an agent updates its target network between steps."""
    return any(
        load.method != "set_weights"
        and load.context.loops[-1:] == (loop,)
        and load.context.branches <= predict.context.conditions
        for load in program.loads_before(predict)
    )


def _is_seldom_true(test: Value) -> bool:
    """`step % interval == 0`, unless the interval is known to be short."""
    return any((whole_number(period) or math.inf) > _SHORT_INTERVAL for period in switches.periods(test))


def _perturbs_a_whole_set(data: Value, loop: Loop) -> bool:
    """`x_test + noise`, where all that changes is a number or a random draw."""
    if not (isinstance(data, Unknown) and data.op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE)):
        return False
    invariant = [part for part in data.operands if loop not in part.varies_with and part.literal is MISSING]
    return bool(invariant) and all(_is_noise(part) for part in data.operands if loop in part.varies_with)


def _is_noise(value: Value) -> bool:
    sources = (source.name for source in provenance(value, limit=6) if isinstance(source, External))
    return value_kind_of(value) is ValueKind.COUNTER or any(name.startswith("numpy.random.") for name in sources)


RULE = Rule("TFP010", "predict-in-loop", check, [Trigger(InLoop(Predict), Kind.MODEL)], cost=PerCall(0.1))
