"""Keras callbacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import Created
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import NONE, Unknown, Value, is_none
from tflint_perf.analysis.interpreter import calls, containers
from tflint_perf.analysis.models import opaque, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

registry.declare_class(r"keras.*(TensorBoard|ModelCheckpoint)", Kind.CALLBACK)
registry.declare_class(r"keras\.callbacks.*[A-Z]\w+", Kind.CALLBACK, rank=1)


@registry.method(Kind.CALLBACK, "__init__")
def _init(m: Machine, callback: Instance, name: str, call: Call) -> Value:
    if "save_freq" in call.keywords:
        m.emit(Created(call, callback))
    return NONE


@registry.attribute([Kind.CALLBACK], "model")
def _model_of_an_unseen_fit(m: Machine, callback: Instance) -> Value:
    model = m.symbols.derive(Op.ATTRIBUTE, callback, name="model")
    opaque.take_role(m, model, Kind.MODEL, callback.origin)
    return model


def listed(m: Machine, argument: Value | None) -> list[Instance]:
    return [] if argument is None or is_none(argument) else instances(containers.element(m, argument), Kind.CALLBACK)


def run_hooks(m: Machine, callbacks: list[Instance], model: Instance, fit: Call, *names: str) -> None:
    """Each runs once, since an epoch is long enough for what a hook repeats not to matter."""
    for callback in callbacks:
        for hook in filter(None, map(callback.cls.find, names)) if callback.cls else ():
            m.set(callback, "model", model)
            with m.within(m.context._replace(loops=())):
                calls.call_with(m, hook, fit, [callback], open=True)


def summary_writers(m: Machine, callbacks: list[Instance]) -> tuple[Instance, ...]:
    """A TensorBoard callback makes the step's summaries record, at its `update_freq`."""
    managers = []
    for board in (callback for callback in callbacks if callback.api == "TensorBoard"):
        frequency = board.arguments.given(None, "update_freq") or Unknown()
        kind = Kind.WRITER if frequency.literal in ("batch", 1) else Kind.RECORD_IF
        managers.append(m.create(kind, "TensorBoard", board.origin))
    return tuple(managers)
