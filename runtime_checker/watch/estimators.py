"""Estimators: caps their steps, and counts how often a TPUEstimatorSpec's host call runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import channel, events, loops, patching, private, sites, state
from ..protocol.messages import Stage
from ..protocol.observations import EstimatorTrained, HostCall, SpecMade

KINDS = (EstimatorTrained, SpecMade, HostCall)


@dataclass
class _HostCall:
    place: sites.Place
    runs: int = 0

    def count(self) -> None:
        self.runs += 1


@dataclass
class _Training:
    every: int
    host_calls: list[_HostCall] = field(default_factory=list)


def install(tf: Any) -> None:
    api = private.estimator_api()
    trainings = state.Activity()

    class Cap(tf.compat.v1.train.SessionRunHook):  # type: ignore[misc]
        def __init__(self, training: _Training | None) -> None:
            self.steps = 0
            self.capped = False
            self._training = training

        def after_run(self, context: Any, values: Any) -> None:
            self.steps += 1
            if self._training is not None:
                loops.trained = True
                loops.count_step()
            if (
                loops.is_spent(self.steps)
                if self._training
                else state.request.shorten and self.steps >= state.request.steps
            ):
                self.capped = True
                context.request_stop()

    def train(call: patching.Call) -> patching.Watch:
        place = sites.here()
        channel.send(Stage("training an Estimator", place.stack))
        tpu_config = getattr(call.receiver.config, "tpu_config", None)
        training = _Training(getattr(tpu_config, "experimental_host_call_every_n_steps", 1))
        cap = Cap(training)
        call["hooks"] = [*(call["hooks"] or ()), cap]
        with state.library_call.during(call), trainings.during(training):
            yield
        events.observe(EstimatorTrained(steps=cap.steps), place)
        for host_call in training.host_calls:
            events.observe(HostCall(runs=host_call.runs, steps=cap.steps, every=training.every), host_call.place)
        if cap.capped:
            loops.note_cut(place.stack[:1], None, cap.steps)
        loops.end_phase()
        loops.ran_model(training=True)

    def evaluate(call: patching.Call) -> patching.Watch:
        call["hooks"] = [*(call["hooks"] or ()), Cap(None)]
        with state.library_call.during(call):
            yield
        loops.ran_model(training=False)

    def make_spec(call: patching.Call) -> None:
        place = sites.here()
        events.observe(SpecMade(mode=call["mode"], host_call=call["host_call"] is not None), place)
        if trainings and call["host_call"] is not None:
            function, tensors = call["host_call"]
            counter = _HostCall(place)
            trainings.outermost.host_calls.append(counter)

            def counted(*args: Any, **kwargs: Any) -> Any:
                ops = function(*args, **kwargs)
                return None if ops is None else [ops, tf.numpy_function(counter.count, [], [])]

            call["host_call"] = (counted, tensors)

    patching.watch(api.Estimator, "train", train, *KINDS)
    patching.watch(api.Estimator, "evaluate", evaluate)
    patching.watch(api.tpu.TPUEstimatorSpec, "__new__", make_spec, *KINDS)
