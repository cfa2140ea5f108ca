"""Where models, variables and optimizers were made, and what became of them under a strategy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import events, sites, tpu
from ..protocol.observations import OptimizerUsed, Strategy, WeightsUsed


class Origin(NamedTuple):
    place: sites.Place
    scoped: bool


models: events.Notes[Origin] = events.Notes()
variables: events.Notes[Origin] = events.Notes()
optimizers: events.Notes[Origin] = events.Notes()


def origin_here(tf: Any) -> Origin:
    return Origin(sites.here(), tf.distribute.has_strategy())


def describe(strategy: Any) -> Strategy:
    on_tpu = tpu.is_stand_in(strategy)
    name = "TPUStrategy" if on_tpu else type(strategy).__name__.removesuffix("V1")
    name = name.replace("CollectiveAllReduce", "MultiWorkerMirrored")
    return Strategy(
        None if name.startswith("_Default") else name, strategy.num_replicas_in_sync, name.startswith("TPUStrategy")
    )


def native(tf: Any, variable: Any) -> Any:
    """The tf.Variable behind a Keras 3 variable."""
    return variable if isinstance(variable, tf.Variable) else getattr(variable, "value", variable)


def count_plain(tf: Any, weights: Iterable[Any], strategy: Any) -> int:
    """How many of the weights the strategy does not own."""
    return sum(not strategy.extended.variable_created_in_scope(native(tf, weight)) for weight in weights)


def used_weights(tf: Any, origin: Origin | None, weights: list[Any], strategy: Any, action: str) -> None:
    if origin is not None and weights:
        facts = describe(strategy)
        plain = count_plain(tf, weights, strategy) if facts.name else len(weights)
        events.observe(WeightsUsed(weights=len(weights), plain=plain, action=action, strategy=facts), origin.place)


def used_optimizer(optimizer: Any, strategy: Any, action: str, *, owns_weights: bool) -> None:
    origin = optimizers.get(optimizer)
    if origin is not None:
        events.observe(
            OptimizerUsed(
                name=type(optimizer).__name__,
                scoped=origin.scoped,
                keras_3=hasattr(optimizer, "stateless_apply"),
                legacy=not hasattr(optimizer, "build"),
                action=action,
                owns_weights=owns_weights,
                strategy=describe(strategy),
            ),
            origin.place,
        )
