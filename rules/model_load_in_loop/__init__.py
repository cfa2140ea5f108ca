"""The same model is loaded from disk again on every iteration or request.

## What it does

Reports `load_model`, `tf.saved_model.load`, `hub.load`, `from_pretrained`, a pretrained `keras.applications` model, or
`load_weights` into a newly built model, where a loop or a web request handler reaches it with the same path each time
and only runs the model.

It is quiet behind a cache (a dict, `lru_cache`, a caching decorator, or a test of the variable that keeps the model),
for a path that changes, for polling under a test, and for loops that also train or save.

It has been read on fewer than five findings in real code.

## Why it matters

A load reads the file and rebuilds the model, and the new model traces its graph again on first use. That takes far
longer than one prediction, and each `tf.saved_model.load` also leaves memory behind.

## Symptoms

TensorFlow or Keras may say:

- "triggered tf.function retracing"

Keywords: `load_model`, `saved_model.load`, serving, latency, inference, retracing, memory leak.

## Example

```python
def embed(text):
    return tf.saved_model.load("encoder").embed(text)

vectors = [embed(text) for text in texts]
```

## Use instead

```python
@functools.cache
def encoder():
    return tf.saved_model.load("encoder")

vectors = [encoder().embed(text) for text in texts]
```

## Fix

A load that is assigned to a variable in the loop's own body moves above the loop. This is unsafe: the file may change
meanwhile, and a stateful model then keeps its state. There is no fix where the load is in a helper or a handler.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Loop, many_iterations
from tflint_perf.analysis.domain.events import (
    ApplyGradients,
    Evaluate,
    Fit,
    HeavyCall,
    ModelLoaded,
    OutputRead,
    Predict,
    TrainOnBatch,
    WeightsLoaded,
)
from tflint_perf.analysis.domain.signals import Api, InLoop, Trigger
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, Value, provenance
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, how_often, loop_steps
from tflint_perf.rule_api.rule import Rule

_SAVED_MODELS = ("saved_model", "tensorflow_hub")


def check(program: Program) -> Iterator[Diagnosis]:
    from . import caches  # It needs LibCST, which is slow to import.

    for load in program.of(ModelLoaded):
        loops = [loop for loop in load.context.repeating_loops() if _reloads(program, load, loop)]
        if load.context.tracer or not many_iterations(loops) or caches.is_cached(load, loops[-1]):
            continue
        when = how_often(loops[-1])
        advice = "Build and load it" if load.name == "load_weights" else "Load it"
        message = (
            f"`{load.name}` reads the same model again {when}, and each copy is traced anew. "
            f"{advice} once and keep it, as with `functools.cache` on a function that returns it."
        )
        yield Diagnosis(load.call, message, loop_steps(loops[-1], load.context), [load])


def _reloads(program: Program, load: ModelLoaded, loop: Loop) -> bool:
    model, context = load.model, load.context
    if not loop.is_invariant(load.call.first("filepath", "export_dir"), context) or load.call.open:
        return False
    if load.name == "load_weights":
        if model is None or not model.api or model.api == "load_model" or loop not in model.context.loops:
            return False
    elif any(
        not loop.is_invariant(value, context) for value in load.call.values if _may_choose_the_model(load, value)
    ) or any(other.model is model for other in program.of(WeightsLoaded)):
        return False
    if not loop.hook and any(_may_poll(test) for test in loop.tests_before(context)):
        return False
    saves = (call for call in program.of(HeavyCall) if call.name != "gc.collect")
    changes = (*program.of(Fit), *program.of(TrainOnBatch), *program.of(ApplyGradients), *saves)
    uses = (*program.of(Predict), *program.of(Evaluate), *program.of(OutputRead))
    is_run = model is None or any(loop in use.context.loops for use in uses)
    return is_run and not any(loop in change.context.loops for change in changes)


def _may_choose_the_model(load: ModelLoaded, value: Value) -> bool:
    return value is not load.call.keywords.get("custom_objects")


def _may_poll(test: Value) -> bool:
    """A test of a counter, a clock or a file may be there to pick up a new model now and then."""
    return any(
        part.op in (Op.MODULO, Op.CLOCK, Op.REBOUND)
        or (isinstance(part, External) and part.name.startswith(("os.path.get", "os.stat", "tf.train.")))
        for part in provenance(test, limit=12)
    )


RULE = Rule(
    "TFP023",
    "model-load-in-loop",
    check,
    [Trigger(InLoop(ModelLoaded), [InLoop(Predict), InLoop(Evaluate), OutputRead, *map(Api, _SAVED_MODELS)])],
    reads=[HeavyCall],
    cost=PerCall(0.5, "loads"),
)
