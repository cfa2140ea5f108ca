"""Optimizers and variables: where they are made, and where updates are applied."""

from __future__ import annotations

import threading
from typing import Any

from .. import events, loops, patching, private, sites, state
from ..comparing import results
from ..protocol.observations import OptimizerUsed, Update, WeightsUsed
from . import functions, graphs, origins

KINDS = (Update, OptimizerUsed, WeightsUsed)


class _Applying(threading.local):
    """One update passes through several hooked methods, and through a wrapped optimizer's."""

    depth = 0


_applying = _Applying()


def install(tf: Any) -> None:
    def make_variable(call: patching.Call) -> patching.Watch:
        origin = origins.origin_here(tf)
        variable = yield
        if origin.place.direct:
            origins.variables.keep(variable, origin)

    def take_gradient(call: patching.Call) -> patching.Watch:
        sources = [source for source in tf.nest.flatten(call["sources"]) if hasattr(source, "assign")]
        yield
        if sources:
            _note_training(tf, sources)

    def is_new(args: tuple[Any, ...]) -> bool:
        return not private.is_assignment_result(args[0])

    patching.watch(type(tf.Variable), "__call__", make_variable, WeightsUsed, only=is_new)
    patching.watch(tf.GradientTape, "gradient", take_gradient)
    _watch_updates(tf, tf.compat.v1.train.Optimizer)


def install_keras(tf: Any, keras: Any) -> None:
    def construct(call: patching.Call) -> None:
        origins.optimizers.keep(call.receiver, origins.origin_here(tf))

    classes = [keras.optimizers.Optimizer]
    if not hasattr(keras, "ops"):
        others = (getattr(keras.optimizers, name, None) for name in ("legacy", "experimental"))
        classes += [module.Optimizer for module in others if module is not None]
    for optimizer in dict.fromkeys(classes):
        patching.watch(optimizer, "__init__", construct, OptimizerUsed)
        _watch_updates(tf, optimizer)


def _note_training(tf: Any, variables: list[Any]) -> None:
    functions.note_training()
    if state.strategy_run:
        state.strategy_run.outermost.trains = True
    if tf.compat.v1.executing_eagerly_outside_functions():
        results.keep(variables)
    if tf.executing_eagerly():
        loops.note_work(training=True)


def _watch_updates(tf: Any, optimizer_class: type) -> None:
    def apply(call: patching.Call) -> patching.Watch:
        _applying.depth += 1
        try:
            if _applying.depth > 1:
                yield
                return
            variables = _variables_of(call)
            _note_update(tf, call.receiver, variables)
            update = yield
            if not tf.compat.v1.executing_eagerly_outside_functions():
                graphs.note_update(update)
            _note_training(tf, variables)
        finally:
            _applying.depth -= 1
        if tf.executing_eagerly():
            loops.ran_model(training=True)

    for name in ("apply_gradients", "apply"):
        if hasattr(optimizer_class, name):
            patching.watch(optimizer_class, name, apply, *KINDS)


def _variables_of(call: patching.Call) -> list[Any]:
    if call["grads_and_vars"] is None:
        if call["trainable_variables"] is not None:
            call["trainable_variables"] = list(call["trainable_variables"])
        return call["trainable_variables"] or []
    call["grads_and_vars"] = list(call["grads_and_vars"])  # Often a `zip`, which can be read only once.
    return [variable for _, variable in call["grads_and_vars"]]


def _note_update(tf: Any, optimizer: Any, variables: list[Any]) -> None:
    strategy = tf.distribute.get_strategy()
    results.keep_optimizer(tf, optimizer)
    events.observe(
        Update(
            optimizer=events.serial(optimizer),
            eager=tf.executing_eagerly(),
            forced=tf.config.functions_run_eagerly(),
            managed=bool(state.library_call or state.strategy_run),
            variables=len(variables),
        ),
        sites.here(),
    )
    if not tf.distribute.has_strategy():
        return
    plain = origins.count_plain(tf, variables, strategy)
    origins.used_optimizer(optimizer, strategy, "applied", owns_weights=not plain)
    trained = {id(origins.native(tf, variable)) for variable in variables}
    for model, origin in origins.models.items():
        weights = [w for w in (model.trainable_weights if model.built else ()) if id(origins.native(tf, w)) in trained]
        origins.used_weights(tf, origin, weights, strategy, "trained")
    for variable in variables:
        origins.used_weights(tf, origins.variables.get(variable), [variable], strategy, "trained")
