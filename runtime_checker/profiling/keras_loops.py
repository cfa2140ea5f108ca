"""Follows `fit`, `evaluate` and `predict` through their callback lists, without adding a callback."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import patching, private
from .calls import Calls
from .ledger import Loop
from .recorder import TimedSite, never_fails

_BATCH_BEGINNINGS = ("on_train_batch_begin", "on_test_batch_begin", "on_predict_batch_begin")
_BATCH_ENDS = ("on_train_batch_end", "on_test_batch_end", "on_predict_batch_end")
_BATCH_HOOKS = (*_BATCH_BEGINNINGS, *_BATCH_ENDS)
_OTHER_HOOKS = [f"on_{what}_{edge}" for what in ("train", "test", "predict", "epoch") for edge in ("begin", "end")]


@dataclass
class Running:
    """A call of `fit`, `evaluate` or `predict`."""

    site: TimedSite
    model: Any
    callbacks: Any = None
    epochs: Loop | None = None
    batches: Loop | None = None
    first_epoch: int = 0
    batch: int = 0
    """The steps of the batches that the ledger has yet to hear of."""
    in_hook: bool = False
    has_ended: bool = False
    cut: bool = False
    stops_after_batch: bool = False

    @property
    def warming(self) -> bool:
        """Only the batches and epochs of a site's first call repeat, and not the first of those."""
        return not self.site.visits or (self.has_ended and self.site.starts == 1)

    def count_to(self, batch: int) -> int:
        """Notes that a call has ended with this batch, and returns its steps: several, with `steps_per_execution`."""
        steps = max(int(batch) + 1 - (self.batches.iterations if self.batches else 0) - self.batch, 1)
        self.batch += steps
        return steps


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

    def _end_batches(self, running: Running) -> None:
        loop, running.batches = running.batches, None
        if loop is not None:
            if running.batch:
                self._end_iteration(running, loop)
            cut = running.cut and loop.iterations != loop.planned
            self.recorder.read_to_the_end |= running.site.api == "fit" and not cut
            self.recorder.end_loop(loop, cut=cut)

    def _hooked(self, name: str, plain: patching.Function) -> patching.Function:
        """The hooks that come with every batch get a shortcut, for the reason that `routine` gives."""
        hooked = patching.wrap(plain, functools.partial(self._hook, name))
        recorder, calls, ends_batch = self.recorder, self.running, name in _BATCH_ENDS
        clock, get_thread, switch = time.perf_counter, threading.get_ident, recorder.late.append
        if name not in _BATCH_HOOKS or not recorder.allows_routine:
            return hooked

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            running, now = calls[-1] if calls and get_thread() == recorder.thread else None, clock()
            if running is None or running.in_hook or running.batches is None or len(args) < 2:
                return hooked(*args, **kwargs)
            if not (recorder.in_routine if ends_batch else now < running.site.routine_until):
                return hooked(*args, **kwargs)
            if ends_batch:
                switch((now, running.site, "callbacks", running.count_to(args[1])))
            recorder.in_routine, running.in_hook = False, True
            try:
                return plain(*args, **kwargs)
            finally:
                switch((clock(), running.site, "loop" if ends_batch else "call", 0))
                recorder.in_routine, running.in_hook = not ends_batch, False

        return patching.disguise(wrapper, plain)

    def _graph_mode_hook(self, call: patching.Call) -> Any:
        return self._hook(f"on_{call['mode']}_batch_{call['hook']}", call)

    def _hook(self, name: str, call: patching.Call) -> Any:
        running = self._innermost()
        if running is None:
            return call.proceed()
        ends_batch, begins_batch = name in _BATCH_ENDS, name in _BATCH_BEGINNINGS
        if ends_batch and running.batches is None:
            return call.proceed()
        if ends_batch:
            self._end_batch(running, call)
        elif not begins_batch or running.batches is None:
            self._before_hook(running, name, call)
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

    @never_fails
    def _begin_batch(self, running: Running) -> None:
        self.recorder.close(warming=running.warming)
        self.recorder.begin_call(running.site)

    @never_fails
    def _end_batch(self, running: Running, call: patching.Call) -> None:
        self.recorder.end_call(running.site, running.count_to(call["batch"]), then="callbacks")

    @never_fails
    def _after_batch(self, running: Running) -> None:
        assert running.batches is not None
        self.recorder.switch(running.site, "loop", warming=running.site.visits == 1)
        self._end_iteration(running, running.batches)
        self.after_iteration(running, running.batches)

    def _end_iteration(self, running: Running, batches: Loop) -> None:
        self.recorder.end_iteration(batches, running.batch)
        running.batch = 0

    @never_fails
    def _before_hook(self, running: Running, name: str, call: patching.Call) -> None:
        """For all but the hooks that come with every batch, which have quicker paths."""
        recorder, site = self.recorder, running.site
        if running.callbacks is None:
            running.callbacks = call.receiver
            self._name_hooks(call.receiver)
        recorder.switch(site, "callbacks", warming=running.warming)
        place = site.stack[0] if site.stack else None
        params = getattr(call.receiver, "params", None) or {}
        if name not in _BATCH_BEGINNINGS:
            self._end_batches(running)
        else:
            steps = params.get("steps") or (params.get("samples") and -(-params["samples"] // params["batch_size"]))
            running.batches = recorder.begin_loop((site.index, "batch"), place, "batch", _known(steps))
        if name == "on_epoch_begin" and running.epochs is None and site.api == "fit":
            epochs = _known((params.get("epochs") or 0) - running.first_epoch)
            running.epochs = recorder.begin_loop((site.index, "epoch"), place, "epoch", epochs)
        running.has_ended = name in ("on_train_end", "on_predict_end") or (name == "on_test_end" and site.api != "fit")

    @never_fails
    def _after_hook(self, running: Running, name: str) -> None:
        self.recorder.switch(running.site, "epoch" if "epoch" in name else "setup", warming=running.warming)
        if name == "on_epoch_end" and running.epochs is not None:
            self.recorder.end_iteration(running.epochs)
            self.after_iteration(running, running.epochs)

    def _name_hooks(self, callback_list: Any) -> None:
        hooks = self.recorder.sampler.callback_hooks
        for callback in callback_list.callbacks:
            for name in (*_BATCH_HOOKS, *_OTHER_HOOKS, "on_batch_begin", "on_batch_end"):
                method = getattr(callback, name, None)
                if hasattr(method, "__code__") and not method.__qualname__.startswith("Callback."):  # type: ignore[union-attr]
                    hooks[id(method.__code__)] = f"{type(callback).__name__}.{name}"  # type: ignore[union-attr]


def _known(length: object) -> int | None:
    return int(length) if isinstance(length, (int, float)) and 0 < length < float("inf") else None
