"""What entering a context manager does to the context."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Context, Scope, Tracer
from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import PathCondition, Unknown, Value, join, provenance
from tflint_perf.analysis.interpreter import calls
from tflint_perf.analysis.naming import Guess

if TYPE_CHECKING:
    import libcst as cst

    from tflint_perf.analysis.interpreter.machine import Machine

_TRACKED = frozenset({Kind.TAPE, Kind.SESSION, Kind.GRAPH, Kind.PROFILE, Kind.WRITER, Kind.RECORD_IF})


class Suspended(Value):
    """A `contextlib.contextmanager` generator, stopped at each `yield` that it may reach."""

    def __init__(self, yields: list[tuple[Value, Context]], called_in: Context, afterwards: list[Event]) -> None:
        self.yields = yields
        self.afterwards = afterwards
        """The events after its last `yield`, which belong after the body of the `with`."""
        self.called_in = called_in


def enter(m: Machine, manager: Value, node: cst.CSTNode) -> Value:
    """Change `m.context` as the body of a `with` would find it, and return what `as` binds."""
    scopes: list[Scope] = []
    results: list[tuple[Value, PathCondition]] = []
    for option, guard in m.live(manager):
        result = option
        if isinstance(option, Suspended):
            result = _resume(m, option, guard, scopes)
        elif isinstance(option, Instance) and option.cls and (method := option.cls.find("__enter__")):
            result = calls.invoke(m, method, Call(m.site(node), m.here(), [option]))
        elif isinstance(option, Instance) and option.kind in _TRACKED:
            _track(m, option)
        else:
            scopes += _scopes_opened_by(m, option, guard, node)
        results.append((result, guard))
    if scopes:
        m.context = m.context._replace(scopes=tuple(scopes))
    return join(results)


def leave(m: Machine, manager: Value, node: cst.CSTNode) -> None:
    for option, _ in m.live(manager):
        if isinstance(option, Suspended) and option.afterwards:
            moved = set(option.afterwards)
            m.trace.events.sort(key=moved.__contains__)
        elif isinstance(option, Instance) and option.cls and (method := option.cls.find("__exit__")):
            calls.invoke(m, method, Call(m.site(node), m.here(), [option], open=True))


def enter_open_ended(m: Machine, manager: Value, node: cst.CSTNode) -> None:
    """Enter by a call, so that a scope stays open after the present statement."""
    scopes = [scope for option, guard in m.live(manager) for scope in _scopes_opened_by(m, option, guard, node)]
    m.open_ended_scopes = tuple(scopes) or m.open_ended_scopes


def _scopes_opened_by(m: Machine, manager: Value, guard: PathCondition, node: cst.CSTNode) -> list[Scope]:
    if isinstance(manager, Instance) and manager.kind is Kind.SCOPE:
        strategies = instances(manager.get(Trait.STRATEGY), Kind.STRATEGY)
        return [Scope(strategy, guard, manager.origin) for strategy in strategies]
    if isinstance(manager, Unknown) and _may_be_a_scope(manager):
        call = Call(m.site(node), m.here())
        return [Scope(m.create(Kind.STRATEGY, "Unseen", call), guard, call)]
    return []


def _may_be_a_scope(manager: Unknown) -> bool:
    """Code that the analysis cannot see may open a scope, so what is made inside must not be called unscoped."""
    for value in provenance(manager, limit=6):
        name = value.name.rpartition(".")[2]
        if name.lower().endswith("scope") and Guess.OTHER_SCOPE.fits(name):
            return False
        if Guess.STRATEGY_SCOPE.fits(name) or instances(value, Kind.STRATEGY):
            return True
    return False


def _track(m: Machine, manager: Instance) -> None:
    m.context = m.context._replace(managers=(*m.context.managers, manager))
    if manager.kind is Kind.GRAPH and m.context.tracer is None:
        m.context = m.context._replace(tracer=Tracer.GRAPH, traced_by=manager.origin)


def _resume(m: Machine, generator: Suspended, guard: PathCondition, scopes: list[Scope]) -> Value:
    outside = generator.called_in
    results = []
    for value, inside in generator.yields:
        taken = guard | (inside.branches - outside.conditions)
        if inside.scopes != outside.scopes:
            scopes += [scope._replace(guard=scope.guard | taken) for scope in inside.scopes]
        for manager in inside.managers[len(outside.managers) :]:
            _track(m, manager)
        results.append((value, taken))
    return join(results)
