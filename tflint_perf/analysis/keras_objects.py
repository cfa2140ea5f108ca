"""Questions about optimizers, layers, gradients and datasets that several rules share."""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis.domain.context import Context
from tflint_perf.analysis.domain.objects import WEIGHTED_KINDS, DictValue, Instance, Kind, instances, leaves
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import PathCondition, Value, provenance

_WRAPPERS = ("LossScaleOptimizer", "MovingAverage", "SWA", "Lookahead")


def is_current_keras_optimizer(optimizer: Instance) -> bool:
    """It makes variables as it is constructed. Legacy and `tf.train` optimizers wait until they are first used."""
    if optimizer.api == "deserialize":
        return "use_legacy_optimizer" not in optimizer.arguments.keywords
    if optimizer.api == "get":
        identifier = optimizer.arguments.first("identifier")
        return isinstance(identifier.literal, str) or isinstance(identifier, DictValue)
    if optimizer.api in _WRAPPERS:
        # A wrapper is as current as what it wraps.
        return any(map(is_current_keras_optimizer, wrapped_optimizers(optimizer, frozenset())))
    is_keras = optimizer.spelling.startswith(("keras.", "tfa.")) and ".legacy." not in optimizer.spelling
    return is_keras or is_made_by_compile(optimizer)


def is_made_by_compile(optimizer: Instance) -> bool:
    return optimizer.api == "compile"


def wrapped_optimizers(optimizer: Instance, conditions: PathCondition) -> list[Instance]:
    return instances(optimizer.get(Trait.INNER), Kind.OPTIMIZER, conditions)


def is_embedding(layer: Instance) -> bool:
    return layer.api == "Embedding"


def open_managers(context: Context, kind: Kind) -> list[Instance]:
    return [manager for manager in context.managers if manager.kind is kind]


def differentiated(gradients: Instance) -> list[Instance] | None:
    """The models, layers and variables whose weights the gradients are for; None if that cannot be seen."""
    sources = gradients.get(Trait.SOURCES)
    found = provenance(sources) if sources else ()
    return [value for value in found if isinstance(value, Instance) and value.kind in WEIGHTED_KINDS] or None


def pipeline(dataset: Value | None) -> Iterator[Instance]:
    """A dataset's stages, last first, for as long as there is just one way that it can have been built."""
    while dataset is not None and len(options := dataset.possible()) == 1:
        stage = getattr(options[0], "role", None) or options[0]
        if not (isinstance(stage, Instance) and stage.kind is Kind.DATASET):
            return
        if stage.api != "either":
            yield stage
        dataset = stage.get(Trait.INPUT)


def zipped(stage: Instance) -> list[Value]:
    """The datasets that a `zip` stage reads."""
    return [part for given in stage.origin.values for part in leaves(given)] if stage.api == "zip" else []
