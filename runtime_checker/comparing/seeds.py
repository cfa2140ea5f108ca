"""Gives every version of a script the same random numbers, also where it asks for fresh ones or is traced."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import random
import sys
from typing import Any

from .. import events, patching, private, sites, state
from . import clock

_SEED = 0
_STATELESS = {
    "normal": ("shape", "mean", "stddev", "dtype"),
    "truncated_normal": ("shape", "mean", "stddev", "dtype"),
    "uniform": ("shape", "minval", "maxval", "dtype"),
    "categorical": ("logits", "num_samples", "dtype"),
}


def seed_python() -> None:
    fresh = itertools.count(_SEED + 1)

    def seed(call: patching.Call) -> Any:
        if call["a"] is None and sites.here().stack:
            call["a"] = next(fresh)
        return call.proceed()

    random.seed(_SEED)
    patching.replace(random, "seed", seed, aliases=False)
    patching.replace(random.Random, "__init__", functools.partial(_construct_random, fresh))
    with contextlib.suppress(ImportError):  # TensorFlow needs NumPy, and its own import will say so.
        importlib.import_module("numpy.random").seed(_SEED)
        # `default_rng()`, `RandomState()`, `seed()` and Gym's environments all get their entropy here.
        entropy = random.Random(_SEED)
        vars(importlib.import_module("numpy.random.bit_generator"))["randbits"] = entropy.getrandbits


def _construct_random(fresh: itertools.count[int], call: patching.Call) -> Any:
    if call["x"] is None and sites.here().direct:
        call["x"] = next(fresh)
    return call.proceed()


def seed_old_gym(seeding: Any) -> None:
    """Before 0.22, Gym read the system's entropy itself."""
    fresh = itertools.count(_SEED + 1)

    def np_random(call: patching.Call) -> Any:
        call["seed"] = next(fresh) if call["seed"] is None else call["seed"]
        return call.proceed()

    patching.replace(seeding, "np_random", np_random, aliases=False)


def seed_tensorflow(tf: Any) -> None:
    def seed_graph(call: patching.Call) -> patching.Watch:
        yield
        call.receiver.seed = _SEED

    def shuffle_alike(call: patching.Call) -> Any:
        # The order would otherwise depend on how many iterators Keras has made.
        call["seed"], call["reshuffle_each_iteration"] = _SEED + 1, False
        return call.proceed()

    def make_generator(call: patching.Call) -> Any:
        return tf.random.Generator.from_seed(_SEED)

    tf.random.set_seed(_SEED)
    patching.watch(tf.Graph, "__init__", seed_graph)
    patching.replace(tf.data.Dataset, "shuffle", shuffle_alike)
    tf.random.Generator.from_non_deterministic_state = patching.wrap(lambda alg=None: None, make_generator)
    draws = _Draws(tf)
    for name in _STATELESS:
        patching.replace(tf.random, name, functools.partial(draws.draw, name))
    patching.watch(tf.random, "set_seed", draws.restart)


def seed_keras(keras: Any) -> None:
    with events.watching():
        keras.utils.set_random_seed(_SEED)


class _Draws:
    """TensorFlow's random ops give other numbers in a graph than eagerly. Stateless ones on a shared counter do not."""

    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._counter: Any = None
        self._start = [0, _SEED]

    def restart(self, call: patching.Call) -> None:
        self._start = [0, hash(call["seed"]) % 2**31 if isinstance(call["seed"], int) else _SEED]
        if self._counter is not None and self._tf.executing_eagerly():
            self._counter.assign(self._start)

    def _applies(self, arguments: dict[str, Any]) -> bool:
        tf = self._tf
        if tf.distribute.has_strategy() or not (tf.executing_eagerly() or state.function_call):
            return False
        is_symbolic = any("KerasTensor" in type(each).__name__ for each in tf.nest.flatten(arguments))
        # Tracing makes a layer's weights before the step's own draws, and eager code makes them in between.
        return not is_symbolic and not private.is_in_initializer(sys._getframe())

    def draw(self, name: str, call: patching.Call) -> Any:
        tf = self._tf
        with clock.pause:
            arguments = {key: call[key] for key in _STATELESS[name] if call[key] is not None}
            seed = None
            if self._applies(arguments):
                if self._counter is None:
                    with tf.init_scope():
                        self._counter = tf.Variable(self._start, dtype=tf.int64, trainable=False)
                seed = tf.convert_to_tensor(self._counter.assign_add([1, 0]))
        return call.proceed() if seed is None else getattr(tf.random, f"stateless_{name}")(seed=seed, **arguments)
