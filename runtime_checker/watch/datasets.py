"""tf.data pipelines: what `map`, `batch` and `cache` are given, and how iterators are used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import events, loops, patching, private, sites, state
from ..cutting import aftermath
from ..protocol.observations import BatchAfterMap, CacheStage, IteratorDraw, IteratorMade, MapStage
from . import graphs

KINDS = (MapStage, BatchAfterMap, CacheStage, IteratorMade, IteratorDraw)
_NOT_COMPUTATION = {"Placeholder", "Identity", "Const", "NoOp"}
_HARMLESS_STATE = {"Assert", "If", "While"}
"""Stateful on paper. tf.data looks inside these, and the ops there are seen on their own."""
_KEEPS_ELEMENTS = {"Shuffle", "Repeat", "Cache", "Prefetch", "Options", "Take", "Skip", "Map", "ParallelMap"}


def install(tf: Any) -> None:
    mapping = state.Activity()
    mapped: events.Notes[tuple[sites.Place, list[str]]] = events.Notes()
    iterators: events.Notes[sites.Place] = events.Notes()

    def on_op(op: Any) -> None:
        if mapping and op.graph.building_function and op.type not in _NOT_COMPUTATION:
            mapping.outermost[op.type] = op.op_def.is_stateful and op.type not in _HARMLESS_STATE

    def transform(method: str, call: patching.Call) -> patching.Watch:
        place = sites.here()
        ops: dict[str, bool] = {}
        nested = bool(mapping)
        with mapping.during(ops):
            result = yield
        if place.direct and not nested:
            parallel = call["num_parallel_calls"] is not None
            stateful = [name for name, has_state in ops.items() if has_state]
            events.observe(MapStage(method=method, parallel=parallel, stateful=tuple(stateful)), place)
            if method == "map":
                mapped.keep(result, (place, list(ops)))

    def batch(call: patching.Call) -> None:
        for stage in _upstream(call.receiver) if sites.here().direct else ():
            if (known := mapped.get(stage)) is not None:
                size = call["batch_size"]
                events.observe(
                    BatchAfterMap(ops=tuple(known[1]), size=size if isinstance(size, int) else None), known[0]
                )
            if private.dataset_stage(stage) not in _KEEPS_ELEMENTS:
                break

    def cache(call: patching.Call) -> None:
        if (place := sites.here()).direct:
            events.observe(CacheStage(endless=_is_endless(tf, call.receiver)), place)

    def iterate(call: patching.Call) -> patching.Watch:
        place = sites.here()
        iterator = yield
        if place.direct and loops.running() and tf.executing_eagerly():
            aftermath.datasets.keep(iterator, call.receiver)
        if place.direct and tf.executing_eagerly():
            iterators.keep(iterator, place)
            events.observe(IteratorMade(dataset=events.serial(call.receiver), iterator=events.serial(iterator)), place)

    def advance(call: patching.Call) -> None:
        if not events.observe(IteratorDraw(iterator=events.serial(call.receiver)), iterators.get(call.receiver)):
            iterators.forget(call.receiver)

    def is_followed(args: tuple[Any, ...]) -> bool:
        return iterators.get(args[0]) is not None

    graphs.listen(on_op, MapStage, BatchAfterMap)
    patching.watch(tf.data.Dataset, "map", lambda call: transform("map", call), MapStage, BatchAfterMap)
    patching.watch(tf.data.Dataset, "interleave", lambda call: transform("interleave", call), MapStage)
    patching.watch(tf.data.Dataset, "batch", batch, BatchAfterMap)
    patching.watch(tf.data.Dataset, "cache", cache, CacheStage)
    patching.watch(tf.data.Dataset, "__iter__", iterate, IteratorMade)
    with events.watching(IteratorDraw):
        patching.watch(*private.locate("iterator_next"), advance, IteratorDraw, only=is_followed)


def _upstream(dataset: Any) -> Iterator[Any]:
    """The dataset and those that it was made from, as far as there is only one."""
    inputs = [dataset]
    while len(inputs) == 1:
        yield inputs[0]
        inputs = private.dataset_inputs(inputs[0])


def _is_endless(tf: Any, dataset: Any) -> bool | None:
    if tf.executing_eagerly() and (size := int(dataset.cardinality())) != tf.data.UNKNOWN_CARDINALITY:
        return bool(size == tf.data.INFINITE_CARDINALITY)
    for stage in _upstream(dataset):
        kind = private.dataset_stage(stage)
        if kind.startswith("Take"):
            return False
        if kind == "Repeat" and tf.get_static_value(private.repeat_count(stage)) == -1:
            return True
    return None
