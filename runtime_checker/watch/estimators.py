"""Estimators: caps their steps, and counts how often a TPUEstimatorSpec's host call runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import channel, events, loops, patching, private, sites, state
from ..cutting.policy import BATCHES, EVALUATION, NOWHERE, Repetition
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
        def __init__(self, name: str, place: sites.Place) -> None:
            self.steps = Repetition(name, place.stack[0] if place.stack else NOWHERE)

        def after_create_session(self, session: Any, coordinator: Any) -> None:
            if not self.steps.iterations:
                loops.begin(self.steps)

        def after_run(self, context: Any, values: Any) -> None:
            self.steps.iterations += 1
            if self.steps.name == BATCHES:
                loops.count_step(training=True)
            loops.lap(self.steps)
            if loops.is_spent(self.steps):
                loops.cut(self.steps)
                context.request_stop()

    def train(call: patching.Call) -> patching.Watch:
        place = sites.here()
        channel.send(Stage("training an Estimator", place.stack))
        tpu_config = getattr(call.receiver.config, "tpu_config", None)
        training = _Training(getattr(tpu_config, "experimental_host_call_every_n_steps", 1))
        cap = Cap(BATCHES, place)
        call["hooks"] = [*(call["hooks"] or ()), cap]
        with state.library_call.during(call), trainings.during(training):
            yield
        events.observe(EstimatorTrained(), place)
        for host_call in training.host_calls:
            events.observe(
                HostCall(runs=host_call.runs, steps=cap.steps.iterations, every=training.every), host_call.place
            )
        loops.end(cap.steps)
        loops.ran_model(training=True)

    def evaluate(call: patching.Call) -> patching.Watch:
        cap = Cap(EVALUATION, sites.here())
        call["hooks"] = [*(call["hooks"] or ()), cap]
        with state.library_call.during(call):
            yield
        loops.end(cap.steps)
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
