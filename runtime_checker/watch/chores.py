"""Work beside the training step that should be rare: saves, evaluations, collections and copies of weights."""

from __future__ import annotations

import gc
from typing import Any

from .. import events, loops, patching, sites, state
from ..protocol.observations import Chore

KINDS = (Chore,)

_in_a_callback = state.Activity()
"""Holds the place where the running checkpoint callback was made."""


def install(tf: Any) -> None:
    for owner, name in ((tf.train.Checkpoint, "save"), (tf.train.CheckpointManager, "save"), (tf.saved_model, "save")):
        _watch(owner, name)
    _watch(gc, "collect")


def install_keras(tf: Any, keras: Any) -> None:
    made: events.Notes[sites.Place] = events.Notes()

    def construct(call: patching.Call) -> None:
        made.keep(call.receiver, sites.here())

    def end_batch(call: patching.Call) -> patching.Watch:
        with _in_a_callback.during(made.get(call.receiver)):
            yield

    for name in ("save", "save_weights", "evaluate"):
        _watch(keras.Model, name)
    _watch(keras.models, "save_model")
    _watch(keras.layers.Layer, "set_weights")
    patching.watch(keras.callbacks.ModelCheckpoint, "__init__", construct, Chore)
    patching.watch(keras.callbacks.ModelCheckpoint, "on_train_batch_end", end_batch, Chore)


def _watch(owner: Any, name: str) -> None:
    def note(call: patching.Call) -> None:
        place = _in_a_callback.outermost or sites.here()
        if place.direct:
            events.observe(Chore(name, loops.steps_made), place)

    patching.watch(owner, name, note, Chore)
