"""Variables, and the two ways to read a table: by rows, which makes its gradient sparse, or whole."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call, Site
from tflint_perf.analysis.domain.events import DenseUse, Lookup
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import NONE, Choice, Unknown, Value
from tflint_perf.analysis.models import opaque, registry, sessions

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

registry.declare_class(r"tf(\.python\.ops\.variables)?\.Variable|keras\.Variable|tf.*get_variable", Kind.VARIABLE)


@registry.method(Kind.VARIABLE, "__init__")
def _init(m: Machine, variable: Instance, name: str, call: Call) -> Value:
    m.trace.operations.append("tf.Variable")
    sessions.note_op(m, "tf.Variable", call)
    return NONE


@registry.method((Kind.LAYER, Kind.MODEL), "add_weight add_variable", emits=[Kind.VARIABLE])
def _add_weight(m: Machine, layer: Instance, name: str, call: Call) -> Value:
    variable = m.create(Kind.VARIABLE, "add_weight", call)
    _init(m, variable, name, call)
    return variable


@registry.function(r"tf.*(embedding_lookup(_v2|_sparse)?|gather|gather_v2)|keras\.backend\.gather", emits=[Lookup])
def _lookup(m: Machine, name: str, call: Call) -> Value:
    m.trace.operations.append(name)
    sessions.note_op(m, name, call)
    source = call.first("params", "reference")
    axis = call.given(3, "axis") if library_names.last(name).startswith("gather") else None
    if all(given.literal == 0 for given in filter(None, (axis, call.given(None, "batch_dims")))):
        for table in _tables(source, m):
            m.emit(Lookup(call, table))
    else:
        use_whole(m, [source], call.site)
    return Unknown(Op.CALL, call.values, value_kind=ValueKind.TENSOR)


@registry.function(r"(tf|keras\.(backend|ops))\.stop_gradient")
def _stop_gradient(m: Machine, name: str, call: Call) -> Value:
    """A lookup that is written as its argument can have no other use, and so no gradient."""
    arguments = [argument.value for argument in getattr(call.site.node, "args", ())]
    while m.trace.events and isinstance(m.trace.events[-1], Lookup) and m.trace.events[-1].site.node in arguments:
        m.trace.events.pop()
    return opaque.tensorflow_op(m, name, call)


@registry.function(r"tf\.identity")
def _identity(m: Machine, name: str, call: Call) -> Value:
    m.trace.operations.append(name)
    source = call.first("input")
    return source if instances(source, Kind.VARIABLE) else Unknown(Op.CALL, call.values, value_kind=ValueKind.TENSOR)


@registry.function(r"tf\.(shape|size|rank)|keras\.backend\.(int_)?shape")
def _shape(m: Machine, name: str, call: Call) -> Value:
    m.trace.operations.append(name)
    sessions.note_op(m, name, call)
    return Unknown(Op.CALL, call.values, value_kind=ValueKind.TENSOR)


def use_whole(m: Machine, values: Iterable[Value], site: Site) -> None:
    for value in values:
        if type(value) is not Unknown or value.op in (Op.WEIGHTS, Op.SUBSCRIPT, Op.ITEM, Op.ATTRIBUTE):
            for table in _tables(value, m):
                # Not `emit`: this says nothing new when repeated, so it need not stop a call being remembered.
                m.trace.events.append(DenseUse(Call(site, m.context), table))


def _tables(value: Value, m: Machine) -> list[Instance]:
    """The variables, and the Embedding layers whose weight, that `value` may be."""
    if isinstance(value, Instance):
        return [value] if value.kind is Kind.VARIABLE else []
    if isinstance(value, Choice):
        return [table for option, _ in m.live(value) for table in _tables(option, m)]
    while isinstance(value, Unknown) and value.op in (Op.SUBSCRIPT, Op.ITEM) and value.operands:
        value = value.operands[0]
    if (
        isinstance(value, Unknown)
        and value.op in (Op.WEIGHTS, Op.ATTRIBUTE)
        and isinstance(owner := value.operands[0], Instance)
    ):
        # All of a model's weights are handed about for many reasons, but under a tape it is for a penalty.
        taped = any(manager.kind is Kind.TAPE and manager.api != "replica" for manager in m.context.managers)
        if value.op is Op.WEIGHTS or (taped and value.name.endswith(("weights", "variables"))):
            return [part for part in owner.parts() if part.api == "Embedding" or part.kind is Kind.VARIABLE]
    return []
