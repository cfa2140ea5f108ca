"""Moving weights: to and from files, and through NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import HeavyCall, ModelLoaded, WeightsCopied, WeightsLoaded
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, Unknown, Value, provenance
from tflint_perf.analysis.models import opaque, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

registry.words(".load_weights", ModelLoaded)
registry.words(".set_weights", WeightsCopied)
registry.words(".save .save_weights", HeavyCall)


@registry.function(r"tf\.saved_model\.load(_v2)?|tensorflow_hub\.load", emits=[ModelLoaded])
def _load_saved_model(m: Machine, name: str, call: Call) -> Value:
    # TensorFlow 1's loader fills the session that it is given.
    if len(call.args) < 3:
        m.emit(ModelLoaded(call, "hub.load" if "hub" in name else "tf.saved_model.load", None))
    return (opaque.library_call if "hub" in name else opaque.tensorflow_op)(m, name, call)


@registry.method(Kind.MODEL, "load_weights set_weights", emits=[WeightsLoaded])
def _load_weights(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(WeightsLoaded(call, model, name))
    if name == "load_weights":
        m.emit(ModelLoaded(call, name, model))
    return call_method(m, model, name, call) or m.fresh()


@registry.method(Kind.MODEL, "save save_weights")
def _save(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(HeavyCall(call, name))
    return m.fresh()


@registry.method((Kind.MODEL, Kind.LAYER), "get_weights")
@registry.method(Kind.LAYER, "set_weights")
def _copy_weights(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    return call_method(m, layer, name, call) or m.fresh()


@registry.function(r"keras.*save_model|tf\.saved_model\.save|gc\.collect", emits=[HeavyCall])
def _heavy_function(m: Machine, name: str, call: Call) -> Value:
    is_only_the_youngest = name == "gc.collect" and call.first("generation").literal in (0, 1)
    if not is_only_the_youngest:
        m.emit(HeavyCall(call, library_names.last(name) if name.startswith("keras") else name))
    return m.fresh()


def call_method(m: Machine, receiver: Value, name: str, call: Call) -> Value | None:
    """The methods that move weights, whether or not `receiver` is known to be a layer."""
    if name == "get_weights" and not call.values:
        arrays = m.fresh(op=Op.WEIGHT_ARRAYS)
        arrays.made = call
        return arrays
    if name == "set_weights" and m.context.loops:
        sources = (part for part in provenance(call.first("weights")) if isinstance(part, Unknown))
        read = next((part.made for part in sources if part.op is Op.WEIGHT_ARRAYS), None)
        m.emit(WeightsCopied(call, read))
    elif name == "save" and _is_an_unthrottled_checkpoint(receiver):
        m.emit(HeavyCall(call, name))
    return None


def _is_an_unthrottled_checkpoint(value: Value) -> bool:
    match value:
        case Unknown(operands=(External(name="tf.train.Checkpoint" | "tf.train.CheckpointManager"), *_)) if value.made:
            return "checkpoint_interval" not in value.made.keywords
    return False
