"""`def`, `lambda` and `class`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis import naming
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Binding, Bound, Class, Frame, Function, Instance, Traced
from tflint_perf.analysis.domain.values import Const, Value, configurable
from tflint_perf.analysis.interpreter import calls, expressions, imports, statements, variables

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine


def function(m: Machine, node: cst.FunctionDef | cst.Lambda, name: str) -> Function:
    made = Function(node, name, m.frame, m.here())
    parameters = node.params
    for parameter in (*parameters.posonly_params, *parameters.params, *parameters.kwonly_params):
        if parameter.default is not None:
            value = expressions.evaluate(m, parameter.default)
            # A default is an option that a caller may set, so both sides of a test of it count.
            if type(value) is Const and value.literal is not None:
                value = default = configurable(parameter.name.value, value.literal)
                default.default_in = made.tree.path
            made.defaults[parameter.name.value] = value
    # Another module's own analysis enters its functions, but only this one has the closures that its calls make.
    is_closure = made.closure is not None and made.closure.function is not None
    if isinstance(node, cst.FunctionDef) and (is_closure or m.frame.tree.path == m.process.entry_module):
        m.process.defined.append(made)
    return made


def execute_def(m: Machine, node: cst.FunctionDef) -> None:
    name = node.name.value
    existing = m.frame.namespace.values.get(name)
    if isinstance(existing, Function) and existing.binding is Binding.PROPERTY:
        return  # A setter or deleter. The getter stays what the name means.
    made = function(m, node, name)
    made.decorated = _decorated(m, made, node.decorators)
    variables.bind(m, name, made.decorated)


def execute_class(m: Machine, node: cst.ClassDef) -> None:
    bases: list[Value] = []
    for base in node.bases:
        options = expressions.evaluate(m, base.value).possible(m.context.conditions)
        bases += [imports.resolved(m, option) for option in options[:1]]
    outer = m.frame
    cls = Class(node.name.value, bases, m.store.namespace(), outer, m.site(node))
    frame = Frame(outer.tree, outer.module, cls.namespace, m.context)
    frame.parent, frame.defining, frame.owner = outer, cls, outer.owner
    with m.inside(frame, m.context):
        statements.execute_block(m, node.body.body)
    if hook := cls.find("__init_subclass__", after=cls):
        calls.invoke(m, hook, Call(cls.site, m.here(), [cls], open=True))
    # A class decorator registers or changes the class, and is taken to hand it back.
    for decorator in reversed(node.decorators):
        if isinstance(callee := expressions.evaluate(m, decorator.decorator), Function | Bound):
            calls.invoke(m, callee, Call(m.site(decorator.decorator), m.here(), [cls]))
    variables.bind(m, cls.name, cls)


def _sounds_like_tracing(m: Machine, decorator: cst.BaseExpression) -> bool:
    named = decorator.func if isinstance(decorator, cst.Call) else decorator
    last = named.attr if isinstance(named, cst.Attribute) else named
    is_named_so = isinstance(last, cst.Name) and naming.names_a_tracing_decorator(last.value)
    return is_named_so and m.sources.uses_tensorflow(m.frame.tree.path)


def _decorated(m: Machine, value: Value, decorators: Sequence[cst.Decorator]) -> Value:
    for decorator in reversed(decorators):
        callee = expressions.evaluate(m, decorator.decorator)
        call = Call(m.site(decorator.decorator), m.here(), [value])
        result = calls.invoke(m, callee, call)
        # A decorator that cannot be followed is taken to leave the function's behaviour alone.
        if all(isinstance(option, Function | Traced | Bound | Instance) for option in result.possible()):
            value = result
        elif _sounds_like_tracing(m, decorator.decorator):
            value = Traced(value, Call(call.site, call.context, open=True))
    return value
