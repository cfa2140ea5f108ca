"""How models are got ready and run outside training: loads, new wrappers and direct calls."""

from __future__ import annotations

import os
from typing import Any

from .. import channel, events, patching, private, sites, state
from ..protocol.messages import ModelRan
from ..protocol.observations import DirectCall, ModelRead, WrapperTraced
from . import origins

KINDS = (ModelRead, WrapperTraced, DirectCall)
_MOST_DIRECT_CALLS = 50
"""Of one model. Later ones would tell a verdict nothing, and only slow the run."""

_loading = state.Activity()


def install(tf: Any) -> None:
    patching.watch(tf.saved_model, "load", lambda call: _load(call, "export_dir"), ModelRead)


def install_keras(tf: Any, keras: Any) -> None:
    used: events.Notes[bool] = events.Notes()
    calls: events.Notes[list[int]] = events.Notes()
    running = state.Activity()

    def step(call: patching.Call) -> None:
        model = call.receiver
        if not used.get(model) and (origin := origins.models.get(model)) is not None:
            used.keep(model, True)
            layers = (layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer))
            events.observe(WrapperTraced(tuple(map(events.serial, layers))), origin.place)

    def invoke(call: patching.Call) -> patching.Watch | None:
        is_outermost = not (running or state.function_call)
        return run_directly(call) if is_outermost and tf.executing_eagerly() and not private.is_taping() else None

    def run_directly(call: patching.Call) -> patching.Watch:
        with running.during(call):
            result = yield
        made = calls.keep(call.receiver, [0])
        has_values = any(isinstance(part, tf.Tensor) for part in tf.nest.flatten(result))
        if has_values and made[0] < _MOST_DIRECT_CALLS and (place := sites.here()).direct:
            made[0] += 1
            events.observe(DirectCall(events.serial(call.receiver)), place)
            channel.ask(ModelRan())

    patching.watch(keras.models, "load_model", lambda call: _load(call, "filepath"), ModelRead)
    patching.watch(keras.Model, "load_weights", lambda call: _load(call, "filepath"), ModelRead)
    patching.override(keras.Model, "__call__")
    patching.watch(keras.Model, "__call__", invoke, DirectCall)
    for name in ("predict", "predict_on_batch", "train_on_batch"):
        patching.watch(keras.Model, name, step, WrapperTraced)


def _load(call: patching.Call, parameter: str) -> patching.Watch:
    is_outermost = not _loading
    with _loading.during(call):
        yield
    if is_outermost:
        path = str(call[parameter])
        events.observe(ModelRead(path, os.path.getmtime(path) if os.path.exists(path) else None))
        channel.ask(ModelRan())
