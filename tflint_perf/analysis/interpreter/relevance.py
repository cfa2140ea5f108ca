"""Whether a call of a cold function, one that by its own words cannot lead to an event, must be followed anyway."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Loop, Tracer
from tflint_perf.analysis.domain.objects import Bound, Class, DictValue, Function, Instance, Kind, Traced
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import Choice, ListValue, Unknown, Value
from tflint_perf.analysis.keras_objects import open_managers

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_NEAR = 2
_GRAPH_KINDS = (Kind.DATASET, Kind.ESTIMATOR, Kind.CONFIG, Kind.SESSION, Kind.GRAPH)
_ONLY_BY_CONTENT = (Kind.PLAIN, Kind.LAYER, Kind.MODULE, Kind.CALLBACK, Kind.ARGUMENTS)


def is_cold(m: Machine, definition: Function | Class) -> bool:
    if definition.is_cold is None:
        definition.is_cold = _is_cold_by_name(m, definition)
    return definition.is_cold


def _is_cold_by_name(m: Machine, definition: Function | Class) -> bool:
    path, parts = definition.site.tree.path, definition.qualified_name.split(".")
    if isinstance(definition, Function) and definition.method_of and len(parts) == 2:
        return m.sources.is_cold(path, definition.qualified_name)
    return m.sources.is_cold(path, ".".join(parts[:2])) or m.sources.is_cold(path, parts[0])


def needs_following(m: Machine, call: Call, *, is_method: bool = False) -> bool:
    context = m.context
    if context.tracer is Tracer.DATASET:
        return True
    # In an eager step and in a session's loop, plain ops and Python side effects matter too.
    if context.loops and context.tracer is None and (context.replica or open_managers(context, Kind.TAPE)):
        return True
    if m.has_session and context.tracer in (None, Tracer.GRAPH) and any(_is_near(m, loop) for loop in context.loops):
        return True
    values = call.values
    if is_method and values and isinstance(receiver := values[0], Instance) and receiver.kind is Kind.MODEL:
        # A model matters to whatever is given it, but its own cold methods can only matter through what it holds.
        values = (*_held_by(receiver), *values[1:])
    return any(_matters(m, value, 3) for value in values)


def _is_near(m: Machine, loop: Loop) -> bool:
    """Whether `loop` is in hot code, and no more than a few calls up."""
    calls = loop.context.calls
    if len(m.context.calls) - len(calls) > _NEAR:
        return False
    return not calls or m.sources.is_hot(
        loop.site.tree.path, ".".join(calls[-1].function.qualified_name.split(".")[:2])
    )


def _held_by(instance: Instance) -> list[Value]:
    return [*([instance.cls] if instance.cls else []), *instance.namespace.values.values()]


def brings_objects(m: Machine, function: Function, call: Call) -> bool:
    """Whether anything but a method's own object could make this call go differently from earlier ones."""
    return any(_matters(m, value, 1) for value in call.values[1 if function.method_of else 0 :])


def _matters(m: Machine, value: Value, depth: int) -> bool:
    """Whether a function that is given `value` could cause an event with it, or keep it for one that does."""
    if isinstance(value, Unknown):
        return value.role is not None or value.op is Op.WEIGHTS
    if isinstance(value, Function):
        return not is_cold(m, value)
    if isinstance(value, Class):
        return any(isinstance(base, Class) and not is_cold(m, base) for base in value.ancestry)
    held: list[Value] = []
    if isinstance(value, Instance):
        is_keras = value.kind not in _ONLY_BY_CONTENT or value.api == "Embedding"
        if value.kind in _GRAPH_KINDS or (is_keras and m.sources.about_keras):
            return True
        held = _held_by(value)
    elif isinstance(value, ListValue):
        held = value.items
    elif isinstance(value, DictValue):
        held = value.values
    elif isinstance(value, Choice):
        held = value.possible()
    elif isinstance(value, Bound):
        held = [value.callee, *value.args, *value.keywords.values()]
    return isinstance(value, Traced) or (depth > 0 and any(_matters(m, part, depth - 1) for part in held))
