"""Keras models: `compile`, `fit`, `evaluate`, `predict` and their one-batch forms."""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import Iterator
from typing import Any

from .. import channel, comparing, events, loops, patching, private, sites, state
from ..protocol.messages import Stage
from ..protocol.observations import Compile, Fit, OptimizerUsed, Predict, TrainOnBatch, WeightsUsed
from . import origins

KINDS = (Compile, Fit, TrainOnBatch, Predict, WeightsUsed, OptimizerUsed)
_DEFAULT_BATCH = 32


def install_keras(tf: Any, keras: Any) -> None:
    hooks = _Hooks(tf, keras)
    patching.watch(keras.Model, "__init__", hooks.construct, WeightsUsed)
    patching.watch(keras.Model, "set_weights", hooks.load)
    patching.watch(keras.Model, "load_weights", hooks.load)
    classes = [keras.Model]
    with contextlib.suppress(ImportError):
        classes.append(private.graph_mode_model(keras))
    for model in classes:
        patching.watch(model, "compile", hooks.compile, Compile)
        patching.watch(model, "fit", hooks.fit, Fit)
        patching.watch(model, "evaluate", hooks.evaluate)
        patching.watch(model, "predict", hooks.predict, Predict)
        patching.watch(model, "train_on_batch", hooks.train_on_batch, TrainOnBatch)
        for name in ("test_on_batch", "predict_on_batch"):
            patching.watch(model, name, hooks.infer_on_batch)


def _describe_setting(value: Any) -> object:
    """Equal for two optimizers or losses that were made the same way."""
    if hasattr(value, "get_config"):
        return type(value).__name__, sorted((key, repr(v)) for key, v in value.get_config().items() if key != "name")
    return getattr(value, "__qualname__", None) or repr(value)


class _Hooks:
    def __init__(self, tf: Any, keras: Any) -> None:
        self._tf = tf
        self._keras = keras
        self._keras_3 = hasattr(keras, "ops")
        self._loads: collections.Counter[int] = collections.Counter()
        self._compiled_under: dict[int, Any] = {}

    def construct(self, call: patching.Call) -> None:
        origins.models.keep(call.receiver, origins.origin_here(self._tf))

    def load(self, call: patching.Call) -> None:
        if not state.library_call:
            self._loads[events.serial(call.receiver)] += 1

    def _identify(self, model: Any) -> tuple[int, int]:
        serial = events.serial(model)
        return serial, self._loads[serial]

    def _strategy(self, model: Any) -> Any:
        distribute = self._tf.distribute
        return distribute.get_strategy() if distribute.has_strategy() else model.distribute_strategy

    def _note_weights(self, model: Any, strategy: Any, action: str) -> list[Any]:
        weights = list(model.trainable_weights) if model.built else []
        # The outer model may be made in the scope around one that was not.
        for part, origin in origins.models.items():
            if part is model or (part.built and any(part is layer for layer in model.layers)):
                own = weights if part is model else list(part.trainable_weights)
                origins.used_weights(self._tf, origin, own, strategy, action)
        return weights

    def _note_training(self, model: Any, action: str) -> None:
        with events.watching(WeightsUsed, OptimizerUsed):
            strategy = self._strategy(model)
            plain = origins.count_plain(self._tf, self._note_weights(model, strategy, action), strategy)
            origins.used_optimizer(getattr(model, "optimizer", None), strategy, action, owns_weights=not plain)

    @contextlib.contextmanager
    def _training(self, call: patching.Call, action: str) -> Iterator[None]:
        model = call.receiver
        self._note_training(model, action)
        was_built = model.built
        try:
            with state.library_call.during(call):
                yield
        finally:
            # A model that only `compile` tied to a strategy builds its weights outside the scope, and then crashes.
            with events.watching(WeightsUsed):
                strategy = self._compiled_under.get(events.serial(model))
                if not was_built and strategy is not None and not origins.describe(self._strategy(model)).name:
                    self._note_weights(model, strategy, action)

    def compile(self, call: patching.Call) -> patching.Watch:
        model = call.receiver
        strategy = self._strategy(model) if self._tf.distribute.has_strategy() else None
        self._compiled_under[events.serial(model)] = strategy
        if strategy is not None:
            self._note_weights(model, strategy, "compiled")
        yield
        trainable = [layer.trainable for layer in model.layers]
        events.observe(
            Compile(
                *self._identify(model),
                eager=bool(call["run_eagerly"]),
                settings=hash(repr([_describe_setting(model.optimizer), _describe_setting(call["loss"]), trainable])),
            )
        )

    def _add_callback(self, call: patching.Call, callback: Any) -> None:
        private.accept_tensor_logs(callback)
        given = call["callbacks"]
        if isinstance(given, self._keras.callbacks.CallbackList):
            callback.set_model(call.receiver)
            given.callbacks[:] = [*(old for old in given.callbacks if type(old).__name__ != "Cap"), callback]
        else:
            call["callbacks"] = [*self._tf.nest.flatten(given or []), callback]

    def fit(self, call: patching.Call) -> patching.Watch:
        model, place = call.receiver, sites.here()
        channel.send(Stage("fitting", place.stack))
        cap = self._cap(model)
        self._add_callback(call, cap)
        if call["validation_data"] is not None:
            batch_size = call["validation_batch_size"] or call["batch_size"]
            self._limit_steps(call, "validation_steps", call["validation_data"], batch_size)
        with self._training(call, "fit"):
            yield
        epochs = call["epochs"] - call["initial_epoch"]
        arrays = [part for part in self._tf.nest.flatten([call["x"], call["y"]]) if hasattr(part, "nbytes")]
        per_epoch = (getattr(cap, "params", None) or {}).get("steps")
        events.observe(
            Fit(
                *self._identify(model),
                steps=cap.steps,
                planned=(per_epoch * epochs if per_epoch and per_epoch > 0 else None) if cap.capped else cap.steps,
                epochs=epochs,
                eager=bool(model.run_eagerly),
                array_bytes=sum(array.nbytes for array in arrays),
                data=type(call["x"]).__name__.lstrip("_"),
                strategy=origins.describe(self._strategy(model)),
            ),
            place,
        )
        if cap.capped and (not per_epoch or per_epoch * epochs != cap.steps):
            loops.note_cut(place.stack[:1], None, cap.steps)
        comparing.keep(model.trainable_weights)
        loops.end_phase()
        loops.ran_model(training=True)

    def _cap(self, model: Any) -> Any:
        """A callback that counts training steps, and ends training and (on Keras 3) evaluation after a few."""

        class Cap(self._keras.callbacks.Callback):  # type: ignore[name-defined,misc]
            steps = 0
            capped = False

            def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
                self.steps += 1
                loops.trained = True
                loops.count_step()
                if loops.is_spent(self.steps):
                    self.capped = model.stop_training = True

            def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
                if state.request.shorten and batch + 1 >= state.request.steps and hasattr(model, "stop_evaluating"):
                    model.stop_evaluating = True

        return Cap()

    def _limit_steps(self, call: patching.Call, parameter: str, data: Any, batch_size: int | None) -> None:
        """Keras 2 has no way to stop an evaluation once it has begun."""
        if (
            state.request.shorten
            and not self._keras_3
            and (call[parameter] or self._batches(data, batch_size)) > state.request.steps
        ):
            call[parameter] = state.request.steps

    def evaluate(self, call: patching.Call) -> patching.Watch:
        if not state.library_call:
            self._add_callback(call, self._cap(call.receiver))
            self._limit_steps(call, "steps", call["x"], call["batch_size"])
        with state.library_call.during(call):
            yield
        loops.ran_model(training=False)

    def _rows(self, data: Any) -> int | None:
        if isinstance(data, self._tf.data.Dataset):
            return None
        if isinstance(data, list) and data and not hasattr(data[0], "shape"):
            return len(data)
        shape = getattr(next(iter(self._tf.nest.flatten(data)), None), "shape", None)
        return int(shape[0]) if shape is not None and len(shape) and shape[0] is not None else None

    def _batches(self, data: Any, batch_size: int | None) -> float:
        """Infinite where it is unknown."""
        rows = self._rows(data)
        if rows is not None:
            return math.ceil(rows / (batch_size or _DEFAULT_BATCH))
        try:
            return len(data)
        except TypeError:
            return math.inf

    def predict(self, call: patching.Call) -> patching.Watch:
        batches = call["steps"] or self._batches(call["x"], call["batch_size"])
        with state.library_call.during(call):
            yield
        events.observe(
            Predict(
                *self._identify(call.receiver),
                rows=self._rows(call["x"]),
                batches=None if batches == math.inf else int(batches),
            )
        )
        loops.ran_model(training=False)

    def train_on_batch(self, call: patching.Call) -> patching.Watch:
        model = call.receiver
        with self._training(call, "train_on_batch"):
            yield
        events.observe(TrainOnBatch(*self._identify(model), eager=bool(model.run_eagerly)))
        comparing.keep(model.trainable_weights)
        loops.trained = True
        loops.count_step()
        loops.ran_model(training=True)

    def infer_on_batch(self, call: patching.Call) -> patching.Watch:
        with state.library_call.during(call):
            yield
        loops.ran_model(training=False)
