"""Optimizers, gradient tapes, and the gradients that go from one to the other."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import ApplyGradients, Created
from tflint_perf.analysis.domain.objects import Bound, Function, Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Trait, ValueKind
from tflint_perf.analysis.domain.values import NONE, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter import calls, containers
from tflint_perf.analysis.models import opaque, registry, sessions

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_KERAS_OPTIMIZERS = (
    "SGD|Adam|AdamW|Adamax|Nadam|RMS[pP]rop|Adagrad|Adadelta|Adafactor|Ftrl|Lion|Lamb|Muon|ScheduleFreeAdamW"
)

registry.declare_class(rf"keras.*({_KERAS_OPTIMIZERS}|(Multi|LossScale)?Optimizer|OptimizerV2)", Kind.OPTIMIZER)
registry.declare_class(r"tfa\.optimizers.*(?!\w*LearningRate)[A-Z]\w+|horovod.*DistributedOptimizer", Kind.OPTIMIZER)
registry.declare_class(r"tf\.(train|tpu|contrib|python\.training).*\w*Optimizer", Kind.OPTIMIZER)
registry.declare_class(r"keras\.optimizers\.(get|deserialize)", Kind.OPTIMIZER)
registry.declare_class(rf"keras.*({_KERAS_OPTIMIZERS})\.from_config", Kind.OPTIMIZER)
registry.declare_class(r"tf.*GradientTape", Kind.TAPE)

registry.words(".minimize", Kind.TAPE)


@registry.method(Kind.OPTIMIZER, "__init__")
def _init(m: Machine, optimizer: Instance, name: str, call: Call) -> Value:
    m.emit(Created(call, optimizer))
    inner = call.given(0, "optimizer", "inner_optimizer", "opt", "identifier")
    if inner is not None and instances(inner, Kind.OPTIMIZER):
        m.set(optimizer, Trait.INNER, inner)
    return NONE


def gradients(m: Machine, tape: Value, sources: Value, call: Call) -> Instance:
    """The gradients with respect to `sources`. One object stands for the list and for each of its items."""
    made = m.create(Kind.GRADIENTS, "gradient", call)
    m.set(made, Trait.TAPE, tape)
    m.set(made, Trait.SOURCES, sources)
    return made


@registry.method(Kind.TAPE, "gradient")
def _gradient(m: Machine, tape: Instance, name: str, call: Call) -> Value:
    m.trace.operations.append("gradient")
    return gradients(m, tape, call.given(1, "sources") or Unknown(), call)


@registry.function(r"horovod.*(Partial)?DistributedGradientTape")
def _wrapped_tape(m: Machine, name: str, call: Call) -> Value:
    return call.first("gradtape")


@registry.method(Kind.TAPE, "watch stop_recording reset")
def _tape_method(m: Machine, tape: Instance, name: str, call: Call) -> Value:
    return NONE


def _graph_gradients(m: Machine, sources: Value | None, call: Call) -> Instance:
    """In a graph there need be no tape, so a `model_fn` or a replica's step runs under a notional one."""
    tapes = [manager for manager in m.context.managers if manager.kind is Kind.TAPE]
    return gradients(m, tapes[-1] if tapes else NONE, sources or Unknown(), call)


@registry.function(r"tf\.gradients")
def _tf_gradients(m: Machine, name: str, call: Call) -> Value:
    sessions.note_op(m, name, call)
    return _graph_gradients(m, call.given(1, "xs"), call)


@registry.method(Kind.OPTIMIZER, "compute_gradients")
def _compute_gradients(m: Machine, optimizer: Instance, name: str, call: Call) -> Value:
    pair = ListValue("tuple", [_gradients_of_loss(m, call, graph_sources=1), Unknown()])
    return ListValue("list", [pair], exact=False)


@registry.function(r"tf.*clip_by_(global_norm|norm|value)")
def _clip(m: Machine, name: str, call: Call) -> Value:
    """Clipping keeps a sparse gradient sparse. Any other op makes it dense."""
    source = call.first("t", "t_list")
    if not instances(containers.element(m, source), Kind.GRADIENTS):
        return opaque.tensorflow_op(m, name, call)
    return (
        ListValue("tuple", [source, Unknown(value_kind=ValueKind.TENSOR)])
        if "global" in library_names.last(name)
        else source
    )


@registry.method(Kind.OPTIMIZER, "get_unscaled_gradients get_scaled_loss scale_loss")
def _loss_scaling(m: Machine, optimizer: Instance, name: str, call: Call) -> Value:
    return call.first()


@registry.method(Kind.OPTIMIZER, "apply_gradients apply minimize", emits=[ApplyGradients])
def _apply(m: Machine, optimizer: Instance, name: str, call: Call) -> Value:
    if name == "minimize":
        applied: Value = _gradients_of_loss(m, call, graph_sources=2)
    elif name == "apply":
        applied = containers.element(m, call.first("grads"))
    else:
        applied = containers.unpacked(m, containers.element(m, call.first("grads_and_vars")), 0)
    m.trace.operations.append("apply_gradients")
    m.emit(ApplyGradients(call, optimizer, applied))
    sessions.note_op(m, f"optimizer.{name}", call)
    return m.fresh(value_kind=ValueKind.TENSOR)


def _gradients_of_loss(m: Machine, call: Call, graph_sources: int) -> Instance:
    """Keras 2 takes a tape or a function. TensorFlow 1 takes neither, and has its variables at `graph_sources`."""
    loss, sources = call.first("loss"), call.given(1, "var_list")
    tape = call.given(None, "tape") or next(iter(instances(call.given(2), Kind.TAPE)), None)
    if isinstance(loss, Function | Bound):
        own_tape = m.create(Kind.TAPE, "minimize", call)
        with m.within(m.context._replace(managers=(*m.context.managers, own_tape))):
            calls.call_with(m, loss, call)
        tape = own_tape
    if tape:
        return gradients(m, tape, sources or Unknown(), call)
    return _graph_gradients(m, call.given(graph_sources, "var_list"), call)
