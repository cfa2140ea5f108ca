"""Follows `fit`, `evaluate` and `predict` through their callback lists, without adding a callback."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

from .. import patching, private
from ..watch import keras_loops as observed
from . import keras_routine
from .calls import Calls
from .keras_call import Running
from .ledger import Loop
from .recorder import TimedSite, never_fails

_BATCH_BEGINNINGS = ("on_train_batch_begin", "on_test_batch_begin", "on_predict_batch_begin")
_BATCH_ENDS = ("on_train_batch_end", "on_test_batch_end", "on_predict_batch_end")
_BATCH_HOOKS = (*_BATCH_BEGINNINGS, *_BATCH_ENDS)
_OTHER_HOOKS = [f"on_{what}_{edge}" for what in ("train", "test", "predict", "epoch") for edge in ("begin", "end")]


class KerasLoops:
    def __init__(self, calls: Calls) -> None:
        self.recorder = calls.recorder
        self.running: list[Running] = []
        self.after_iteration: Callable[[Running, Loop], None] = lambda running, loop: None
        self.after_cut: Callable[[Any, Loop], None] = lambda history, epochs: None
        self._calls = calls

    def install(self, keras: Any) -> None:
        classes = [keras.Model]
        with contextlib.suppress(ImportError):
            classes.append(private.graph_mode_model(keras))
        for model in classes:
            for api in ("fit", "evaluate", "predict"):
                patching.replace(model, api, functools.partial(self._loop, api))
            for api in ("train_on_batch", "test_on_batch", "predict_on_batch"):
                self._calls.hook(model, api, functools.partial(self._one_batch, api))
        patching.override(keras.Model, "__call__")
        self._calls.hook(keras.Model, "__call__", self._forward, always=False)
        others = (getattr(keras.optimizers, name, None) for name in ("legacy", "experimental"))
        for optimizers in (keras.optimizers, *([] if hasattr(keras, "ops") else filter(None, others))):
            for name in ("apply_gradients", "apply", "minimize"):
                if hasattr(optimizers.Optimizer, name):
                    self._calls.hook(optimizers.Optimizer, name, functools.partial(self._calls.training, "update"))
        callback_list = keras.callbacks.CallbackList
        for name in (*_BATCH_HOOKS, *_OTHER_HOOKS):
            patching.decorate(callback_list, name, functools.partial(self._hooked, name))
        if not hasattr(keras, "ops"):
            patching.replace(callback_list, private.GRAPH_MODE_BATCH_HOOK, self._graph_mode_hook)
            patching.replace(private.data_handler(keras), "steps", self._steps)

    def _steps(self, call: patching.Call) -> Any:
        """Keras 2 has no `stop_evaluating`."""
        running = self._innermost()
        steps = call.proceed()
        return steps if running is None else itertools.takewhile(lambda _: not running.stops_after_batch, steps)

    def _forward(self, call: patching.Call) -> Any:
        site = self.recorder.busy
        if site is None:
            return self._calls.timed("layer", "", functools.partial(self._note_and_run, call), eager=True)
        return call.proceed() if site.visits else self._note_and_run(call)

    def _note_and_run(self, call: patching.Call) -> Any:
        if self.recorder.busy is not None and not self.recorder.busy.visits:
            self._calls.note_layers(call.receiver)
        return call.proceed()

    def _one_batch(self, api: str, call: patching.Call) -> Any:
        eager, run = self._is_eager(call.receiver), functools.partial(self._note_and_run, call)
        return self._calls.timed(api, "", run, eager=eager, trains=api == "train_on_batch")

    def _is_eager(self, model: Any) -> bool:
        with contextlib.suppress(Exception):  # Keras will say what is wrong with the model.
            return bool(model.run_eagerly or self._calls.tf.config.functions_run_eagerly())
        return False

    def _loop(self, api: str, call: patching.Call) -> Any:
        running = self._begin(api, call)
        if running is None:
            return call.proceed()
        result = None
        try:
            with observed.recorded.during(running.model), self._calls.without_graph_timers():
                result = call.proceed()
        except BaseException:
            running.cut = True
            raise
        finally:
            self._end(running, result)
        return result

    def _innermost(self) -> Running | None:
        """The Keras call that this thread is in, unless it is in one of that call's callbacks or batches."""
        if not self.running or threading.get_ident() != self.recorder.thread or self.running[-1].in_hook:
            return None
        return self.running[-1]

    @never_fails
    def _begin(self, api: str, call: patching.Call) -> Running | None:
        recorder, outer = self.recorder, self._innermost()
        if outer is not None and outer.site.api == "fit" and api == "evaluate" and call.receiver is outer.model:
            site = recorder.site("validation", "", outer.site.stack)
            recorder.close(warming=outer.warming)
            self._end_batches(outer)
        elif recorder.is_free() and (site := recorder.site(api, "")):
            recorder.enter(site, is_new=not site.starts)
        else:
            return None
        if site is None:
            return None
        if not site.starts:
            self._calls.note_layers(call.receiver)
            self._note_feed(site, call["x"])
        site.starts += 1
        site.trains, site.eager = api == "fit", self._is_eager(call.receiver)
        running = Running(site, call.receiver, first_epoch=call["initial_epoch"] or 0)
        self.running.append(running)
        recorder.busy = site
        recorder.switch(site, "setup", warming=running.warming)
        return running

    def _note_feed(self, site: TimedSite, data: Any) -> None:
        if isinstance(data, self._calls.tf.data.Dataset):
            site.feed, site.pipeline = "dataset", self._calls.note_pipeline(data)
        else:
            site.feed = "arrays" if isinstance(data, (list, tuple, dict)) or hasattr(data, "shape") else "python"

    @never_fails
    def _end(self, running: Running, result: Any) -> None:
        recorder, site = self.recorder, running.site
        running.has_ended = True
        recorder.close(warming=running.warming)
        self._end_batches(running)
        self._book_epochs(running)
        if running.epochs is not None:
            recorder.end_loop(running.epochs, cut=running.cut and running.epochs.iterations != running.epochs.planned)
            if running.cut:
                self.after_cut(result, running.epochs)
        self.running.pop()
        if self.running:
            recorder.busy = self.running[-1].site
            recorder.switch(recorder.busy, "epoch")
        else:
            recorder.leave(site)
            recorder.after_call(site)

    def _begin_batches(self, running: Running, callbacks: Any) -> None:
        """After some of them have passed in routine, perhaps, whose time then counts towards the epochs before."""
        self.recorder.book_routine_calls()
        self._book_epochs(running)
        params = getattr(callbacks, "params", None) or {}
        steps = params.get("steps") or (params.get("samples") and -(-params["samples"] // params["batch_size"]))
        running.batches = self._begin_loop(running.site, "batch", steps)
        self._book_batches(running)

    def _begin_loop(self, site: TimedSite, unit: str, length: object) -> Loop:
        planned = int(length) if isinstance(length, (int, float)) and 0 < length < float("inf") else None
        return self.recorder.begin_loop((site.index, unit), next(iter(site.stack), None), unit, planned)

    def _end_batches(self, running: Running) -> None:
        self._book_batches(running)
        loop, running.batches = running.batches, None
        if loop is not None:
            cut = running.cut and loop.iterations != loop.planned
            self.recorder.read_to_the_end |= running.site.api == "fit" and not cut
            self.recorder.end_loop(loop, cut=cut)

    def _book_batches(self, running: Running) -> None:
        steps, running.batch = running.batch, 0
        if steps and running.batches is not None:
            self.recorder.end_iteration(running.batches, steps)
        if steps and running.site.api == "fit":
            observed.count_recorded_steps(steps)

    def _book_epochs(self, running: Running) -> None:
        if running.epochs is not None and running.epochs_done > running.epochs.iterations:
            self.recorder.end_iteration(running.epochs, running.epochs_done - running.epochs.iterations)

    def _hooked(self, name: str, plain: patching.Function) -> patching.Function:
        hooked = patching.wrap(plain, functools.partial(self._hook, name))
        if name not in _BATCH_HOOKS or not self.recorder.allows_routine:
            return hooked
        shortcut = keras_routine.end_batch if name in _BATCH_ENDS else keras_routine.begin_batch
        return patching.disguise(shortcut(self.recorder, self.running, plain, hooked), plain)

    def _graph_mode_hook(self, call: patching.Call) -> Any:
        return self._hook(f"on_{call['mode']}_batch_{call['hook']}", call)

    def _hook(self, name: str, call: patching.Call) -> Any:
        running = self._innermost()
        if running is None:
            return call.proceed()
        ends_batch, begins_batch = name in _BATCH_ENDS, name in _BATCH_BEGINNINGS
        if running.batches is None:
            if ends_batch and not running.epochs_done:
                return call.proceed()
            if "epoch" in name and running.epochs_done and time.perf_counter() < running.site.routine_until:
                return self._routine_epoch_hook(running, name, call)
        if ends_batch:
            self._end_batch(running, call)
        elif not begins_batch or running.batches is None:
            self._before_hook(running, name, call.receiver)
        running.in_hook = True
        try:
            return call.proceed()
        finally:
            running.in_hook = False
            if begins_batch:
                self._begin_batch(running)
            elif ends_batch:
                self._after_batch(running)
            else:
                self._after_hook(running, name)

    def _routine_epoch_hook(self, running: Running, name: str, call: patching.Call) -> Any:
        """Booking an epoch in full takes most of a millisecond, which a small data set would feel."""
        recorder = self.recorder
        recorder.late.append((time.perf_counter(), (running.site, "callbacks"), 0))
        recorder.in_routine, running.in_hook = False, True
        try:
            return call.proceed()
        finally:
            running.in_hook = False
            running.epochs_done += name == "on_epoch_end"
            self._after_routine_epoch_hook(running)

    @never_fails
    def _after_routine_epoch_hook(self, running: Running) -> None:
        self._book_batches(running)
        self.recorder.on_familiar(True)
        self.recorder.late.append((time.perf_counter(), (running.site, "epoch"), 0))

    @never_fails
    def _begin_batch(self, running: Running) -> None:
        self.recorder.close(warming=running.warming)
        self.recorder.begin_call(running.site)

    @never_fails
    def _end_batch(self, running: Running, call: patching.Call) -> None:
        if running.batches is None:  # It began in routine, and then traced.
            self._begin_batches(running, call.receiver)
        self.recorder.end_call(running.site, running.count_to(call["batch"]), then="callbacks")

    @never_fails
    def _after_batch(self, running: Running) -> None:
        assert running.batches is not None
        self.recorder.switch(running.site, "loop", warming=running.site.visits == 1)
        self._book_batches(running)
        self.after_iteration(running, running.batches)

    @never_fails
    def _before_hook(self, running: Running, name: str, callbacks: Any) -> None:
        """For all but the hooks that come with every batch, which have quicker paths."""
        site = running.site
        if running.callbacks is None:
            running.callbacks = callbacks
            self._name_hooks(callbacks)
        self.recorder.switch(site, "callbacks", warming=running.warming)
        if name in _BATCH_BEGINNINGS:
            self._begin_batches(running, callbacks)
        else:
            self._end_batches(running)
        if name == "on_epoch_begin" and running.epochs is None and site.api == "fit":
            epochs = (getattr(callbacks, "params", None) or {}).get("epochs") or 0
            running.epochs = self._begin_loop(site, "epoch", epochs - running.first_epoch)
        running.has_ended = name in ("on_train_end", "on_predict_end") or (name == "on_test_end" and site.api != "fit")

    @never_fails
    def _after_hook(self, running: Running, name: str) -> None:
        self.recorder.switch(running.site, "epoch" if "epoch" in name else "setup", warming=running.warming)
        if name == "on_epoch_end" and running.epochs is not None:
            running.epochs_done += 1
            self._book_epochs(running)
            self.after_iteration(running, running.epochs)

    def _name_hooks(self, callback_list: Any) -> None:
        hooks = self.recorder.sampler.callback_hooks
        for callback in callback_list.callbacks:
            for name in (*_BATCH_HOOKS, *_OTHER_HOOKS, "on_batch_begin", "on_batch_end"):
                method = getattr(callback, name, None)
                if hasattr(method, "__code__") and not method.__qualname__.startswith("Callback."):  # type: ignore[union-attr]
                    hooks[id(method.__code__)] = f"{type(callback).__name__}.{name}"  # type: ignore[union-attr]
