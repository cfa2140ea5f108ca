"""A `tf.function` may create variables only in its first call, so one cannot serve a second optimizer or model."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Activation, Site
from tflint_perf.analysis.domain.events import ApplyGradients, Event
from tflint_perf.analysis.domain.objects import Function, Instance, Kind, instances, leaves
from tflint_perf.analysis.domain.values import Iteration, Value
from tflint_perf.analysis.program import Program
from tflint_perf.rewriting.effects import Code, facts, syntax
from tflint_perf.rewriting.effects.facts import Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight

_E = TypeVar("_E", bound=Event)
_MAX_EVENTS = 24
_ADVICE = "make one `tf.function` for each"
_SEVERAL_OPTIMIZERS = Risk(
    "serves more than one optimizer, and a graph may create variables only once", Weight.BREAKS, advice=_ADVICE
)
_SEVERAL_MODELS = Risk(
    "trains more than one model, and a graph may create an optimizer's state only once", Weight.BREAKS, advice=_ADVICE
)


def sample(events: Iterable[_E]) -> list[_E]:
    """Two events for each way of getting to them, which is enough to show a second owner, and a few dozen in all."""
    by_route: dict[tuple[Site, ...], list[_E]] = {}
    for event in events:
        by_route.setdefault(tuple(one.call.site for one in event.context.calls), []).append(event)
    return [event for group in by_route.values() for event in group[:2]][:_MAX_EVENTS]


def seen(
    program: Program, activations: Sequence[Activation], renewed: frozenset[Value] = frozenset()
) -> Iterator[Risk]:
    """What the calls that the interpreter followed show. The loops in `renewed` make a new `tf.function` each time."""
    served: dict[tuple[Value | Site, ...], tuple[Activation, ApplyGradients]] = {}
    for activation in activations:
        function = activation.function
        wrapper = (function, *(activation.call.args[:1] if function.method_of else ()))
        loops = frozenset(activation.call.context.loops).difference(renewed, *(part.varies_with for part in wrapper))
        for update in (update for update in program.of(ApplyGradients) if activation in update.context.calls):
            earlier, first = served.setdefault((*wrapper, *_trail(update, activation)), (activation, update))
            # Within one call, several updates at one place are alternatives, or all part of the first trace.
            is_later = earlier is not activation and first.context.compatible(update.context)
            known = {other.optimizer for other in program.at_same_place(first) if earlier in other.context.calls}
            if (is_later and update.optimizer not in known) or update.optimizer.varies_with & loops:
                # Two entry points are only assumed to be called on one object.
                is_sure = update.optimizer.api and first.context.entry_points == update.context.entry_points
                yield _SEVERAL_OPTIMIZERS._replace(weight=Weight.BREAKS if is_sure else Weight.MAY_CHANGE)
            elif (is_later and _trained(first) != _trained(update)) or any(
                _is_picked(value, loops) for value in activation.arguments.values()
            ):
                yield _SEVERAL_MODELS


def new_objects(activation: Activation) -> Iterator[Risk]:
    """`tf.function` looks inside named tuples, but tells plain objects and functions apart by their identity."""
    for name, value in activation.arguments.items():
        for part in leaves(value):
            cls = part.cls if isinstance(part, Instance) else None
            is_plain = isinstance(part, Function) or (cls is not None and not cls.fields and not cls.foreign_bases)
            if is_plain and any(loop in part.varies_with for loop in activation.call.context.loops[-1:]):
                text = f"is given a new object for `{name}` on every iteration, and would be traced for each"
                yield Risk(text, Weight.BREAKS, advice="pass its tensors instead")


def unproven(code: Code, function: syntax.Function) -> Iterator[Risk]:
    """Each object that it is given must be known to be the same one in every call."""
    for parameter in syntax.parameters(function):
        found = list(facts.leaves(code.of(parameter)))
        is_object = facts.may_be(found, Sort.OBJECT, Sort.INSTANCE, Sort.FUNCTION, Sort.VARIABLE, Sort.DATASET)
        if is_object and parameter is not syntax.receiver_of(function) and _origin(code, parameter) is None:
            yield Risk(f"can be traced for only one `{parameter.arg}`", Weight.UNPROVEN)


def _origin(code: Code, node: ast.AST, depth: int = 6) -> ast.AST | None:
    """The one binding, run once, whose value `node` always has."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and len(bindings := syntax.reaching(node)) == 1:
        return _origin(code, bindings[0], depth)
    if isinstance(node, ast.arg) and isinstance(function := syntax.scope_of(node), syntax.Function) and depth:
        calls, others = code.inference.calls.uses(function)
        given = [(site.arguments or {}).get(node.arg) for site in calls]
        origins = {_origin(code, each, depth - 1) if each else None for each in given}
        return origins.pop() if len(origins) == 1 and not others else None
    is_binding = isinstance(node, syntax.Def) or isinstance(getattr(node, "ctx", None), ast.Store)
    return node if is_binding and code.inference.calls.runs_once(node) else None


def _is_picked(value: Value, loops: frozenset[Value]) -> bool:
    models = instances(value, Kind.MODEL)
    picks = any(isinstance(test, Iteration) and test in loops for _, guard in value.options for test, _ in guard)
    return picks and (len(models) > 1 or any(model.varies_with for model in models))


def _trained(update: ApplyGradients) -> set[Instance]:
    found = instances(update.gradients, Kind.GRADIENTS)
    return {owner for gradients in found for owner in keras_objects.differentiated(gradients) or ()}


def _trail(update: ApplyGradients, activation: Activation) -> tuple[Site, ...]:
    calls = update.context.calls
    return (*(later.call.site for later in calls[calls.index(activation) + 1 :]), update.site)
