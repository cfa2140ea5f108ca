"""Reads and writes attributes."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import RunEagerlySet, TrainableSet
from tflint_perf.analysis.domain.objects import (
    Binding,
    Bound,
    Class,
    Deferred,
    DictValue,
    Function,
    Instance,
    Kind,
    Method,
    Module,
    Super,
    Traced,
)
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import NONE, Choice, Const, External, ListValue, Unknown, Value, without_none
from tflint_perf.analysis.interpreter import calls, imports, rebinding

if TYPE_CHECKING:
    import libcst as cst

    from tflint_perf.analysis.interpreter.machine import Machine

_STATIC_FACTS = frozenset({"shape", "dtype", "name", "ndim", "rank"})
"""What a tensor knows while its graph is still being built."""


def load(m: Machine, owner: Value, name: str, node: cst.CSTNode) -> Value:
    if type(owner) is External:
        return m.library.name(m, _library_member(owner.name, name))
    if type(owner) is Choice and (stage := m.library.merged(m, owner, name)):
        owner = stage
    elif type(owner) is Choice:
        return m.map(without_none(owner), lambda option: load(m, option, name, node))
    if isinstance(owner, Instance):
        return _of_instance(m, owner, name, node)
    if isinstance(owner, Module):
        return imports.attribute(m, owner, name)
    if isinstance(owner, Deferred):
        return load(m, imports.resolved(m, owner), name, node)
    if isinstance(owner, Super):
        return _of_super(m, owner, name, node)
    if isinstance(owner, Class) and (found := owner.find(name)):
        return _bound(m, imports.forced(m, found), owner, node)
    if isinstance(owner, ListValue | DictValue | Const) or (isinstance(owner, Traced) and name in Traced.METHODS):
        return Method(owner, name)
    if isinstance(owner, Traced) and name == "python_function" and owner.callee:
        return owner.callee
    if (assigned := m.process.attributes_of(owner)) and name in assigned.values:
        return assigned.values[name]
    if isinstance(owner, Unknown) and owner.role and (provided := m.library.member(m, owner.role, name)):
        return provided
    result = m.symbols.derive(Op.ATTRIBUTE, owner, name=name)
    if name in _STATIC_FACTS:
        result.value_kind = ValueKind.OPAQUE
    return result


@functools.lru_cache(maxsize=20_000)
def _library_member(owner: str, name: str) -> External:
    return External(library_names.canonical(f"{owner}.{name}"))


def _of_instance(m: Machine, instance: Instance, name: str, node: cst.CSTNode) -> Value:
    if (value := instance.namespace.values.get(name)) is not None:
        return value
    if instance.cls is not None:
        if name == "__class__":
            return instance.cls
        if name == "__dict__":
            return DictValue(instance.namespace)
        if (member := instance.cls.find(name)) is not None:
            value = _bound(m, imports.forced(m, member), instance, node)
            if isinstance(member, Function) and member.memoized and member.binding is Binding.PROPERTY:
                m.set(instance, name, value)
            return value
    return m.library.member(m, instance, name) or m.symbols.derive(Op.ATTRIBUTE, instance, name=name)


def _of_super(m: Machine, proxy: Super, name: str, node: cst.CSTNode) -> Value:
    def look_up(receiver: Value) -> Value:
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if isinstance(cls, Class) and (found := cls.find(name, after=proxy.after)):
            return _bound(m, found, receiver, node)
        return Method(receiver, name) if isinstance(receiver, Instance) else Unknown()

    return m.map(proxy.receiver, look_up)


def _bound(m: Machine, member: Value, receiver: Value, node: cst.CSTNode) -> Value:
    """A class's attribute as seen through `receiver`, an instance or the class itself."""
    if isinstance(member, Choice):
        return m.map(member, lambda option: _bound(m, option, receiver, node))
    function: Value | None = member
    while isinstance(function, Traced):
        function = function.callee
    if not isinstance(function, Function) or function.binding is Binding.STATIC:
        return member
    if function.binding is Binding.CLASS:
        return Bound(member, ((receiver.cls if isinstance(receiver, Instance) else None) or receiver,))
    if not isinstance(receiver, Instance):
        return member
    if function.binding is Binding.PROPERTY:
        return calls.invoke(m, member, Call(m.site(node), m.here(), [receiver]))
    return Bound(member, (receiver,))


def store(m: Machine, owner: Value, name: str, value: Value, node: cst.CSTNode) -> None:
    if type(value) is Unknown and not value.name:
        value.name = name

    def write(target: Value) -> Value:
        if isinstance(target, Module):
            imports.run_module(m, target)
        namespace = target.namespace if isinstance(target, Instance | Class | Module) else None
        if isinstance(target, Const) or not (namespace := namespace or m.process.attributes_of(target, create=True)):
            return NONE
        if value is NONE:
            rebinding.note_dropped(m, namespace, name)
        m.store.write(namespace, name, value)
        if name == "trainable":
            call = Call(m.site(node), m.here())
            m.emit(
                TrainableSet(call, target if isinstance(target, Instance) else m.create(Kind.LAYER, "", call), value)
            )
        elif name == "run_eagerly" and isinstance(target, Instance) and target.kind is Kind.MODEL:
            m.emit(RunEagerlySet(Call(m.site(node), m.here()), target, value))
        return NONE

    m.each(owner, write)
