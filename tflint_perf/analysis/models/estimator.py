"""Estimators: the `model_fn` that one will call, the spec that it returns, and the TPU configuration."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Scope, Tracer
from tflint_perf.analysis.domain.events import Created, EstimatorSpec
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import NONE, Unknown, Value
from tflint_perf.analysis.interpreter import calls
from tflint_perf.analysis.models import registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

registry.declare_class(r"tf.*(TPU)?Estimator", Kind.ESTIMATOR)
registry.declare_class(r"tf.*(RunConfig|TPUConfig)", Kind.CONFIG)

registry.words("train_distribute=", Kind.SCOPE)
registry.names(r"tf.*(TPU)?Estimator", Kind.TAPE)


@registry.method(Kind.CONFIG, "__init__")
def _init_config(m: Machine, config: Instance, name: str, call: Call) -> Value:
    m.emit(Created(call, config))
    return NONE


@registry.method(Kind.ESTIMATOR, "__init__")
def _init(m: Machine, estimator: Instance, name: str, call: Call) -> Value:
    m.emit(Created(call, estimator))
    model_fn = call.given(0, "model_fn")
    if model_fn is None:
        return NONE
    scopes = tuple(
        Scope(strategy, guard, config.origin)
        for config in instances(call.given(2, "config"), Kind.CONFIG)
        for strategy, guard in m.live(config.arguments.given(None, "train_distribute") or NONE)
        if isinstance(strategy, Instance)
    )
    inside = m.context._replace(
        loops=(),
        scopes=scopes,
        replica=call if scopes else None,
        tracer=Tracer.GRAPH,
        traced_by=call,
        managers=(estimator, m.create(Kind.TAPE, "model_fn", call)),
    )
    # `params` stays unknown: its entries are the user's settings, and the Estimator adds its own.
    keywords: dict[str, Value] = {name: Unknown(Op.PARAMETER, name=name) for name in ("mode", "params", "config")}
    keywords |= {name: Unknown(Op.PARAMETER, name=name, value_kind=ValueKind.TENSOR) for name in ("features", "labels")}
    with m.within(inside):
        calls.invoke(m, model_fn, Call(call.site, inside, (), keywords))
    return NONE


@registry.method(Kind.ESTIMATOR, "train evaluate predict")
def _run(m: Machine, estimator: Instance, name: str, call: Call) -> Value:
    return m.fresh()


@registry.function(r"tf.*(TPU)?EstimatorSpec", emits=[EstimatorSpec])
def _spec(m: Machine, name: str, call: Call) -> Value:
    mode, train_op = call.given(0, "mode"), call.given(3, "train_op")
    on_tpu = name.endswith("TPUEstimatorSpec")
    m.emit(EstimatorSpec(call, on_tpu, mode, train_op, call.given(7, "host_call") if on_tpu else None))
    return m.fresh(value_kind=ValueKind.TENSOR)
