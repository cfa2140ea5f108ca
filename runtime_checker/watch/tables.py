"""Embedding tables: the kind of gradient that each gets, and the cross-device op that it reaches."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import devices, events, patching, sites, state
from ..protocol.observations import SparseReduce, Strategy, TableGradient
from . import origins

KINDS = (TableGradient, SparseReduce)

_layers: events.Notes[sites.Place] = events.Notes()
_looked_up: events.Notes[list[sites.Place]] = events.Notes()


class _Table(NamedTuple):
    place: sites.Place
    shape: tuple[int, ...]


_awaiting_reduce: dict[int, list[_Table]] = {}
"""The tables whose latest gradient was sparse, by variable and in the order of the gradients."""


def install(tf: Any) -> None:
    def look_up(call: patching.Call) -> None:
        table = origins.native(tf, call["params"]) if hasattr(call["params"], "assign") else None
        if table is not None and (place := sites.here()).direct:
            places = _looked_up.keep(table, [])
            places += [place] if all(known.stack[0] != place.stack[0] for known in places) else []

    def take_gradient(call: patching.Call) -> patching.Watch:
        gradients = yield
        strategy = origins.describe(tf.distribute.get_strategy())
        for source, gradient in zip(tf.nest.flatten(call["sources"]), tf.nest.flatten(gradients)):
            sparse = isinstance(gradient, tf.IndexedSlices)
            tables = list(_tables_of(tf, source)) if gradient is not None and hasattr(source, "assign") else []
            for table in tables:
                events.observe(TableGradient(sparse=sparse, strategy=strategy), table.place)
            if tables and sparse and state.strategy_run:
                _awaiting_reduce[id(source)] = tables

    def reduce(call: patching.Call) -> None:
        if call["value_destination_pairs"] is not None:
            call["value_destination_pairs"] = list(call["value_destination_pairs"])  # It may be a `zip`.
        pairs = call["value_destination_pairs"] or [(call["per_replica_value"], None)]
        _note_reduce(tf, call.receiver, [getattr(value, "values", ()) for value, _ in pairs])

    def run(call: patching.Call) -> patching.Watch:
        try:
            yield
            for tables in _awaiting_reduce.values():
                for table in tables:
                    events.observe(SparseReduce(ops=None, strategy=origins.describe(call.receiver)), table.place)
        finally:
            _awaiting_reduce.clear()

    def may_be_table(args: tuple[Any, ...]) -> bool:
        return not args or hasattr(type(args[0]), "assign")

    for module in (tf, tf.compat.v1):
        patching.watch(module, "gather", look_up, TableGradient, only=may_be_table)
        patching.watch(module.nn, "embedding_lookup", look_up, TableGradient, only=may_be_table)
    patching.watch(tf.GradientTape, "gradient", take_gradient, *KINDS)
    patching.watch(tf.distribute.Strategy, "run", run, SparseReduce)
    for name in ("batch_reduce", "reduce"):
        patching.watch(tf.distribute.CrossDeviceOps, name, reduce, SparseReduce)


def install_keras(tf: Any, keras: Any) -> None:
    def construct(call: patching.Call) -> None:
        _layers.keep(call.receiver, sites.here())

    patching.watch(keras.layers.Embedding, "__init__", construct, *KINDS)


def _tables_of(tf: Any, source: Any) -> Iterator[_Table]:
    variable = origins.native(tf, source)
    for layer, place in _layers.items():
        if layer.built and any(origins.native(tf, weight) is variable for weight in layer.weights):
            yield _Table(place, tuple(variable.shape))
            return
    for place in _looked_up.get(variable) or ():
        yield _Table(place, tuple(variable.shape))


def _note_reduce(tf: Any, ops: Any, values: list[Any]) -> None:
    name, strategy = devices.asked_for.get(ops) or type(ops).__name__, origins.describe(tf.distribute.get_strategy())
    for parts in values:
        if isinstance(parts, tuple) and parts and isinstance(parts[0], tf.IndexedSlices):
            row = tuple(parts[0].values.shape[1:])
            key = next((key for key, tables in _awaiting_reduce.items() if tables[0].shape[1:] == row), None)
            for table in _awaiting_reduce.pop(key) if key is not None else ():
                _report_sizes(tf, table, parts, name, strategy)


def _report_sizes(tf: Any, table: _Table, parts: tuple[Any, ...], ops: str, strategy: Strategy) -> None:
    def report(rows: Any) -> None:
        events.observe(SparseReduce(ops, strategy, int(rows), table.shape[0], math.prod(table.shape[1:])), table.place)

    known = [part.values.shape[0] for part in parts]
    if None not in known:
        report(sum(known))
    else:
        # The batch size is known only when the step runs.
        with tf.device("/cpu:0"):
            tf.numpy_function(report, [tf.add_n([tf.size(part.indices) for part in parts])], [])
