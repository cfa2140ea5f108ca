"""What only a run can tell of sizes: the shapes that traced functions get, and what a dataset's buffers hold."""

from __future__ import annotations

from typing import Any

from .. import events, patching, private, sites, state
from ..protocol.observations import BufferMade, ShapesGiven
from . import origins

KINDS = (ShapesGiven, BufferMade)
_BATCHES_TO_SEE = 8
_SHORT_BUFFER = 16


def install(tf: Any) -> None:
    def invoke(call: patching.Call) -> patching.Watch | None:
        return run(call) if tf.executing_eagerly() and not state.library_call else None

    def run(call: patching.Call) -> patching.Watch:
        function = call.receiver
        traces = function.experimental_get_tracing_count()
        yield
        traced, xla = function.experimental_get_tracing_count() > traces, private.uses_xla(function)
        if (place := sites.here()).direct:
            shapes = _shapes(tf, [call.args[1:], call.kwargs])
            events.observe(ShapesGiven(events.serial(function), shapes, traced, xla), place)

    def buffer(call: patching.Call) -> None:
        place, dataset = sites.here(), call.receiver
        if not (place.direct and tf.executing_eagerly()):
            return
        length, size = int(call["buffer_size"]), int(dataset.cardinality())
        length = max(min(length, size) if size >= 0 else length, 0)
        stages = _stage_names(dataset)
        computed = not stages.isdisjoint(("Map", "ParallelMap")) and "Cache" not in stages
        element_bytes = _element_bytes(tf, dataset, may_draw=computed and length > _SHORT_BUFFER)
        events.observe(BufferMade(length, element_bytes, computed), place)

    patching.watch(type(tf.function(lambda: None)), "__call__", invoke, ShapesGiven)
    patching.watch(tf.data.Dataset, "shuffle", buffer, BufferMade)
    patching.watch(tf.data.Dataset, "prefetch", buffer, BufferMade)


def install_keras(tf: Any, keras: Any) -> None:
    def fit(call: patching.Call) -> None:
        model, data = call.receiver, call["x"]
        is_compiled = getattr(model, "jit_compile", False) or origins.describe(model.distribute_strategy).tpu
        if is_compiled and isinstance(data, tf.data.Dataset) and tf.executing_eagerly():
            is_fixed = all(spec.shape[1:].is_fully_defined() for spec in _tensor_specs(tf, data))
            batches = [data.element_spec] * _BATCHES_TO_SEE if is_fixed else _draw(data, _BATCHES_TO_SEE)
            for batch in batches:
                events.observe(ShapesGiven(events.serial(model), _shapes(tf, batch), traced=False, xla=True))

    patching.watch(keras.Model, "fit", fit, ShapesGiven)


def _shapes(tf: Any, values: Any) -> str:
    return ", ".join(str(value.shape) for value in tf.nest.flatten(values) if hasattr(value, "shape"))


def _tensor_specs(tf: Any, dataset: Any) -> list[Any]:
    return [spec for spec in tf.nest.flatten(dataset.element_spec) if isinstance(spec, tf.TensorSpec)]


def _stage_names(dataset: Any) -> set[str]:
    stages = [dataset]
    for stage in stages:
        stages += private.dataset_inputs(stage)
    return set(map(private.dataset_stage, stages))


def _draw(dataset: Any, count: int) -> list[Any]:
    """Drawing moves seeds and generators on, so only a smoke run whose result nobody keeps may do it."""
    if not state.request.shorten or state.request.comparable:
        return []
    state.observing = False
    try:
        return list(dataset.take(count))
    except Exception:  # The script's own use of the dataset will raise it.
        return []
    finally:
        state.observing = True


def _element_bytes(tf: Any, dataset: Any, *, may_draw: bool) -> int | None:
    """Of the numbers in one element. Strings and ragged parts are left out."""
    parts = [spec for spec in _tensor_specs(tf, dataset) if spec.dtype != tf.string]
    if not all(part.shape.is_fully_defined() for part in parts):
        drawn = tf.nest.flatten(_draw(dataset, 1) if may_draw else [])
        parts = [part for part in drawn if isinstance(part, tf.Tensor) and part.dtype != tf.string]
        if not parts:
            return None
    return sum(part.shape.num_elements() * part.dtype.size for part in parts)
