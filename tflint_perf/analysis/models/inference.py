"""Direct calls of a model in a loop, and the calls by which Python takes their results."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import shapes
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import EagerModelCall, OutputRead
from tflint_perf.analysis.domain.objects import Instance, Kind, Traced, underlying
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import NONE, Unknown, Value, provenance
from tflint_perf.analysis.models import registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_PICKS = ("argmax", "categorical")
_MOST_INGREDIENTS = 300

registry.names(r"numpy\.argmax", OutputRead)
registry.words("call:read=", OutputRead)


def note_call(m: Machine, model: Instance, call: Call) -> None:
    context = call.context
    if not context.loops or context.tracer or context.replica or _is_traced(model):
        return
    if any(manager.kind is Kind.TAPE for manager in context.managers):
        return
    # A functional model calls the models that it holds at its own site.
    is_inner = any(other.site == call.site and other.context is context for other in m.trace.eager_model_calls.values())
    if is_inner or any(activation.function.name == "call" for activation in context.calls):
        return
    if not any(part.op is Op.INPUT for value in call.values for part in provenance(value, limit=30)):
        m.emit(event := EagerModelCall(call, model, _ingredients(model)))
        m.trace.eager_model_calls[model] = event


def note_read(m: Machine, name: str, value: Value, call: Call) -> None:
    """`name` is that of the function or method that is given `value`."""
    if value.layers and m.context.loops and not m.context.tracer and _is_a_read(name, value, call):
        for source in filter(None, map(m.trace.eager_model_calls.get, value.layers)):
            if source.context.loops[-1] in m.context.loops:
                m.emit(OutputRead(call, source))


def _is_a_read(name: str, value: Value, call: Call) -> bool:
    """Only the spellings that the index can tell from the rest of a training script count."""
    if name not in ("numpy", "int"):
        return name == "numpy.argmax"
    value = value.operands[0] if isinstance(value, Unknown) and value.op is Op.SUBSCRIPT else value
    if not (isinstance(value, Unknown) and value.made and value.made.context.calls == call.context.calls):
        return False
    return shapes.maker_of(value).endswith(_PICKS) or (name == "numpy" and value.layer is not None)


def _is_traced(model: Instance) -> bool:
    method = model.get("call") or (model.cls and model.cls.find("call")) or NONE
    return any(isinstance(wrapper, Traced) for wrapper in underlying(method))


def _ingredients(model: Instance) -> list[Value]:
    found: list[Value] = []
    for part in model.parts():
        held = (*part.namespace.values.values(), *(part.arguments.values if part.kind is Kind.MODEL else ()))
        found += [part, *(source for value in held for source in provenance(value, limit=60))]
        if len(found) > _MOST_INGREDIENTS:
            break
    return found
