"""Tells TensorFlow's own Python layer that it has GPUs, and prints the configuration that it would start them with.

Its arguments are the folder that holds `runtime_checker`, and the cases as JSON. Each case is a fork, so TensorFlow is
imported once. The native runtime gets a configuration with no GPU.
"""

import json
import os
import sys
import traceback

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.client import device_lib
from tensorflow.python.eager import context

sys.path.insert(0, sys.argv[1])
from runtime_checker import channel, devices, patching, state
from runtime_checker.protocol.request import RunRequest


def pretend(names, started):
    real_config, real_start = pywrap_tfe.TFE_ContextOptionsSetConfig, context.Context._initialize_logical_devices
    real_list = device_lib._pywrap_device_lib.list_devices
    listed = [b"/physical_device:CPU:0", *(f"/physical_device:GPU:{n}".encode() for n in range(len(names)))]
    pywrap_tfe.TF_ListPhysicalDevices = lambda: listed
    pywrap_tfe.TF_GetDeviceDetails = lambda index: {"device_name": names[index - 1]}

    def set_config(options, serialized):
        config = tf.compat.v1.ConfigProto.FromString(serialized)
        limits = [list(each.memory_limit_mb) for each in config.gpu_options.experimental.virtual_devices]
        started.update(limits=limits, cpus=config.device_count["CPU"], gpus=config.device_count["GPU"])
        real_config(options, tf.compat.v1.ConfigProto(device_count={"CPU": started["cpus"]}).SerializeToString())

    def start(self):
        real_start(self)
        number = sum(map(len, started["limits"])) or started["gpus"]
        self._logical_devices += [context.LogicalDevice(f"/device:GPU:{n}", "GPU") for n in range(number)]

    def list_devices(serialized):
        counts = tf.compat.v1.ConfigProto.FromString(serialized or b"").device_count
        started["listing claimed a GPU"] = counts.get("GPU", 1) > 0
        return real_list(serialized)

    pywrap_tfe.TFE_ContextOptionsSetConfig, context.Context._initialize_logical_devices = set_config, start
    device_lib._pywrap_device_lib.list_devices = list_devices


def run(case):
    seen = {"reported": None}
    os.environ.update(case.get("environment", {}))
    pretend(case["gpus"], seen)
    state.request = RunRequest(distributes=case.get("distributes", True))
    channel.sink = lambda message: seen.update(reported=getattr(message, "gpus", seen["reported"]))
    devices.install(tf)
    patching.update_aliases()
    exec(compile(case["code"], __file__, "exec"), {"tf": tf, "seen": seen, "device_lib": device_lib})
    return seen


for name, case in json.loads(sys.argv[2]).items():
    if os.fork():
        os.wait()
        continue
    try:
        result = run(case)
    except Exception:
        result = {"error": traceback.format_exc()}
    print(json.dumps([name, result]), flush=True)
    os._exit(0)
