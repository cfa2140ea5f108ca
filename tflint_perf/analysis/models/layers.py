"""Keras layers: making them, and what calling a layer or a model does."""

from __future__ import annotations

import itertools
import math
import re
from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Tracer
from tflint_perf.analysis.domain.events import Built, Created, Lookup, RowLoop, TrainableSet
from tflint_perf.analysis.domain.objects import Bound, Instance, Kind
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import NONE, TRUE, Const, ListValue, Unknown, Value, either, whole_number
from tflint_perf.analysis.interpreter import calls, containers
from tflint_perf.analysis.models import inference, opaque, registry, weights

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_CALLABLE = (Kind.LAYER, Kind.MODEL)
_RECURRENT = ("LSTM", "GRU")
_DRAWS_RANDOM_NUMBERS = re.compile(r"Dropout|Noise|Random")

registry.declare_class(r"keras.*(Embedding|Layer|InputLayer|Lambda|LSTM|GRU)", Kind.LAYER)
registry.declare_class(r"(keras|tfa)\.layers.*(?!Input$)[A-Z]\w+|tensorflow_hub\.KerasLayer", Kind.LAYER, rank=1)
registry.declare_class(r"tf.*Module", Kind.MODULE)

registry.names(r"keras.*Embedding", Lookup)
registry.words("def:call:rows", RowLoop)


@registry.function(r"keras.*Input")
def _input(m: Machine, name: str, call: Call) -> Value:
    tensor = m.fresh(value_kind=ValueKind.TENSOR, op=Op.INPUT)
    tensor.made = call
    return tensor


def note_input_length(m: Machine, table: Instance, source: Value) -> None:
    """Remember how many ids an example has, where a Keras input of a stated shape feeds the table."""
    if isinstance(source, Unknown) and source.op is Op.INPUT and source.made:
        shape = source.made.given(0, "shape")
        sizes = [whole_number(size) for size in shape.items] if isinstance(shape, ListValue) else []
        m.set(table, Trait.IDS_PER_EXAMPLE, Const(math.prod(size or 1 for size in sizes)))


@registry.method(Kind.LAYER, "__init__")
def _init(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    if (trainable := call.given(None, "trainable")) and (layer.cls or layer.api == "Embedding"):
        m.emit(TrainableSet(call, layer, trainable))
    if layer.api in (*_RECURRENT, "Embedding"):
        m.emit(Created(call, layer))
    wrapped = call.given(0, "layer", "cell", "function")
    if layer.api == "Lambda" and wrapped:
        m.set(layer, Trait.FUNCTION, wrapped)
    elif wrapped and any(map(is_notable, wrapped.possible())):
        m.set(layer, Trait.LAYERS, ListValue("list", [wrapped]))
    return NONE


def is_notable(layer: Value) -> bool:
    """Whether a model must remember that it holds this layer. Plain built-in layers cause no events."""
    if isinstance(layer, Unknown):
        return layer.role is not None
    return isinstance(layer, Instance) and (
        layer.kind is Kind.MODEL
        or layer.cls is not None
        or layer.api in ("Embedding", "Lambda")
        or layer.get(Trait.LAYERS) is not None
        or _is_random(layer)
    )


def _is_random(layer: Instance) -> bool:
    return bool(_DRAWS_RANDOM_NUMBERS.search(layer.api)) or any("dropout" in name for name in layer.arguments.keywords)


def mark_built(m: Machine, layer: Instance, call: Call) -> bool:
    """Report that the layer makes its weights now, unless it already has."""
    if layer.get(Trait.BUILT) is not None:
        return False
    m.set(layer, Trait.BUILT, TRUE)
    if layer.kind is Kind.MODEL or layer.api == "Embedding":
        m.emit(Built(call, layer))
    return True


def _build(m: Machine, layer: Instance, call: Call) -> None:
    if mark_built(m, layer, call) and layer.cls and (method := layer.cls.find("build")):
        # Keras builds a layer once, so what `build` does is no obstacle to tracing.
        with m.within(m.context._replace(tracer=m.context.tracer or Tracer.GRAPH)):
            calls.call_with(m, method, call, [layer, Unknown()])


@registry.method(_CALLABLE, "build")
def _built_by_hand(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    mark_built(m, layer, call)
    return NONE


@registry.method(_CALLABLE, "__call__")
def call_layer(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    if layer.kind is Kind.MODEL:
        inference.note_call(m, layer, call)
    _build(m, layer, call)
    if layer.cls and (method := layer.cls.find("call")):
        keywords = {"training": Unknown(Op.PARAMETER, name="training"), **call.keywords}
        with m.pruner.exactly(False):  # What it returns is only ever taken for a tensor.
            calls.invoke(m, Bound(method, (layer,)), Call(call.site, m.here(), call.args, keywords, open=call.open))
    else:
        _keras_call(m, layer, "call", call)
    result = m.fresh(*call.values, value_kind=ValueKind.TENSOR)
    result.made, result.layer = call, layer
    if is_notable(layer):
        result.layers |= {layer}
    return result


@registry.method(_CALLABLE, "call")
def _keras_call(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    weights.use_whole(m, call.values, call.site)
    m.trace.operations.append(f"layer.{layer.api}")
    if layer.api == "Embedding":
        note_input_length(m, layer, call.first("inputs"))
        m.emit(Lookup(call, layer))
    if function := layer.get(Trait.FUNCTION):
        calls.call_with(m, function, call, call.args[:1])
    if layer.get(Trait.RUNNING) is not TRUE:
        layer.namespace.values[Trait.RUNNING] = TRUE
        for inner in held_layers(layer):
            if is_notable(inner):
                calls.call_with(m, inner, call, [Unknown(value_kind=ValueKind.TENSOR)])
        layer.namespace.values[Trait.RUNNING] = NONE
    return m.fresh(*call.values, value_kind=ValueKind.TENSOR)


def held_layers(layer: Instance) -> list[Value]:
    held = layer.get(Trait.LAYERS)
    groups = [group for group in (held.possible() if held else []) if isinstance(group, ListValue)]
    return list(dict.fromkeys(inner for group in groups for item in group.items for inner in item.possible()))


@registry.attribute(_CALLABLE, "layers submodules")
def _layers(m: Machine, layer: Instance) -> Value:
    inner = (part for part in layer.parts() if part is not layer and part.kind in _CALLABLE)
    return ListValue(
        "list",
        [*itertools.islice(inner, 20), Unknown(Op.ITEM, (layer,), name="layer", value_kind=ValueKind.TENSOR)],
        exact=False,
    )


@registry.method(Kind.MODEL, "get_layer")
def _get_layer(m: Machine, model: Instance, name: str, call: Call) -> Value:
    wanted = call.first("name").literal
    named = [part for part in model.parts() if part.arguments.keywords.get("name", NONE).literal == wanted]
    if named:
        return either(named)
    # Which layer it is changes with whatever its name or index changes with.
    return containers.subscript(m, _layers(m, model), Unknown(Op.SYMBOL, call.values))


@registry.attribute(_CALLABLE, "output outputs")
def _output(m: Machine, layer: Instance) -> Value:
    result = Unknown(Op.ATTRIBUTE, (layer,), name="output", value_kind=ValueKind.TENSOR)
    result.layers = frozenset({layer}) if is_notable(layer) else frozenset()
    return result


@registry.attribute([Kind.LAYER], "embeddings weights trainable_weights variables trainable_variables")
def _own_weights(m: Machine, layer: Instance) -> Value:
    """A table's weight. Whatever op it is then given to uses it whole."""
    return Unknown(Op.WEIGHTS, (layer,), value_kind=ValueKind.TENSOR)


@registry.method(Kind.LAYER, "get_config compute_output_shape compute_mask")
def _inspect(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    return m.fresh()


@registry.function(r"keras\.layers.*(concatenate|add|subtract|multiply|average|maximum|minimum|dot)", rank=1)
def _functional_helper(m: Machine, name: str, call: Call) -> Value:
    return opaque.tensorflow_op(m, name, call)
