"""Reads names, and binds names and other assignment targets."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis.domain.objects import Frame, Imported
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import NONE, Choice, External, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter import attributes, containers, expressions, imports, rebinding

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_BUILTINS = {name: External(f"builtins.{name}") for name in (*dir(builtins), "xrange", "exit", "quit")}
CUSTOMARY = {"tf": External("tf"), "keras": External("keras"), "np": External("numpy")}
"""What these mean where they come from a star import, a back-end shim, a `%run` or a cell that cannot be seen."""
_MAY_BE_IMPORTED = (Imported, Choice)


def load(m: Machine, name: str) -> Value:
    frame: Frame | None = m.frame
    while frame is not None:
        value = frame.namespace.values.get(name)
        if value is not None:
            return imports.forced(m, value) if type(value) in _MAY_BE_IMPORTED else value
        frame = frame.parent
    module = m.frame.module
    found = _BUILTINS.get(name) or imports.from_stars(m, module, name) or CUSTOMARY.get(name)
    return found or m.symbols.derive(Op.GLOBAL, module, name=name)


def bind(m: Machine, name: str, value: Value) -> None:
    if type(value) is Unknown and not value.name:
        value.name = name
    m.store.write(m.frame.outer_names.get(name, m.frame.namespace), name, value)


def declare_outer(m: Machine, node: cst.Global | cst.Nonlocal) -> None:
    for item in node.names:
        name, namespace = item.name.value, m.frame.module.namespace
        frame = m.frame.parent if isinstance(node, cst.Nonlocal) else None
        while frame is not None and name not in frame.namespace.values:
            frame = frame.parent
        m.frame.outer_names[name] = frame.namespace if frame else namespace


def assign(m: Machine, target: cst.CSTNode, value: Value) -> None:
    if type(target) is cst.Name:
        outer = m.frame.outer_names.get(target.value)
        if value is NONE:
            rebinding.note_dropped(m, outer or m.frame.namespace, target.value)
        bind(m, target.value, value)
    elif isinstance(target, cst.Attribute):
        attributes.store(m, expressions.evaluate(m, target.value), target.attr.value, value, target)
    elif isinstance(target, cst.Subscript):
        container = expressions.evaluate(m, target.value)
        containers.store(m, container, expressions.index_of(m, target), value)
    elif isinstance(target, cst.Tuple | cst.List):
        _unpack(m, target.elements, value)


def _unpack(m: Machine, targets: Sequence[cst.BaseElement], value: Value) -> None:
    star = next((i for i, target in enumerate(targets) if isinstance(target, cst.StarredElement)), len(targets))
    for position, target in enumerate(targets):
        index = position if position < star else position - len(targets)
        if position == star:
            part: Value = ListValue("list", [containers.element(m, value)], exact=False)
        else:
            part = containers.unpacked(m, value, index)
        assign(m, target.value, part)
