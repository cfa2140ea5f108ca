"""Runs scripts one after another in a Python that has TensorFlow, and writes what each leaves behind and prints.

Usage: train_pairs.py OUTPUT SCRIPT...
"""

import contextlib
import io
import json
import runpy
import sys

import numpy as np
import tensorflow as tf


def numbers(variables):
    """The weights of a script's `model`, and its `result`."""
    weights = variables["model"].get_weights() if "model" in variables else []
    leaves = [*weights, *tf.nest.flatten(variables.get("result", []))]
    return [float(number) for leaf in leaves for number in np.ravel(leaf)]


def main(output, *scripts):
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    # A second MirroredStrategy in one process reuses the keys of the first one's collectives.
    strategy = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])
    tf.distribute.MirroredStrategy = lambda: strategy
    outcomes = {}
    for script in scripts:
        tf.config.run_functions_eagerly(False)
        tf.keras.utils.set_random_seed(7)
        sys.argv = [script]
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                variables = runpy.run_path(script, run_name="__main__")
            outcomes[script] = {"numbers": numbers(variables), "printed": printed.getvalue()}
        except Exception as error:
            outcomes[script] = {"error": f"{type(error).__name__}: {error}"}
    with open(output, "w", encoding="utf-8") as file:
        json.dump(outcomes, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
