"""Gives the script two devices to mirror over: real GPUs, the halves of one GPU, or logical CPUs."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from typing import Any

from . import channel, events, gpu_memory, patching, private, sites, state
from .protocol.messages import Devices

REPLICAS = 2
_ACCELERATOR = re.compile(r"(?:/?device:|/)?\b(?:xla_)?([gt]pu)(?::(\d+))?$", re.IGNORECASE)
_PLUGGABLE = "METAL"
"""The name of Apple's GPU, which a plugin provides and TensorFlow cannot split."""

asked_for: events.Notes[str] = events.Notes()
"""For cross-device ops that stand in for others, the name of those others."""
_machine: list[_Machine] = []


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def real_gpus() -> int:
    return len(_machine[0].gpus)


def replicas() -> list[str]:
    return _machine[0].replicas()[:REPLICAS]


def install(tf: Any) -> None:
    machine = _Machine(tf)
    _machine.append(machine)
    patching.replace(tf.config, "list_physical_devices", machine.list_physical)
    patching.replace(tf.config, "get_visible_devices", machine.list_visible)
    patching.replace(tf.config, "list_logical_devices", machine.list_logical)
    patching.replace(tf.config, "set_visible_devices", machine.set_visible)
    for name, answer in (
        ("set_memory_growth", None),
        ("get_memory_growth", False),
        ("set_virtual_device_configuration", None),
        ("get_virtual_device_configuration", None),
        ("get_device_details", {}),
    ):
        patching.replace(tf.config.experimental, name, functools.partial(machine.configure, name, answer))
    for name in ("get_memory_info", "get_memory_usage", "reset_memory_stats"):
        patching.replace(tf.config.experimental, name, machine.measure_memory)
    patching.replace(tf.test, "gpu_device_name", functools.partial(machine.claim_gpu, "/device:GPU:0"))
    patching.replace(tf.test, "is_gpu_available", functools.partial(machine.claim_gpu, True))
    for module in (tf, tf.compat.v1):
        patching.replace(module, "device", machine.place, aliases=False)
    for distribute in (tf.distribute, tf.compat.v1.distribute):
        patching.replace(distribute.MirroredStrategy, "__init__", machine.mirror)
        patching.replace(distribute.OneDeviceStrategy, "__init__", machine.one_device)
    patching.replace(tf.distribute.MultiWorkerMirroredStrategy, "__init__", machine.one_worker)
    patching.watch(tf.compat.v1.Session, "__init__", lambda call: machine.report())
    with contextlib.suppress(AttributeError, ImportError):
        patching.replace(*private.locate("collective_ops"), machine.avoid_nccl)
    with contextlib.suppress(AttributeError, ImportError):
        patching.replace(*private.locate("local_devices"), machine.list_local)
    try:
        # As late as possible, so that CUDA_VISIBLE_DEVICES and the script's own configuration still count.
        patching.replace(*private.locate("context_start"), machine.start)
    except (AttributeError, ImportError):
        machine.divide()


class _Machine:
    """Only the user's own calls see made-up GPUs: Keras must not choose kernels for them."""

    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._visible = tf.config.get_visible_devices
        self._logical = tf.config.list_logical_devices
        self._physical = tf.config.list_physical_devices
        self._configuration = tf.config.get_logical_device_configuration
        self._growth = tf.config.experimental.get_memory_growth
        self._details = tf.config.experimental.get_device_details
        self._divided = False
        self._split: Any = None
        """The real GPU that stands for two."""
        self._shown: list[Any] | None = None
        """The GPUs that the script has left visible, made-up ones included, if it has chosen."""
        self._strategies = itertools.count(1)

    @property
    def gpus(self) -> list[Any]:
        return list(self._physical("GPU"))

    def start(self, call: patching.Call) -> Any:
        if not self._divided:
            self.divide()
        return call.proceed()

    def _name(self, gpu: Any) -> str:
        return str(self._details(gpu).get("device_name", gpu.name))

    @property
    def _wants_replicas(self) -> bool:
        return state.request.distributes and state.request.simulates_devices

    def _to_split(self) -> Any:
        """The device that `divide` splits, or None."""
        gpus = self._visible("GPU")
        device = gpus[0] if gpus and self._name(gpus[0]) != _PLUGGABLE else self._physical("CPU")[0]
        return device if self._wants_replicas and len(gpus) < REPLICAS and not self._configuration(device) else None

    def divide(self) -> None:
        self._divided = True
        config, device, limit = self._tf.config, self._to_split(), None
        if device is not None:
            if device.device_type == "GPU":
                self._split = device
                limit = 0.8 * gpu_memory.free_megabytes(self.gpus.index(device), self._name(device)) // REPLICAS
                events.simulated(f"{REPLICAS} GPUs, by splitting the one GPU")
            config.set_logical_device_configuration(device, [config.LogicalDeviceConfiguration(limit)] * REPLICAS)
        self.report()

    def report(self) -> None:
        channel.send(Devices(tuple(map(self._name, self._visible("GPU"))), usable_cores()))

    def _pretends(self) -> bool:
        """Whether this call is the script's own, on a machine with fewer GPUs than it is told of."""
        pretends = bool(self._numbers()) and sites.here().direct
        if pretends and not self.gpus:
            events.simulated("GPUs, by logical CPUs")
        return pretends

    def _numbers(self) -> range:
        """Those of the made-up GPUs."""
        return range(len(self.gpus), REPLICAS if self._wants_replicas else int(state.request.simulates_devices))

    def _made_up(self, *, visible: bool) -> list[Any]:
        gpus = [self._tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in self._numbers()]
        gpus = [gpu for gpu in gpus if not visible or self._shown is None or gpu in self._shown]
        return gpus if gpus and self._pretends() else []

    def list_physical(self, call: patching.Call) -> Any:
        return call.proceed() + (self._made_up(visible=False) if call["device_type"] in ("GPU", None) else [])

    def list_visible(self, call: patching.Call) -> Any:
        return call.proceed() + (self._made_up(visible=True) if call["device_type"] in ("GPU", None) else [])

    def list_logical(self, call: patching.Call) -> Any:
        found, kind = call.proceed(), call["device_type"] or "GPU"
        number = 0
        if kind == "GPU" and not self._logical(kind):
            number = len(self._made_up(visible=True))
        elif kind == "TPU" and not self._logical(kind) and state.request.detects_tpu and self._pretends():
            number = REPLICAS
        return found + [self._tf.config.LogicalDevice(f"/device:{kind}:{n}", kind) for n in range(number)]

    def list_local(self, call: patching.Call) -> Any:
        # Listing a GPU fixes its allocator's size for the whole process, which would leave nothing for its other half.
        awaits_split = not self._divided and getattr(self._to_split(), "device_type", None) == "GPU"
        if awaits_split:
            call["session_config"] = self._tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        found = call.proceed()
        numbers = range(REPLICAS) if awaits_split else self._numbers() if self._pretends() else ()
        names = {device.name for device in found}
        more = [type(found[0])(name=f"/device:GPU:{n}", device_type="GPU") for n in numbers]
        return found + [device for device in more if device.name not in names]

    def claim_gpu(self, answer: object, call: patching.Call) -> Any:
        return answer if self._made_up(visible=True) else call.proceed()

    def _is_made_up(self, device: Any) -> bool:
        return getattr(device, "device_type", None) == "GPU" and device not in self.gpus

    def configure(self, name: str, answer: object, call: patching.Call) -> Any:
        if self._is_made_up(call["device"]):
            return answer
        if self._split is not None and call["device"] == self._split and name == "set_memory_growth":
            # As for a GPU that is not split.
            if call["enable"] != self._growth(self._split):
                raise RuntimeError("Physical devices cannot be modified after being initialized")
            return None
        return call.proceed()

    def measure_memory(self, call: patching.Call) -> Any:
        found = _ACCELERATOR.search(call["device"]) if isinstance(call["device"], str) else None
        if found is None or int(found[2] or 0) < len(self._logical("GPU")) or not self._pretends():
            return call.proceed()
        return {"get_memory_info": {"current": 0, "peak": 0}, "get_memory_usage": 0}.get(call.original.__name__)

    def set_visible(self, call: patching.Call) -> Any:
        given = call["devices"] if isinstance(call["devices"], list) else [call["devices"]]
        if call["device_type"] in ("GPU", None):
            self._shown = given
        call["devices"] = [device for device in given if not self._is_made_up(device)]
        return call.proceed() if call["devices"] or not given else None

    def replicas(self) -> list[str]:
        gpus, cpus = self._logical("GPU"), self._logical("CPU")
        return [device.name for device in (gpus if len(gpus) >= min(len(cpus), REPLICAS) else cpus)]

    def _present(self, device: Any) -> Any:
        """The device that does the work of the one named."""
        name = getattr(device, "name", device)
        found = _ACCELERATOR.search(name) if isinstance(name, str) else None
        if found is None:
            return device
        number = int(found[2] or 0)
        if found[1].lower() == "gpu" and number < len(self._logical("GPU")):
            return device
        if found[1].lower() == "gpu":
            events.simulated("more GPUs, by reusing those present" if self.gpus else "GPUs, by logical CPUs")
        replicas = self.replicas()
        return replicas[number % len(replicas)]

    def place(self, call: patching.Call) -> Any:
        if call.args and isinstance(call.args[0], str) and _ACCELERATOR.search(call.args[0]) and sites.here().direct:
            if self._tf.compat.v1.executing_eagerly_outside_functions():
                call.args[0] = self._present(call.args[0])
            elif int(_ACCELERATOR.findall(call.args[0])[0][1] or 0) >= len(self.gpus):
                events.simulated("GPUs, by the first device present")  # A session has no logical devices of ours.
                call.args[0] = "/gpu:0" if self.gpus else "/cpu:0"
        return call.proceed()

    def one_device(self, call: patching.Call) -> Any:
        call["device"] = self._present(call["device"])
        return call.proceed()

    def mirror(self, call: patching.Call) -> Any:
        if call["devices"]:
            names = [getattr(device, "name", device) for device in map(self._present, call["devices"])]
            call["devices"] = list(dict.fromkeys(self._tf.DeviceSpec.from_string(name).to_string() for name in names))
        elif len(self._logical("GPU")) < min(len(self._logical("CPU")), REPLICAS):
            events.simulated("GPUs, by logical CPUs")
            if self._logical("GPU"):
                call["devices"] = self.replicas()
        if len(self._visible("GPU")) < REPLICAS:
            private.separate_collectives(call.receiver, next(self._strategies))
            if isinstance(call["cross_device_ops"], self._tf.distribute.NcclAllReduce):
                events.simulated("NcclAllReduce, by the ReductionToOneDevice to which it hands sparse gradients")
                call["cross_device_ops"] = self._tf.distribute.ReductionToOneDevice()
                asked_for.keep(call["cross_device_ops"], "NcclAllReduce")
        return call.proceed()

    def one_worker(self, call: patching.Call) -> Any:
        if os.environ.pop("TF_CONFIG", None) or call["cluster_resolver"]:
            events.simulated("a cluster, by this one worker")
            call["cluster_resolver"] = None
        if not self._divided:
            self.divide()
        if self._split is not None:
            call["communication_options"] = self._ring()
        return call.proceed()

    def avoid_nccl(self, call: patching.Call) -> Any:
        """NCCL refuses two ranks on one GPU. TensorFlow sees that only where no other GPU is installed."""
        if self._split is not None:
            call["options"] = self._ring()
        return call.proceed()

    def _ring(self) -> Any:
        options = self._tf.distribute.experimental
        return options.CommunicationOptions(implementation=options.CommunicationImplementation.RING)
