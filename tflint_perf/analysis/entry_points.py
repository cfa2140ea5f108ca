"""Runs an entry module, then its entry points: the functions in it that nothing called."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis.domain.context import Call, Context, Site, Tracer
from tflint_perf.analysis.domain.events import ApplyGradients, Fit, StrategyRun
from tflint_perf.analysis.domain.objects import (
    Binding,
    Class,
    Frame,
    Function,
    Instance,
    Kind,
    underlying,
)
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, Unknown, Value
from tflint_perf.analysis.focus import Focus
from tflint_perf.analysis.interpreter import attributes, calls, expressions, imports
from tflint_perf.analysis.interpreter.environment import Sources
from tflint_perf.analysis.interpreter.machine import Machine
from tflint_perf.analysis.interpreter.pruning import Demand, Pruner
from tflint_perf.analysis.interpreter.trace import Trace
from tflint_perf.analysis.models import handlers, library, opaque, registry

CALLS_PER_ENTRY_POINT = 10_000
CALLS_PER_MODULE = 30_000
_STEPS = (StrategyRun, Fit, ApplyGradients)
_TRACES_ITS_HOOKS = re.compile(r"(tf_agents|orbit|official|acme|sonnet|opennmt|tensorflow_\w+)\.")
_HOOK = re.compile(r"_[a-z]\w*|\w+_step")
_CALLED_BY_KERAS = frozenset({"call", "train_step", "test_step", "predict_step", "compute_loss"})


class Job(NamedTuple):
    entry_module: Path
    entry_points: Mapping[str, int]
    """The place in line of each definition that is worth entering."""
    focus: Focus
    causes: int | None
    """The summaries' bits that make another module's closure worth entering. None follows and enters everything."""


def run(sources: Sources, job: Job, demand: Demand) -> Trace:
    m = Machine(sources, library, job.entry_module, Pruner(job.focus, demand, enabled=job.causes is not None))
    m.calls_left = CALLS_PER_ENTRY_POINT
    imports.run_module(m, imports.module_at(m, job.entry_module))
    budget = CALLS_PER_MODULE
    waiting: list[tuple[int, Function]] = []
    tried: set[cst.CSTNode] = set()
    while True:
        waiting += [(place, f) for f in m.process.defined if (place := _place_in_line(m, job, f)) is not None]
        m.process.defined.clear()
        waiting = [(place, f) for place, f in waiting if f.node not in tried and f.identity not in m.trace.called]
        if not waiting:
            return m.trace
        _, function = min(waiting, key=lambda entry: entry[0])
        tried.add(function.node)
        allowed = m.calls_left = max(min(CALLS_PER_ENTRY_POINT, budget), 2)
        events = len(m.trace.events)
        _enter(m, function, function.method_of)
        if function.method_of and any(isinstance(event, _STEPS) for event in m.trace.events[events:]):
            for inherited in _inherited_loops(m, function.method_of):
                _enter(m, inherited, function.method_of)
        budget -= allowed - m.calls_left


def _place_in_line(m: Machine, job: Job, function: Function) -> int | None:
    path = function.tree.path
    if path == job.entry_module and function.owner in job.entry_points:
        return job.entry_points[function.owner]
    # The index does not know a function that is defined in a loop, or in syntax that is too new for `ast`.
    summary = m.sources.summary((path, function.owner))
    is_wanted = summary is None or job.causes is None or (path != job.entry_module and summary & job.causes)
    return len(job.entry_points) if is_wanted else None


def _inherited_loops(m: Machine, cls: Class) -> list[Function]:
    """The public methods of base classes that may be where the loop around a subclass's step is."""
    bases = (base for base in cls.ancestry[1:] if isinstance(base, Class))
    methods = (found for base in bases for member in base.namespace.values.values() for found in underlying(member))
    return [
        method
        for method in methods
        if isinstance(method, Function)
        and (method.name == "__call__" or not method.name.startswith("_"))
        and method.identity not in m.trace.called
        and _has_a_loop(m, method)
    ]


def _has_a_loop(m: Machine, function: Function) -> bool:
    m.sources.note_entered((function.tree.path, function.owner))
    return any(type(node) in (cst.For, cst.While) for node in function.tree.walk(function.node))


def _enter(m: Machine, function: Function, cls: Class | None) -> None:
    """Call `function` as unseen code might. It stays out of `Trace.called`, which is for real calls."""
    assert function.closure is not None
    m.open_ended_scopes = ()
    site = function.site
    with m.inside(function.closure, _entry_context(function)):
        if cls is not None and function.name == "__init__":
            _some_instance(m, cls, site)
            return
        callee = function.decorated
        if cls is not None:
            instance = m.process.newest.get(cls) or _some_instance(m, cls, site)
            m.assume(instance.context.conditions)
            if instance.kind in (Kind.LAYER, Kind.MODEL) and function.name in _CALLED_BY_KERAS:
                m.context = m.context._replace(tracer=Tracer.KERAS)
            elif _is_a_frameworks_hook(cls, function.name):
                m.context = m.context._replace(tracer=Tracer.GRAPH)
            callee = attributes.load(m, instance, function.name, function.node)
        if function.binding is not Binding.PROPERTY:
            with m.within(handlers.context_of(m, function)):
                calls.followed(m, callee, _call_from_outside(m, function, site))
    m.trace.called.discard(function.identity)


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
    really_called = initializer.identity in m.trace.called
    with m.within(_entry_context(initializer)):
        instance = calls.instantiate(m, cls, _call_from_outside(m, initializer, site))
    if not really_called:
        m.trace.called.discard(initializer.identity)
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
    with m.inside(frame, m.context):
        named = expressions.evaluate(m, annotation)
    if isinstance(named, External) and named.name.startswith("tf.data.Dataset"):
        return Kind.DATASET
    kind = registry.kind_of(named.name) if isinstance(named, External) else None
    return kind if kind in (Kind.MODEL, Kind.STRATEGY, Kind.SESSION) else None
