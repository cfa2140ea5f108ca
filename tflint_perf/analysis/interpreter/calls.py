"""Calls: dispatch on the callee, argument binding, and the bounds on how much is followed."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis import library_names, switches
from tflint_perf.analysis.domain.context import Activation, Call, Hazard
from tflint_perf.analysis.domain.objects import (
    Bound,
    Class,
    DefaultFactory,
    Deferred,
    DictValue,
    Exits,
    Frame,
    Function,
    Instance,
    Kind,
    Method,
    Traced,
)
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import (
    NONE,
    Choice,
    Const,
    External,
    ListValue,
    Unknown,
    Value,
    guarded,
    join,
    without_none,
)
from tflint_perf.analysis.interpreter import containers, expressions, imports, relevance, statements
from tflint_perf.analysis.interpreter.managers import Suspended
from tflint_perf.analysis.models import opaque, registry, tracing
from tflint_perf.source.document import UnreadableSource

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

MAX_CALL_DEPTH = 40
MAX_IDLE_CALLS = 3
"""After this many runs of one call that cause no event and return no object, it is no longer followed."""
MAX_REPEATS = 2
"""The same for any call, in a large program."""
MAX_RECURSION = 2
"""How many calls of one function on one object may be open at once."""


def invoke(m: Machine, callee: Value, call: Call) -> Value:
    if type(callee) is External:
        return registry.call_external(m, callee, call)
    if isinstance(callee, Choice):
        return m.each(without_none(callee), lambda option: invoke(m, option, call.at(m.here())))
    if isinstance(callee, Function):
        if relevance.is_cold(m, callee) and not relevance.needs_following(m, call, is_method=bool(callee.method_of)):
            return _not_followed(m, callee.name, call)
        return _call_function(m, callee, call)
    if isinstance(callee, Deferred):
        if not callee.name.lstrip("_")[:1].isupper() and not relevance.needs_following(m, call):
            return _not_followed(m, callee.name, call)
        return invoke(m, imports.resolved(m, callee), call)
    if isinstance(callee, Bound):
        keywords = {**callee.keywords, **call.keywords}
        return invoke(
            m, callee.callee, Call(call.site, call.context, [*callee.args, *call.args], keywords, open=call.open)
        )
    if isinstance(callee, Class):
        return instantiate(m, callee, call)
    if isinstance(callee, Traced):
        return tracing.call_traced(m, callee, call)
    if isinstance(callee, Method):
        return _call_method(m, callee, call)
    if isinstance(callee, Instance):
        method = callee.cls.find("__call__") if callee.cls else None
        return invoke(m, Bound(method, (callee,)) if method else Method(callee, "__call__"), call)
    return opaque.call(m, callee, call)


def call_with(m: Machine, callee: Value, at: Call, args: Sequence[Value] = (), *, open: bool = False) -> Value:
    """Call `callee` on behalf of the library call `at`."""
    return invoke(m, callee, Call(at.site, m.here(), args, open=open))


def followed(m: Machine, callee: Value, call: Call) -> tuple[Value, list[Activation]]:
    """`invoke`, which also returns the project functions that it entered directly."""
    outer, m.followed = m.followed, []
    activations = m.followed
    result = invoke(m, callee, call)
    m.followed = outer
    if outer is not None:
        outer += activations
    return result, activations


def instantiate(m: Machine, cls: Class, call: Call) -> Instance:
    kind, base = registry.kind_of_subclass(cls)
    instance = m.objects[cls] = m.create(kind, library_names.last(base), call, cls)
    instance.spelling = base
    if initializer := cls.find("__init__"):
        invoke(m, Bound(initializer, (instance,)), call)
    elif kind is Kind.PLAIN:
        fields = [name for base in reversed(cls.ancestry) if isinstance(base, Class) for name in base.fields]
        for name, value in (*zip(fields, call.args, strict=False), *call.keywords.items()):
            m.set(instance, name, value)
        for name in fields:
            if instance.get(name) is None and isinstance(default := cls.find(name), DefaultFactory):
                m.set(instance, name, call_with(m, default.factory, call))
        for finisher in filter(None, map(cls.find, ("__post_init__", "__post_init_post_parse__", "model_post_init"))):
            call_with(m, finisher, call, [instance])
    else:
        invoke(m, Method(instance, "__init__"), call)
    return instance


def _call_method(m: Machine, method: Method, call: Call) -> Value:
    receiver = method.receiver
    if isinstance(receiver, ListValue):
        return containers.call_list_method(m, receiver, method.name, call)
    if isinstance(receiver, DictValue):
        return containers.call_dict_method(m, receiver, method.name, call)
    if isinstance(receiver, Traced):
        return tracing.call_traced_method(m, receiver, method.name, call)
    if isinstance(receiver, Instance):
        return registry.call_method(m, receiver, method.name, call)
    return opaque.call_method(m, receiver, method.name, call)


def _not_followed(m: Machine, name: str, call: Call) -> Value:
    m.hazard(Hazard.UNSEEN_CODE, call.site)
    m.operations.append("unseen")
    result = m.fresh(*call.values)
    result.name = name
    return result


def _call_function(m: Machine, function: Function, call: Call) -> Value:
    signature = _signature(m, function, call)
    if m.followed is None and (memoized := m.inert_calls.get(signature)):
        return _replay(m, call, *memoized)
    context = m.context
    place = (call.site.node, function.node, context.tracer, context.scopes, bool(context.loops), len(context.managers))
    body = _body(m, function, call) if m.followed is not None or _is_worth_repeating(m, function, call, place) else None
    if body is None:
        return _not_followed(m, function.name, call)
    m.calls_left -= 1
    m.entered.setdefault(function.node, function)

    before, outer_frame, outer_followed, effects = m.context, m.frame, m.followed, m.effects
    operations = len(m.operations)
    exits = Exits(m.store.open(), before.conditions)
    activation = Activation(function, call, _bind(m, function, call), m.store.clock)
    if outer_followed is not None:
        outer_followed.append(activation)
    m.context, m.followed = before._replace(calls=(*before.calls, activation)), None
    if function.memoized:
        m.context = m.context._replace(loops=())
    frame = m.frame = Frame(function.tree, function.module, m.store.namespace(), m.context)
    frame.parent, frame.function, frame.returns = function.closure, function, exits
    frame.receiver = call.args[0] if function.method_of and call.args else None
    frame.namespace.values.update(activation.arguments.items())

    if isinstance(function.node, cst.Lambda):
        m.leave(exits, "end", expressions.evaluate(m, function.node.body))
    elif body and isinstance(last := _last_return(body), cst.Return):
        # The usual single exit, at the end, needs no merging of states.
        if statements.execute_block(m, body[:-1]) is not None:
            m.leave(exits, "end", expressions.evaluate(m, last.value) if last.value else NONE)
    elif statements.execute_block(m, body) is not None:
        m.leave(exits, "end", NONE)
    activation.returns = bool(exits.taken)
    m.rejoin(exits)
    m.context, m.frame, m.followed = before, outer_frame, outer_followed

    result = _result(m, function, frame, exits, call)
    is_inert = m.effects == effects and _is_blank(result)
    m.idle_calls[_idle_key(m, place)] += is_inert
    m.repeats[place] += 1
    if is_inert and not result.layers and signature is not None:
        activation.operations = frozenset(m.operations[operations:])
        m.inert_calls[signature] = (result, activation)
    return result


def _is_worth_repeating(m: Machine, function: Function, call: Call, place: tuple[Hashable, ...]) -> bool:
    """Each choice of model or setting on the way multiplies the calls below it, nearly always to the same effect."""
    repeats = m.repeats[place] if m.sources.is_large else 0
    if m.idle_calls[_idle_key(m, place)] < MAX_IDLE_CALLS and repeats < MAX_REPEATS:
        return True
    return repeats < 3 * MAX_REPEATS and relevance.brings_objects(m, function, call)


def _idle_key(m: Machine, place: tuple[Hashable, ...]) -> Hashable:
    """In a large program, a function's idle runs count together, wherever it is called from."""
    return place[1:] if m.sources.is_large else place


def _last_return(body: Sequence[cst.CSTNode]) -> cst.CSTNode | None:
    last = body[-1]
    return last.body[0] if type(last) is cst.SimpleStatementLine and len(last.body) == 1 else None


def _body(m: Machine, function: Function, call: Call) -> Sequence[cst.CSTNode] | None:
    """The statements to follow, or None where a bound or a parse error says to stop."""
    open_calls = m.context.calls
    same = [a for a in open_calls if a.function.node is function.node]
    if function.method_of and call.args and function.name != "__init__" and len(same) < 2 * MAX_RECURSION:
        same = [a for a in same if a.call.args[:1] == call.args[:1]]
    if len(same) >= MAX_RECURSION:
        return None
    if len(open_calls) >= MAX_CALL_DEPTH:
        m.bounds_hit.setdefault(f"calls more than {MAX_CALL_DEPTH} deep were not followed", call.site)
        return None
    if m.calls_left <= 0:
        m.bounds_hit.setdefault("the limit on calls followed was reached, and later ones were not", call.site)
        return None
    if isinstance(function.node, cst.Lambda):
        return ()
    try:
        return function.tree.body(function.node)
    except UnreadableSource as error:
        m.unreadable.setdefault(function.tree.path, error)
        return None


def _bind(m: Machine, function: Function, call: Call) -> dict[str, Value]:
    parameters = function.node.params
    positional = [parameter.name.value for parameter in (*parameters.posonly_params, *parameters.params)]
    bound = dict(zip(positional, call.args, strict=False))
    keywords = dict(call.keywords)
    for name in (*positional[len(bound) :], *(parameter.name.value for parameter in parameters.kwonly_params)):
        default = function.defaults.get(name)
        if name in keywords:
            bound[name] = keywords.pop(name)
        elif default is None or (call.open and default is NONE):
            bound[name] = Unknown(Op.PARAMETER, name=name, varies_with=frozenset(m.context.loops))
        else:
            bound[name] = default if call.open else switches.as_omitted(name, default)
    if isinstance(parameters.star_arg, cst.Param):
        rest = m.items("tuple", call.args[len(positional) :], exact=not call.open)
        bound[parameters.star_arg.name.value] = rest
    if parameters.star_kwarg is not None:
        bound[parameters.star_kwarg.name.value] = table = m.table()
        for name, value in keywords.items():
            containers.put(m, table, Const(name), value)
        if call.open:
            table.others.append(Unknown())
    return bound


def _result(m: Machine, function: Function, frame: Frame, exits: Exits, call: Call) -> Value:
    if function.manages_context:
        return Suspended(frame.yields, call.context, m.events[frame.events_at_yield :] if frame.yields else [])
    if frame.yields:
        values = (guarded(value, context.branches - call.context.conditions) for value, context in frame.yields)
        generator = m.items("generator", values, exact=False)
        generator.varies_with |= frozenset(m.context.loops)
        return generator
    if len(exits.taken) == 1:
        result = exits.taken[0].value
    else:
        result = join((taken.value, taken.guard) for taken in exits.taken)
    if type(result) is Unknown and not result.name:
        result.name = function.name
    return result


def _is_blank(value: Value, depth: int = 3) -> bool:
    """Whether nothing that a rule asks about is lost by taking a new unknown for `value`."""
    if isinstance(value, ListValue):
        return depth > 0 and all(_is_blank(item, depth - 1) for item in value.items)
    if isinstance(value, Choice):
        return all(_is_blank(option, depth) for option, _ in value.options)
    return isinstance(value, Const) or (isinstance(value, Unknown) and value.role is None)


def _signature(m: Machine, function: Function, call: Call) -> Hashable:
    """Equal for calls that go the same way, as far as anything but plain unknowns decides it."""
    parts: list[Hashable] = [function, m.context.tracer, m.context.replica, m.context.loops[-1:], *call.keywords]
    for value in call.values:
        if value.layers:
            return None
        if isinstance(value, Unknown) and value.role is None:
            parts.append((value.value_kind, value.literal))
        else:
            parts.append("blank" if isinstance(value, ListValue | Choice) and _is_blank(value) else value.key)
    return tuple(parts)


def _replay(m: Machine, call: Call, result: Value, earlier: Activation) -> Value:
    """Stand in for a call that caused no event the last time."""
    for activation in m.eager_calls():
        activation.reads |= earlier.reads
        activation.hazards = earlier.hazards | activation.hazards
    m.operations += earlier.operations
    if isinstance(result, Unknown) and not (result.varies_with or call.args or call.keywords):
        return result
    if isinstance(result, Unknown):
        copy = m.fresh(*call.values, value_kind=result.value_kind)
        copy.name = result.name
        return copy
    return result if isinstance(result, Const) else m.fresh(*call.values)
