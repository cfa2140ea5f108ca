"""Gives the script two devices to mirror over: real GPUs, the halves of one GPU, or logical CPUs."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import subprocess
from typing import Any

from . import channel, events, patching, private, sites, state
from .protocol.messages import Devices

REPLICAS = 2
_ACCELERATOR = re.compile(r"(?:/?device:|/)?\b(?:xla_)?([gt]pu)(?::(\d+))?$", re.IGNORECASE)
_DEFAULT_MEGABYTES = 2048

asked_for: events.Notes[str] = events.Notes()
"""For cross-device ops that stand in for others, the name of those others."""
_machine: list[_Machine] = []


def real_gpus() -> int:
    return len(_machine[0].gpus)


def replicas() -> list[str]:
    return _machine[0].replicas()[:REPLICAS]


def install(tf: Any) -> None:
    machine = _Machine(tf)
    _machine.append(machine)
    for name in ("list_physical_devices", "get_visible_devices"):
        patching.replace(tf.config, name, machine.list_physical)
    patching.replace(tf.config, "list_logical_devices", machine.list_logical)
    patching.replace(tf.config, "set_visible_devices", machine.set_visible)
    for name, answer in (
        ("set_memory_growth", None),
        ("get_memory_growth", False),
        ("set_virtual_device_configuration", None),
        ("get_virtual_device_configuration", None),
        ("get_device_details", {}),
    ):
        patching.replace(tf.config.experimental, name, functools.partial(machine.configure, answer))
    patching.replace(tf.test, "gpu_device_name", functools.partial(machine.claim_gpu, "/device:GPU:0"))
    patching.replace(tf.test, "is_gpu_available", functools.partial(machine.claim_gpu, True))
    for module in (tf, tf.compat.v1):
        patching.replace(module, "device", machine.place, aliases=False)
    for distribute in (tf.distribute, tf.compat.v1.distribute):
        patching.replace(distribute.MirroredStrategy, "__init__", machine.mirror)
        patching.replace(distribute.OneDeviceStrategy, "__init__", machine.one_device)
    patching.replace(tf.distribute.MultiWorkerMirroredStrategy, "__init__", _one_worker)
    with contextlib.suppress(AttributeError, ImportError):
        patching.replace(*private.locate("local_devices"), machine.list_local)
    try:
        # As late as possible, so that CUDA_VISIBLE_DEVICES and the script's own configuration still count.
        patching.replace(*private.locate("context_start"), machine.start)
    except (AttributeError, ImportError):
        machine.divide()


def _one_worker(call: patching.Call) -> Any:
    if os.environ.pop("TF_CONFIG", None) or call["cluster_resolver"]:
        events.simulated("a cluster, by this one worker")
        call["cluster_resolver"] = None
    return call.proceed()


def _free_megabytes() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    try:
        return min(map(int, subprocess.run(query, capture_output=True, timeout=20, check=True).stdout.split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return _DEFAULT_MEGABYTES


class _Machine:
    """Only the user's own calls see made-up GPUs: Keras must not choose kernels for them."""

    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._visible = tf.config.get_visible_devices
        self._logical = tf.config.list_logical_devices
        self._physical = tf.config.list_physical_devices
        self._configuration = tf.config.get_logical_device_configuration
        self._divided = False
        self._strategies = itertools.count(1)

    @property
    def gpus(self) -> list[Any]:
        return list(self._physical("GPU"))

    def start(self, call: patching.Call) -> Any:
        if not self._divided:
            self.divide()
        return call.proceed()

    def divide(self) -> None:
        self._divided = True
        config = self._tf.config
        gpus = self._visible("GPU")
        device = gpus[0] if gpus else self._physical("CPU")[0]
        if state.request.distributes and len(gpus) < REPLICAS and not self._configuration(device):
            limit = 0.8 * _free_megabytes() // REPLICAS if gpus else None
            config.set_logical_device_configuration(device, [config.LogicalDeviceConfiguration(limit)] * REPLICAS)
            if gpus:
                events.simulated(f"{REPLICAS} GPUs, by splitting the one GPU")
        names = [config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus]
        channel.send(Devices(tuple(names), os.cpu_count() or 1))

    def _pretends(self) -> bool:
        """Whether this call is the script's own, on a machine with fewer GPUs than it is told of."""
        wanted = REPLICAS if state.request.distributes else 1
        pretends = len(self.gpus) < wanted and sites.here().direct
        if pretends and not self.gpus:
            events.simulated("GPUs, by logical CPUs")
        return pretends

    def _numbers(self) -> range:
        return range(len(self.gpus), REPLICAS if state.request.distributes else 1)

    def list_physical(self, call: patching.Call) -> Any:
        found = call.proceed()
        if call["device_type"] in ("GPU", None) and self._pretends():
            return found + [self._tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in self._numbers()]
        return found

    def list_logical(self, call: patching.Call) -> Any:
        found, kind = call.proceed(), call["device_type"] or "GPU"
        if kind in ("GPU", "TPU") and not self._logical(kind) and self._pretends():
            numbers = self._numbers() if kind == "GPU" else range(REPLICAS if state.request.detects_tpu else 0)
            return found + [self._tf.config.LogicalDevice(f"/device:{kind}:{n}", kind) for n in numbers]
        return found

    def list_local(self, call: patching.Call) -> Any:
        found = call.proceed()
        if self._pretends():
            found += [type(found[0])(name=f"/device:GPU:{n}", device_type="GPU") for n in self._numbers()]
        return found

    def claim_gpu(self, answer: object, call: patching.Call) -> Any:
        return answer if self._pretends() else call.proceed()

    def _is_made_up(self, device: Any) -> bool:
        return getattr(device, "device_type", None) == "GPU" and device not in self.gpus

    def configure(self, answer: object, call: patching.Call) -> Any:
        return answer if self._is_made_up(call["device"]) else call.proceed()

    def set_visible(self, call: patching.Call) -> Any:
        given = call["devices"] if isinstance(call["devices"], list) else [call["devices"]]
        call["devices"] = [device for device in given if not self._is_made_up(device)]
        return call.proceed() if call["devices"] or not given else None

    def replicas(self) -> list[str]:
        return [device.name for device in self._logical("GPU") or self._logical("CPU")]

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
        elif not self.gpus:
            events.simulated("GPUs, by logical CPUs")
        if len(self.gpus) < REPLICAS:
            private.separate_collectives(call.receiver, next(self._strategies))
            if isinstance(call["cross_device_ops"], self._tf.distribute.NcclAllReduce):
                events.simulated("NcclAllReduce, by the ReductionToOneDevice to which it hands sparse gradients")
                call["cross_device_ops"] = self._tf.distribute.ReductionToOneDevice()
                asked_for.keep(call["cross_device_ops"], "NcclAllReduce")
        return call.proceed()
