"""A local stand-in for a TPU. It is installed before `import tensorflow` returns, so no real resolver is ever built."""

from __future__ import annotations

from typing import Any

from . import devices, events, patching, private, state

_NO_TPU = "Please provide a TPU Name to connect to."
_stand_ins: list[type] = []


def is_stand_in(strategy: object) -> bool:
    return isinstance(strategy, tuple(_stand_ins))


def install(tf: Any) -> None:
    _disarm_resolver(tf)
    for owner, name in (
        (tf.config, "experimental_connect_to_cluster"),
        (tf.config, "experimental_connect_to_host"),
        (tf.tpu.experimental, "initialize_tpu_system"),
        (tf.tpu.experimental, "shutdown_tpu_system"),
    ):
        patching.replace(owner, name, lambda call: None)
    for real, mirrored in (
        (tf.distribute.TPUStrategy, tf.distribute.MirroredStrategy),
        (tf.distribute.experimental.TPUStrategy, tf.distribute.MirroredStrategy),
        (tf.compat.v1.distribute.experimental.TPUStrategy, tf.compat.v1.distribute.MirroredStrategy),
    ):
        _stand_ins.append(_strategy_like(mirrored))
        patching.swap(real, _stand_ins[-1])


def _strategy_like(mirrored: Any) -> type:
    # Keras treats any class whose name starts with "TPUStrategy" as the real one.
    class StandInForTPU(mirrored):  # type: ignore[misc]
        def __init__(self, tpu_cluster_resolver: Any = None, *args: Any, **kwargs: Any) -> None:
            events.simulated(f"a TPU, by a MirroredStrategy on {devices.REPLICAS} local devices")
            super().__init__(devices.replicas())

    return StandInForTPU


def _disarm_resolver(tf: Any) -> None:
    """Changes the class itself, which covers its subclasses and every name for it."""
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver

    def construct(self: Any, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        if tpu is None and not (state.request.detects_tpu and state.request.simulates_devices):
            raise ValueError(_NO_TPU)  # What the real one says on a machine without a TPU.
        events.simulated("the TPU resolver, which contacted nothing")
        self.task_type, self.task_id = "worker", 0

    def answer(value: Any) -> Any:
        return lambda *args, **kwargs: value

    resolver.__init__ = construct
    resolver.connect = staticmethod(resolver)
    resolver.master = resolver.get_master = resolver.__enter__ = answer("")
    resolver.__exit__ = answer(None)
    resolver.get_job_name = answer("worker")
    resolver.cluster_spec = answer(tf.train.ClusterSpec({"worker": ["localhost:0"]}))
    resolver.num_accelerators = answer({"TPU": devices.REPLICAS})
    resolver.environment = ""


def install_estimator() -> None:
    api = private.estimator_api()

    def configure(call: patching.Call) -> Any:
        # A master or a cluster would send the session to another machine.
        call["cluster"] = call["master"] = call["evaluation_master"] = None
        return call.proceed()

    def construct(call: patching.Call) -> Any:
        if call["use_tpu"]:
            events.simulated("a TPU, by running TPUEstimator with use_tpu=False")
        call["use_tpu"] = call["eval_on_tpu"] = call["export_to_tpu"] = False
        return call.proceed()

    patching.replace(api.tpu.RunConfig, "__init__", configure)
    patching.replace(api.tpu.TPUEstimator, "__init__", construct)
