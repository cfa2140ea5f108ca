"""A loop runs a model eagerly, one small input at a time.

## What it does

Reports a direct call such as `model(x)` in a loop or a request handler, outside any `tf.function` or gradient tape,
whose result Python then takes, as in `y.numpy()`, `np.argmax(y)`, `int(tf.argmax(y))` or
`tf.random.categorical(y, 1).numpy()`. It also reports a model of random augmentation layers that is called in the
`__getitem__` of a `PyDataset` or `Sequence`.

It is quiet for a traced caller or `call`, a preview for each epoch or every so many steps, and whole batches from a
dataset. A model of a few dense layers gains little, and so does decoding one sequence, so their impact is low.

It is opt-in: most of what it finds in real code runs too seldom, or beside too much other work, to be worth mending.
`profile` shows the cost where there is one.

## Why it matters

Eagerly, every op of every layer is dispatched from Python. For one row that is most of the time, above all in
recurrent and attention layers. Where the input's length changes, as in decoding, give the traced function an
`input_signature` with `None` for that axis, or it is traced again for each length.

## Symptoms

Keywords: latency, prediction, slow predict, serving, augmentation, `tf.function`.

## Example

```python
for _ in range(200):
    logits = model(tokens)
    tokens = advance(tokens, int(tf.argmax(logits[0, -1])))
```

## Use instead

```python
infer = tf.function(model, reduce_retracing=True)
for _ in range(200):
    logits = infer(tokens)
    tokens = advance(tokens, int(tf.argmax(logits[0, -1])))
```
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import switches
from tflint_perf.analysis.domain.context import Loop, many_iterations
from tflint_perf.analysis.domain.events import ApplyGradients, EagerModelCall, OutputRead
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.signals import Api, InLoop, Signal, Trigger
from tflint_perf.analysis.domain.tags import Op, Trait
from tflint_perf.analysis.domain.values import Unknown, Value, provenance
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import Cost, Fixed, PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, Switched, how_often, loop_steps
from tflint_perf.rule_api.rule import Rule

_AUGMENTING = ("RandomRotation", "RandomZoom", "RandomTranslation", "RandomFlip", "RandomContrast", "RandomCrop")
_MANY_OPS = ("Conv", "LSTM", "GRU", "RNN", "Attention", "Bidirectional")
_FEW_LAYERS = 15
_COST = PerCall(0.02)
_COST_IF_SMALL = PerCall(0.001, at_most="low", why_no_more="a small dense model gains little from tracing")
_ONE_SEQUENCE = Fixed("low", "it runs for one sequence, which would not repay a trace")


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    read = {event.source for event in program.of(OutputRead)}
    for call in program.of(EagerModelCall):
        loops = [loop for loop in call.context.repeating_loops() if loop.is_invariant(call.model, call.context)]
        if not many_iterations(loops) or not call.model.api or not _runs_on_tensorflow_eagerly(program, call):
            continue
        if loops[0].hook == "__getitem__" and any(name in _AUGMENTING for name in _layer_names(call)):
            message = (
                "These augmentation layers run eagerly for every batch, dispatching each op from Python. Call them "
                "through a `tf.function`, on the whole batch, or move them into the model or a `tf.data` map."
            )
            yield Diagnosis(call.call, message, loop_steps(loops[0], call.context), [call])
        elif call in read and _takes_one_input_at_a_time(program, call, loops[-1]):
            if switches.selects_debugging(call.context.branches):
                yield Switched(call.call)
                continue
            when = how_often(loops[-1])
            message = (
                f"This model runs eagerly {when}, dispatching each op from Python. Wrap it in `tf.function` once, "
                "with `reduce_retracing=True` if the input's shape changes, and call that."
            )
            cost = _ONE_SEQUENCE if _is_one_sequence(call) else _cost(call)
            yield Diagnosis(call.call, message, loop_steps(loops[-1], call.context), [call], cost=cost)


def _runs_on_tensorflow_eagerly(program: Program, call: EagerModelCall) -> bool:
    return not program.in_graph_mode(call.site) and not program.target(call.site).torch_backend


def _takes_one_input_at_a_time(program: Program, call: EagerModelCall, loop: Loop) -> bool:
    if loop.sounds_like(Guess.WHOLE_SETS) or loop.sounds_like(Guess.BATCHES):
        return False
    if any(map(switches.periods, loop.tests_before(call.context))):
        return False
    sources = [source for value in call.call.values for source in provenance(value, limit=20)]
    if any(map(_is_a_batch, sources)):
        return False
    # A check of progress, between passes over the data.
    steps = (update.context.loops for update in program.of(ApplyGradients) if loop in update.context.loops)
    is_made_anew = any(source.op is Op.ITEM and loop in source.varies_with for source in sources)
    return is_made_anew or not any(many_iterations(loops[loops.index(loop) + 1 :]) for loops in steps)


def _is_one_sequence(call: EagerModelCall) -> bool:
    """A script's only loop, which counts up to an unknown length and stops early, as decoding does at an end token."""
    loop, *inner = call.context.loops
    counts = loop.source is not None and loop.source.op is Op.RANGE and loop.trip_count is None
    return counts and loop.can_break and not inner and not call.context.entry_points


def _is_a_batch(value: Value) -> bool:
    return (
        isinstance(value, Unknown) and value.op is Op.ITEM and any(instances(v, Kind.DATASET) for v in value.operands)
    )


def _layers(call: EagerModelCall) -> list[Instance]:
    found = (value.layer if isinstance(value, Unknown) else value for value in call.ingredients)
    return [layer for layer in found if isinstance(layer, Instance)]


def _layer_names(call: EagerModelCall) -> list[str]:
    return [layer.api for layer in _layers(call)]


def _cost(call: EagerModelCall) -> Cost:
    is_unseen = any(layer.get(Trait.OPAQUE) or layer.api == "KerasLayer" for layer in _layers(call))
    has_many_ops = any(kind in name for name in _layer_names(call) for kind in _MANY_OPS)
    return _COST if is_unseen or has_many_ops or len(set(_layers(call))) > _FEW_LAYERS else _COST_IF_SMALL


_AUGMENTERS: list[Signal] = [*map(Api, _AUGMENTING)]
RULE = Rule(
    "TFP025",
    "eager-inference",
    check,
    [Trigger(InLoop(OutputRead), Kind.MODEL), Trigger(Api("__getitem__"), _AUGMENTERS, Kind.MODEL)],
    default=False,
    cost=_COST,
)
