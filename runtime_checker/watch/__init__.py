"""Hooks that turn what TensorFlow does into observations. Each module's `KINDS` lists what it sends.

A module has `install(tf)`, `install_keras(tf, keras)` or both. `install_keras` runs once for Keras and once for
tf-keras, if the script imports both.
"""

from __future__ import annotations

from typing import Any

from .. import events, patching
from . import (
    chores,
    clocks,
    datasets,
    estimators,
    functions,
    graphs,
    inference,
    models,
    optimizers,
    profiler,
    recurrent,
    sizes,
    strategies,
    tables,
    unrolling,
)


def install_tensorflow(tf: Any) -> None:
    first = (graphs, functions, strategies, optimizers, tables, datasets, clocks, unrolling, profiler)
    for module in (*first, inference, sizes, chores):
        with events.watching(*module.KINDS):
            module.install(tf)


def install_keras(tf: Any, keras: Any) -> None:
    for module in (models, optimizers, tables, recurrent, inference, sizes, chores):
        with events.watching(*module.KINDS):
            module.install_keras(tf, keras)
    patching.update_aliases()


def install_estimator(tf: Any) -> None:
    with events.watching(*estimators.KINDS):
        estimators.install(tf)
