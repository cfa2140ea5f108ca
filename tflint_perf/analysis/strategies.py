"""What kind of distribution strategy an object is."""

from __future__ import annotations

from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.values import ListValue, is_none

_GATHERING_OPS = ("NcclAllReduce", "HierarchicalCopyAllReduce", "AllReduceCrossDeviceOps")


def is_mirrored(strategy: Instance) -> bool:
    return strategy.api.startswith("MirroredStrategy")


def is_tpu(strategy: Instance) -> bool:
    return strategy.api.startswith("TPUStrategy")


def is_of_unknown_kind(strategy: Instance) -> bool:
    """It is certainly a `tf.distribute` strategy, but made where the analysis cannot see."""
    return strategy.api in ("", "Strategy")


def distributes(strategy: Instance) -> bool:
    """False for the default and one-device strategies, and for a context manager that only might be a scope."""
    return not strategy.api.startswith(("Default", "OneDevice", "Unseen"))


def has_one_device(strategy: Instance) -> bool:
    devices = strategy.arguments.given(0, "devices")
    return isinstance(devices, ListValue) and devices.size == 1


def explicit_ops(strategy: Instance) -> list[Instance] | None:
    """The cross-device ops that a MirroredStrategy is given; None if it is given none."""
    ops = strategy.arguments.given(1, "cross_device_ops", "cross_tower_ops")
    return None if is_none(ops) else instances(ops, Kind.CONFIG)


def gathers_sparse_gradients(ops: Instance) -> bool:
    """These ops have no sparse all-reduce, and fall back on copying every replica's slices to one device."""
    return ops.api in _GATHERING_OPS


def name_of(strategy: Instance) -> str:
    return "the strategy" if is_of_unknown_kind(strategy) else strategy.api.removesuffix("V1").removesuffix("V2")
