"""Keras models: `compile`, `fit`, `evaluate`, `predict` and their one-batch forms."""

from __future__ import annotations

import collections
import contextlib
import inspect
import math
import numbers
from collections.abc import Iterator
from typing import Any

from .. import channel, events, loops, patching, private, sites, state
from ..comparing import results
from ..protocol.messages import Stage
from ..protocol.observations import Compile, Fit, OptimizerUsed, Predict, TrainOnBatch, WeightsUsed
from . import keras_loops, origins
from .keras_loops import KerasCall

KINDS = (Compile, Fit, TrainOnBatch, Predict, WeightsUsed, OptimizerUsed)
_DEFAULT_BATCH = 32


def install_keras(tf: Any, keras: Any) -> None:
    hooks = _Hooks(tf, keras)
    keras_loops.install(keras)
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
    """Equal for two optimizers, losses or metrics that were made the same way and read the same numbers."""
    if isinstance(value, (list, tuple, dict)):
        return [_describe_setting(each) for each in (value.items() if isinstance(value, dict) else value)]
    if hasattr(value, "get_config") and not isinstance(value, type):
        return type(value).__name__, sorted((key, repr(v)) for key, v in value.get_config().items() if key != "name")
    if inspect.isfunction(value):
        read = inspect.getclosurevars(value)
        seen = {**read.globals, **read.nonlocals, "defaults": value.__defaults__}
        return value.__qualname__, [repr(each) for each in seen.values() if isinstance(each, (numbers.Number, tuple))]
    return repr(value)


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
        results.keep_optimizer(self._tf, getattr(model, "optimizer", None))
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
        results.keep_optimizer(self._tf, call["optimizer"])
        yield
        settings = [model.optimizer, *(call[name] for name in ("loss", "loss_weights", "metrics", "weighted_metrics"))]
        trainable = [layer.trainable for layer in private.layers_within(model)]
        events.observe(
            Compile(
                *self._identify(model),
                eager=bool(call["run_eagerly"]),
                settings=hash(repr([_describe_setting(settings), trainable])),
            )
        )

    @contextlib.contextmanager
    def _followed(self, call: patching.Call, inner: KerasCall) -> Iterator[None]:
        if keras_loops.recorded.outermost is call.receiver and not state.library_call:
            with keras_loops.running.during(inner):
                yield
            return
        first, last = inner.callbacks(self._keras)
        given = call["callbacks"]
        is_list = isinstance(given, self._keras.callbacks.CallbackList)
        if is_list:
            for callback in (first, last):
                callback.set_model(call.receiver)
            given.callbacks[:] = [first, *given.callbacks, last]
        else:
            call["callbacks"] = [first, *self._tf.nest.flatten(given or []), last]
        try:
            with keras_loops.running.during(inner):
                yield
        finally:
            inner.close()
            if is_list:
                given.callbacks[:] = [each for each in given.callbacks if each is not first and each is not last]

    def fit(self, call: patching.Call) -> patching.Watch:
        model, place = call.receiver, sites.here()
        channel.send(Stage("fitting", place.stack))
        epochs = call["epochs"] - call["initial_epoch"]
        inner = KerasCall(model, place.stack, epochs)
        if call["validation_data"] is not None:
            batch_size = call["validation_batch_size"] or call["batch_size"]
            self._limit_steps(call, inner, "validation_steps", call["validation_data"], batch_size)
        elif call["validation_split"] and (rows := self._rows(call["x"])):
            held_out = math.ceil(rows * call["validation_split"] / (call["batch_size"] or _DEFAULT_BATCH))
            inner.evaluation_batches = held_out if self._keras_3 else None
        if state.request.comparable and self._rows(call["x"]) is not None:
            call["shuffle"] = False  # One call and a loop of calls would draw different orders.
        with self._followed(call, inner), self._training(call, "fit"):
            history = yield
        inner.complete(history)
        arrays = [part for part in self._tf.nest.flatten([call["x"], call["y"]]) if hasattr(part, "nbytes")]
        was_cut = inner.epochs.was_cut or inner.epochs.holds_a_cut
        events.observe(
            Fit(
                *self._identify(model),
                steps=inner.steps,
                planned=(inner.steps_per_epoch and inner.steps_per_epoch * epochs) if was_cut else inner.steps,
                epochs=epochs,
                eager=bool(model.run_eagerly),
                array_bytes=sum(array.nbytes for array in arrays),
                data=type(call["x"]).__name__.lstrip("_"),
                strategy=origins.describe(self._strategy(model)),
            ),
            place,
        )
        loops.ran_model(training=True, by_keras=True)

    def _limit_steps(self, call: patching.Call, inner: KerasCall, name: str, data: Any, size: int | None) -> None:
        """Keras 2 has no way to stop an evaluation once it has begun."""
        if state.request.shorten:
            batches = call[name] or self._batches(data, size)
            inner.evaluation_batches = None if batches == math.inf else int(batches)
            if not self._keras_3 and batches > state.request.steps and not state.request.patience:
                call[name] = state.request.steps

    def evaluate(self, call: patching.Call) -> patching.Watch:
        is_validation = state.library_call and isinstance(call["callbacks"], self._keras.callbacks.CallbackList)
        with contextlib.ExitStack() as during:
            if not is_validation:
                inner = KerasCall(call.receiver, sites.here().stack)
                self._limit_steps(call, inner, "steps", call["x"], call["batch_size"])
                during.enter_context(self._followed(call, inner))
            during.enter_context(state.library_call.during(call))
            yield
        loops.ran_model(training=False, by_keras=True)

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
            outputs = yield
        results.note_prediction(loops.training_steps, self._tf.nest.flatten(outputs))
        events.observe(
            Predict(
                *self._identify(call.receiver),
                rows=self._rows(call["x"]),
                batches=None if batches == math.inf else int(batches),
            )
        )
        loops.ran_model(training=False, by_keras=True)

    def train_on_batch(self, call: patching.Call) -> patching.Watch:
        model = call.receiver
        with self._training(call, "train_on_batch"):
            loss = yield
        events.observe(TrainOnBatch(*self._identify(model), eager=bool(model.run_eagerly)))
        results.keep(model.trainable_weights)
        loops.count_step(training=True)
        results.note_loss("batch loss", loops.training_steps, loss)
        loops.ran_model(training=True, by_keras=True)

    def infer_on_batch(self, call: patching.Call) -> patching.Watch:
        with state.library_call.during(call):
            outputs = yield
        if call.original.__name__ == "predict_on_batch":
            results.note_prediction(loops.training_steps, self._tf.nest.flatten(outputs))
        loops.ran_model(training=False, by_keras=True)
