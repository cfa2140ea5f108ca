"""LSTM and GRU layers: the settings that keep Keras from choosing the cuDNN kernel."""

from __future__ import annotations

from typing import Any

from .. import events, patching, sites
from ..protocol.observations import RecurrentLayer
from . import origins

KINDS = (RecurrentLayer,)
_CUDNN_NEEDS = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "recurrent_dropout": 0,
    "unroll": False,
    "use_bias": True,
    "reset_after": True,
}


def install_keras(tf: Any, keras: Any) -> None:
    def construct(call: patching.Call) -> patching.Watch:
        place, layer = sites.here(), call.receiver
        yield
        settings = {name: getattr(layer, name, needed) for name, needed in _CUDNN_NEEDS.items()}
        settings = {name: getattr(value, "__name__", value) for name, value in settings.items()}
        obstacles = [f"{name}={value!r}" for name, value in settings.items() if value != _CUDNN_NEEDS[name]]
        declined = getattr(layer, "use_cudnn", None) is False
        facts = origins.describe(tf.distribute.get_strategy())
        events.observe(
            RecurrentLayer(layer=type(layer).__name__, obstacles=tuple(obstacles), declined=declined, strategy=facts),
            place,
        )

    for layer_class in (keras.layers.LSTM, keras.layers.GRU):
        patching.watch(layer_class, "__init__", construct, *KINDS)
