"""Distribution strategies, their scopes and `run`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Scope
from tflint_perf.analysis.domain.events import Created, StrategyRun
from tflint_perf.analysis.domain.objects import DictValue, Instance, Kind
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import ALWAYS, FALSE, NONE, ListValue, Unknown, Value, join
from tflint_perf.analysis.interpreter import calls, containers, managers
from tflint_perf.analysis.models import data, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

registry.declare_class(
    r"tf.*(Mirrored|MultiWorkerMirrored|CollectiveAllReduce|TPU|OneDevice|ParameterServer|CentralStorage|)"
    r"Strategy(V[12])?",
    Kind.STRATEGY,
)
registry.declare_class(
    r"tf.*(NcclAllReduce|HierarchicalCopyAllReduce|AllReduceCrossDeviceOps|ReductionToOneDevice)", Kind.CONFIG
)

registry.words(".distribute_strategy ._distribution_strategy", Kind.STRATEGY)


@registry.method(Kind.STRATEGY, "__init__")
def _init(m: Machine, strategy: Instance, name: str, call: Call) -> Value:
    m.emit(Created(call, strategy))
    return NONE


@registry.function(r"tf.*get_strategy", emits=[Kind.STRATEGY])
def _current(m: Machine, name: str, call: Call) -> Value:
    if not call.context.scopes and call.context.in_a_callers_scope:
        return m.create(Kind.STRATEGY, "", call)
    return _strategy_in(m, call)


@registry.function(r"tf.*has_strategy", emits=[Kind.STRATEGY])
def _has_strategy(m: Machine, name: str, call: Call) -> Value:
    """Where the callers are not in sight, this test is the evidence that one of them holds a scope."""
    if call.context.scopes:
        return Unknown(Op.CALL)
    return Unknown(Op.HAS_STRATEGY) if call.context.entry_points else FALSE


@registry.function(r"tf.*in_cross_replica_context", emits=[Kind.STRATEGY])
def _in_cross_replica_context(m: Machine, name: str, call: Call) -> Value:
    """Helpers ask this to open a scope only where none is open yet."""
    return Unknown(Op.CALL) if call.context.scopes else FALSE


@registry.attribute([Kind.MODEL], "distribute_strategy _distribution_strategy")
def _strategy_of_model(m: Machine, model: Instance) -> Value:
    return _strategy_in(m, model.origin)


def _strategy_in(m: Machine, call: Call) -> Value:
    if call.context.scopes:
        return join((scope.strategy, scope.guard) for scope in call.context.scopes)
    return m.process.values.setdefault(Trait.DEFAULT_STRATEGY, m.create(Kind.STRATEGY, "Default", call))


@registry.method(Kind.STRATEGY, "scope", emits=[Kind.SCOPE])
def _scope(m: Machine, strategy: Instance, name: str, call: Call) -> Value:
    scope = m.announce(Kind.SCOPE, "scope", call)
    m.set(scope, Trait.STRATEGY, strategy)
    return scope


@registry.method(Kind.SCOPE, "__enter__")
def _enter(m: Machine, scope: Instance, name: str, call: Call) -> Value:
    managers.enter_open_ended(m, scope, call.site.node)
    return NONE


@registry.method(Kind.SCOPE, "__exit__")
def _exit(m: Machine, scope: Instance, name: str, call: Call) -> Value:
    m.open_ended_scopes = ()
    return NONE


@registry.function(r"tf.*experimental_set_strategy", emits=[Kind.SCOPE])
def _set_strategy(m: Machine, name: str, call: Call) -> Value:
    m.open_ended_scopes = tuple(
        Scope(option if isinstance(option, Instance) else m.create(Kind.STRATEGY, "Unseen", call), guard, call)
        for option, guard in m.live(call.first("strategy"))
        if option is not NONE
    )
    return NONE


@registry.method(Kind.STRATEGY, "run experimental_run_v2 experimental_run", emits=[StrategyRun])
def _run(m: Machine, strategy: Instance, name: str, call: Call) -> Value:
    step, args, keywords = call.first("fn"), call.given(1, "args") or ListValue("tuple", []), call.given(2, "kwargs")
    event = StrategyRun(call, strategy, step, [])
    m.emit(event)
    given = args.items if isinstance(args, ListValue) and args.exact else None
    if name == "experimental_run" and len(call.args) > 1:
        given = [containers.element(m, args)]
    named = {str(key): value for key, value in keywords.entries.items()} if isinstance(keywords, DictValue) else {}
    tapes = (*m.context.managers, m.create(Kind.TAPE, "replica", call))  # A notional tape, for `tf.gradients`.
    with m.within(m.context._replace(scopes=(Scope(strategy, ALWAYS, call),), replica=call, managers=tapes)):
        inner = Call(call.site, m.context, given or (), named, open=given is None)
        result, event.activations = calls.followed(m, step, inner)
    return result if isinstance(result, ListValue) else m.fresh(result, value_kind=ValueKind.TENSOR)


@registry.method(
    Kind.STRATEGY,
    "experimental_distribute_dataset distribute_datasets_from_function experimental_distribute_datasets_from_function",
    emits=[Kind.DATASET],
)
def _distribute(m: Machine, strategy: Instance, name: str, call: Call) -> Value:
    source = call.first("dataset", "dataset_fn")
    if name.endswith("function"):
        source = calls.call_with(m, source, call, [Unknown()])
    return data.stage(m, "distribute", source, call)
