"""Finds the tables whose gradient is still sparse when the replicas combine it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tflint_perf.analysis import keras_objects, strategies
from tflint_perf.analysis.domain.context import Call, Scope
from tflint_perf.analysis.domain.events import ApplyGradients, DenseUse, Lookup, TrainableSet
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Op, Trait
from tflint_perf.analysis.domain.values import (
    NONE,
    ListValue,
    Unknown,
    Value,
    exclusive,
    is_none,
    provenance,
    whole_number,
)
from tflint_perf.analysis.program import Program

_KERAS_BATCH_SIZE = 32


class Reduction(NamedTuple):
    lookup: Lookup
    update: ApplyGradients
    scope: Scope

    @property
    def table(self) -> Instance:
        return self.lookup.table

    @property
    def call(self) -> Call:
        """Where to report it."""
        return self.table.origin if keras_objects.is_embedding(self.table) else self.lookup.call

    @property
    def rows(self) -> int | None:
        arguments = self.table.arguments
        if keras_objects.is_embedding(self.table):
            return whole_number(arguments.given(0, "input_dim"))
        shapes = (
            value for given in arguments.values for value in provenance(given, limit=8) if isinstance(value, ListValue)
        )
        return next((whole_number(shape.items[0]) for shape in shapes if shape.size == 2), None)

    @property
    def is_small(self) -> bool:
        """Whether one step looks up more rows than the table has. What is not known is taken to be small."""
        length = self.table.get(Trait.IDS_PER_EXAMPLE) or self.table.arguments.given(None, "input_length")
        return self.rows is not None and self.rows < _batch_size(self.update) * (whole_number(length) or 1)


def sparse_reductions(program: Program) -> Iterator[Reduction]:
    lookups: dict[Value, list[Lookup]] = defaultdict(list)
    dense = {use.table for use in program.of(DenseUse)}
    for lookup in program.of(Lookup):
        if lookup.table not in dense and not _is_regularised(lookup.table):
            for tape in keras_objects.open_managers(lookup.context, Kind.TAPE):
                lookups[tape].append(lookup)
    for update in program.of(ApplyGradients) if lookups else ():
        scopes = [scope for scope in update.context.active_scopes() if _mirrors_devices(scope.strategy)]
        if not scopes or update.context.replica is None:
            continue
        for gradients in _untouched_gradients(update):
            if all(map(_is_a_selection, (gradients.get(Trait.SOURCES) or NONE).possible())):
                continue
            owners = keras_objects.differentiated(gradients)
            trained = None if owners is None else {part for owner in owners for part in owner.parts()}
            for lookup in (
                found for tape in instances(gradients.get(Trait.TAPE), Kind.TAPE) for found in lookups[tape]
            ):
                if (trained is None or lookup.table in trained) and _is_trainable(program, lookup.table, update):
                    yield from (Reduction(lookup, update, s) for s in scopes if _can_meet(lookup, update, s))


def _mirrors_devices(strategy: Instance) -> bool:
    return strategies.is_mirrored(strategy) and not strategies.has_one_device(strategy)


def _can_meet(lookup: Lookup, update: ApplyGradients, scope: Scope) -> bool:
    conditions = update.context.conditions | scope.guard | scope.strategy.context.conditions
    return not exclusive(conditions, lookup.context.conditions | lookup.table.context.conditions)


def _untouched_gradients(update: ApplyGradients) -> list[Instance]:
    """Empty if any path converts them, since that is how `isinstance(g, tf.IndexedSlices)` code looks."""
    options = [value for value in update.gradients.possible(update.context.conditions) if value.literal is not None]
    gradients = [value for value in options if isinstance(value, Instance) and value.kind is Kind.GRADIENTS]
    return gradients if len(gradients) == len(options) and not any(g.get(Trait.ALTERED) for g in gradients) else []


def _is_a_selection(variables: Value) -> bool:
    """Whether these are only some of a model's variables, so that a table may well be left out."""
    for part in provenance(variables, limit=40):
        if isinstance(part, ListValue) and part.is_filtered:
            return True
        if isinstance(part, Unknown) and (part.op is Op.SLICE or (part.op is Op.ITEM and part.name == "layer")):
            return True
    return False


def _is_regularised(table: Instance) -> bool:
    if keras_objects.is_embedding(table):
        # LoRA adds its update to the whole table before the lookup, which makes the gradients dense too.
        settings = (table.arguments.given(3, "embeddings_regularizer"), table.arguments.given(None, "lora_rank"))
        return not all(map(is_none, settings))
    return not is_none(table.arguments.given(None, "regularizer"))


def _is_trainable(program: Program, table: Instance, update: ApplyGradients) -> bool:
    setting = table.arguments.given(None, "trainable")
    for event in program.of(TrainableSet):
        if program.position(event) < program.position(update) and table in set(event.layer.parts()):
            setting = event.trainable
    return setting is None or setting.literal is True


def _batch_size(update: ApplyGradients) -> int:
    """The global batch size where the `fit` call or a dataset shows it, else Keras's default."""
    replica = update.context.replica
    given = replica.given(None, "batch_size") if replica else None
    sources = [*(replica.values if replica else ()), *(loop.source for loop in update.context.loops if loop.source)]
    for dataset in (value for source in sources for value in provenance(source, limit=8)):
        for stage in keras_objects.pipeline(dataset):
            if stage.api.endswith("batch") and given is None:
                given = stage.origin.given(0, "batch_size")
    return whole_number(given) or _KERAS_BATCH_SIZE
