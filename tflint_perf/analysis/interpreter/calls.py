"""Calls: dispatch on the callee, argument binding, and the bounds on how much is followed."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis import library_names, switches
from tflint_perf.analysis.domain.context import Activation, Call
from tflint_perf.analysis.domain.objects import (
    Binding,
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
)
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import (
    NONE,
    Choice,
    Const,
    ListValue,
    Unknown,
    Value,
    guarded,
    join,
    without_none,
)
from tflint_perf.analysis.interpreter import call_cache, containers, expressions, imports, pruning, statements
from tflint_perf.analysis.interpreter.managers import Suspended
from tflint_perf.source.document import UnreadableSource

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

MAX_CALL_DEPTH = 40
MAX_RECURSION = 2
"""How many calls of one function on one object may be open at once."""


def invoke(m: Machine, callee: Value, call: Call) -> Value:
    if isinstance(callee, Choice):
        return m.each(without_none(callee), lambda option: invoke(m, option, call.at(m.here())))
    if isinstance(callee, Function):
        # An initialiser fills an object that is already being made, and a model that asks for the call wants it.
        is_wanted = callee.name == "__init__" or m.followed is not None
        if is_wanted:
            return _call_function(m, callee, call)
        skipped = m.pruner.skip(m, callee.definition, call, is_method=bool(callee.method_of))
        if callee.binding is Binding.PROPERTY:  # Most are quicker to follow than to look up.
            return skipped or _call_function(m, callee, call)
        return skipped or m.history.follow(m, callee, call, partial(_call_function, m, callee, call))
    if isinstance(callee, Deferred):
        skipped = None if m.followed is not None else m.pruner.skip(m, (callee.module.path, callee.name), call)
        return skipped or invoke(m, imports.resolved(m, callee), call)
    if isinstance(callee, Bound):
        keywords = {**callee.keywords, **call.keywords}
        return invoke(
            m, callee.callee, Call(call.site, call.context, [*callee.args, *call.args], keywords, open=call.open)
        )
    if isinstance(callee, Class):
        skipped = m.pruner.skip(m, callee.definition, call)
        return skipped or m.history.follow(m, callee, call, partial(instantiate, m, callee, call))
    if isinstance(callee, Instance):
        method = callee.cls.find("__call__") if callee.cls else None
        return invoke(m, Bound(method, (callee,)) if method else Method(callee, "__call__"), call)
    if isinstance(callee, Method) and isinstance(callee.receiver, ListValue):
        return containers.call_list_method(m, callee.receiver, callee.name, call)
    if isinstance(callee, Method) and isinstance(callee.receiver, DictValue):
        return containers.call_dict_method(m, callee.receiver, callee.name, call)
    if Deferred in map(type, call.values):
        # Models look at the functions and classes that they are given.
        keywords = {name: imports.resolved(m, value) for name, value in call.keywords.items()}
        call = Call(call.site, call.context, [imports.resolved(m, a) for a in call.args], keywords, open=call.open)
    return m.library.call(m, callee, call)


def call_with(m: Machine, callee: Value, at: Call, args: Sequence[Value] = (), *, open: bool = False) -> Value:
    """Call `callee` on behalf of the library call `at`."""
    return invoke(m, callee, Call(at.site, m.here(), args, open=open))


def followed(m: Machine, callee: Value, call: Call) -> tuple[Value, list[Activation]]:
    """`invoke`, which also returns the project functions that it entered directly."""
    activations: list[Activation] = []
    with m.inside(m.frame, m.context, activations):
        result = invoke(m, callee, call)
    if m.followed is not None:
        m.followed += activations
    return result, activations


def instantiate(m: Machine, cls: Class, call: Call) -> Instance:
    kind, base = m.library.kind_of_subclass(cls)
    instance = m.process.newest[cls] = m.create(kind, library_names.last(base), call, cls)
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


def _call_function(m: Machine, function: Function, call: Call) -> Value:
    is_exact = m.pruner.is_exact_in(function.definition)
    signature = call_cache.signature(function, call, m.context)
    if m.followed is None and (memo := m.call_cache.memos.get((signature, is_exact))):
        return _replay(m, call, memo)
    if m.call_cache.latest and m.followed is None and m.call_cache.latest == _repetition(m, function, call):
        return NONE
    body = _body(m, function, call)
    if body is None:
        return pruning.not_followed(m, function.name, call)
    m.calls_left -= 1
    m.trace.called.add(function.identity)

    before, generation, operations = m.context, m.call_cache.generation, len(m.trace.operations)
    exits = Exits(m.store.open(), before.conditions)
    activation = Activation(function, call, _bind(m, function, call))
    if m.followed is not None:
        m.followed.append(activation)
    context = before._replace(calls=(*before.calls, activation), loops=() if function.memoized else before.loops)
    frame = Frame(function.tree, function.module, m.store.namespace(), context)
    frame.parent, frame.function, frame.owner, frame.returns = function.closure, function, function.owner, exits
    frame.receiver = call.args[0] if function.method_of and call.args else None
    frame.namespace.values.update(activation.arguments.items())
    with m.inside(frame, context), m.pruner.exactly(is_exact):
        _run_body(m, function, body, exits)
    activation.returns = bool(exits.taken)
    m.rejoin(exits)

    result = _result(m, function, frame, exits, call)
    is_repeatable = result is NONE and not any(taken.changes for taken in exits.taken)
    m.call_cache.latest = _repetition(m, function, call) if is_repeatable else None
    if m.call_cache.generation == generation and signature and call_cache.is_blank(result) and not result.layers:
        used = frozenset(m.trace.operations[operations:])
        m.call_cache.memos[signature, is_exact] = call_cache.Memo(result, used)
    return result


def _repetition(m: Machine, function: Function, call: Call) -> Hashable:
    return call_cache.repetition(function, call, m.call_cache.generation, m.store.writes)


def _run_body(m: Machine, function: Function, body: Sequence[cst.CSTNode], exits: Exits) -> None:
    if isinstance(function.node, cst.Lambda):
        m.leave(exits, "end", expressions.evaluate(m, function.node.body))
    elif body and isinstance(last := _last_return(body), cst.Return):
        # The usual single exit, at the end, needs no merging of states.
        if statements.execute_block(m, body[:-1]) is not None:
            m.leave(exits, "end", expressions.evaluate(m, last.value) if last.value else NONE)
    elif statements.execute_block(m, body) is not None:
        m.leave(exits, "end", NONE)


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
        m.trace.bounds_hit.setdefault(f"calls more than {MAX_CALL_DEPTH} deep were not followed", call.site)
        return None
    if m.calls_left <= 0:
        m.trace.bounds_hit.setdefault("the limit on calls followed was reached, and later ones were not", call.site)
        return None
    if isinstance(function.node, cst.Lambda):
        return ()
    m.sources.note_entered((function.tree.path, function.owner))
    try:
        return function.tree.body(function.node)
    except UnreadableSource as error:
        m.trace.unreadable.setdefault(function.tree.path, error)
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
        rest = m.new_list("tuple", call.args[len(positional) :], exact=not call.open)
        bound[parameters.star_arg.name.value] = rest
    if parameters.star_kwarg is not None:
        bound[parameters.star_kwarg.name.value] = table = m.new_dict()
        for name, value in keywords.items():
            containers.put(m, table, Const(name), value)
        if call.open:
            table.others.append(Unknown())
    return bound


def _result(m: Machine, function: Function, frame: Frame, exits: Exits, call: Call) -> Value:
    if function.manages_context:
        return Suspended(frame.yields, call.context, m.trace.events[frame.events_at_yield :] if frame.yields else [])
    if frame.yields:
        values = (guarded(value, context.branches - call.context.conditions) for value, context in frame.yields)
        generator = m.new_list("generator", values, exact=False)
        generator.varies_with |= frozenset(m.context.loops)
        return generator
    if len(exits.taken) == 1:
        result = exits.taken[0].value
    else:
        result = join((taken.value, taken.guard) for taken in exits.taken)
    if type(result) is Unknown and not result.name and result not in call.values:
        result.name = function.name
    return result


def _replay(m: Machine, call: Call, memo: call_cache.Memo) -> Value:
    """Stand in for a call that caused no event the last time."""
    result, operations = memo
    m.trace.operations += operations
    if isinstance(result, Const) or not (
        result.varies_with or call.args or call.keywords or isinstance(result, ListValue)
    ):
        return result
    # The earlier result is an operand, so that any skipped call behind it can still be asked for.
    copy = m.fresh(*call.values, value_kind=value_kind_of(result))
    copy.name, copy.operands = result.name, (*copy.operands, result)
    return copy
