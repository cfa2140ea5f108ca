"""Runs a root module, then the functions in it that nothing called."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import libcst as cst

from tflint_perf.analysis.domain.context import Call, Context, Site, Tracer
from tflint_perf.analysis.domain.events import ApplyGradients, Fit, StrategyRun
from tflint_perf.analysis.domain.objects import Binding, Class, Frame, Function, Instance, Kind, underlying
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, Unknown, Value
from tflint_perf.analysis.interpreter import attributes, calls, expressions, imports
from tflint_perf.analysis.interpreter.machine import Machine, Sources
from tflint_perf.analysis.models import opaque, registry

CALLS_PER_ENTRY = 5_000
CALLS_PER_ROOT = 30_000
_STEPS = (StrategyRun, Fit, ApplyGradients)
_LOOP = re.compile(r"^\s*(for|while) ", re.MULTILINE)
_TRACES_ITS_HOOKS = re.compile(r"(tf_agents|orbit|official|acme|sonnet|opennmt|tensorflow_\w+)\.")
_HOOK = re.compile(r"_[a-z]\w*|\w+_step")
_CALLED_BY_KERAS = frozenset({"call", "train_step", "test_step", "predict_step", "compute_loss"})


def run(sources: Sources, root: Path, entries: Sequence[str], triggers: frozenset[str]) -> Machine:
    """`entries` names the definitions worth entering, in order."""
    registry.load()
    m = Machine(sources, root, triggers)
    m.calls_left = 2 * CALLS_PER_ENTRY
    imports.run_module(m, imports.module_at(m, root))
    budget = CALLS_PER_ROOT
    order = {name: position for position, name in reversed(list(enumerate(entries)))}
    waiting: list[tuple[int, Function]] = []
    tried: set[cst.CSTNode] = set()
    while True:
        waiting += [(position, f) for f in m.functions if (position := _position(m, f, order)) is not None]
        m.functions.clear()
        waiting = [(position, f) for position, f in waiting if f.node not in tried and f.node not in m.entered]
        if not waiting:
            return m
        _, function = min(waiting, key=lambda entry: entry[0])
        tried.add(function.node)
        allowed = m.calls_left = max(min(CALLS_PER_ENTRY, budget), 2)
        m.repeats.clear()
        events = len(m.events)
        _enter(m, function, function.method_of)
        if function.method_of and any(isinstance(event, _STEPS) for event in m.events[events:]):
            for inherited in _inherited_loops(m, function.method_of):
                _enter(m, inherited, function.method_of)
        budget -= allowed - m.calls_left


def _position(m: Machine, function: Function, order: dict[str, int]) -> int | None:
    parts, path = function.qualified_name.split("."), function.tree.path
    if path == m.root:
        return order.get(".".join(parts[:2]), order.get(parts[0]))
    is_hot = m.sources.is_hot(path, parts[0]) and m.sources.is_hot(path, ".".join(parts[:2]))
    return len(order) if is_hot else None


def _inherited_loops(m: Machine, cls: Class) -> list[Function]:
    """The public methods of base classes that may be where the loop around a subclass's step is."""
    bases = (base for base in cls.ancestry[1:] if isinstance(base, Class))
    methods = (found for base in bases for member in base.namespace.values.values() for found in underlying(member))
    return [
        method
        for method in methods
        if isinstance(method, Function)
        and (method.name == "__call__" or not method.name.startswith("_"))
        and method.node not in m.entered
        and _LOOP.search(method.tree.text(method.node))
    ]


def _enter(m: Machine, function: Function, cls: Class | None) -> None:
    """Call `function` as unseen code might. It stays out of `m.entered`, which is for real calls."""
    assert function.closure is not None
    m.frame = function.closure
    m.context, m.open_ended_scopes = _entry_context(function), ()
    site = function.site
    if cls is not None and function.name == "__init__":
        _some_instance(m, cls, site)
        return
    callee = function.decorated
    if cls is not None:
        instance = m.objects.get(cls) or _some_instance(m, cls, site)
        m.assume(instance.context.conditions)
        if instance.kind in (Kind.LAYER, Kind.MODEL) and function.name in _CALLED_BY_KERAS:
            m.context = m.context._replace(tracer=Tracer.KERAS)
        elif _is_a_frameworks_hook(cls, function.name):
            m.context = m.context._replace(tracer=Tracer.GRAPH)
        callee = attributes.load(m, instance, function.name, function.node)
    if function.binding is not Binding.PROPERTY:
        calls.invoke(m, callee, _call_from_outside(m, function, site))
    m.entered.pop(function.node, None)


def _is_a_frameworks_hook(cls: Class, name: str) -> bool:
    bases = (base.name for base in cls.foreign_bases if isinstance(base, External))
    return bool(_HOOK.fullmatch(name)) and any(map(_TRACES_ITS_HOOKS.match, bases))


def _entry_context(function: Function) -> Context:
    defined = function.context
    return defined._replace(calls=(), loops=(), entry_points=(*defined.entry_points, function))


def _some_instance(m: Machine, cls: Class, site: Site) -> Instance:
    initializer = cls.find("__init__")
    if not isinstance(initializer, Function):
        return calls.instantiate(m, cls, Call(site, m.context, open=True))
    really_called = initializer.node in m.entered
    with m.within(_entry_context(initializer)):
        instance = calls.instantiate(m, cls, _call_from_outside(m, initializer, site))
    if not really_called:
        m.entered.pop(initializer.node, None)
    return instance


def _call_from_outside(m: Machine, function: Function, site: Site) -> Call:
    """Parameters are unknown, but an annotation may say that one is a model or a strategy."""
    call = Call(site, m.context, open=True)
    keywords: dict[str, Value] = {}
    for parameter in (*function.node.params.params, *function.node.params.kwonly_params):
        annotation = parameter.annotation and parameter.annotation.annotation
        if annotation and function.closure and (kind := _annotated_kind(m, function.closure, annotation)):
            keywords[parameter.name.value] = value = Unknown(Op.PARAMETER, name=parameter.name.value)
            opaque.take_role(m, value, kind, call)
    return Call(site, m.context, (), keywords, open=True)


def _annotated_kind(m: Machine, frame: Frame, annotation: cst.BaseExpression) -> Kind | None:
    if not isinstance(annotation, cst.Name | cst.Attribute):
        return None
    outer, m.frame = m.frame, frame
    named = expressions.evaluate(m, annotation)
    m.frame = outer
    if isinstance(named, External) and named.name.startswith("tf.data.Dataset"):
        return Kind.DATASET
    kind = registry.kind_of(named.name) if isinstance(named, External) else None
    return kind if kind in (Kind.MODEL, Kind.STRATEGY, Kind.SESSION) else None
