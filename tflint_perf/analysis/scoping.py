"""Whether something was made inside the scope of the strategy that later uses it."""

from __future__ import annotations

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import Context, Scope
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.domain.values import PathCondition, exclusive
from tflint_perf.analysis.program import Program


def is_outside(made_in: Context, scope: Scope, conditions: PathCondition) -> bool:
    """Whether, on a run that meets `conditions`, `made_in` is reached and is certainly not in `scope`."""
    if exclusive(made_in.conditions, conditions) or made_in.in_a_callers_scope:
        return False
    return all(_is_another(own.strategy, scope.strategy) for own in made_in.active_scopes(conditions))


def no_caller_could_hold(program: Program, made_in: Context, scope: Scope) -> bool:
    """A function with unseen callers is at fault only if it makes the strategy, or opens the scope, itself."""
    entries = set(made_in.entry_points)
    own = openings(program, scope.strategy)
    own += [] if strategies.is_of_unknown_kind(scope.strategy) else [scope.strategy]
    return not entries or any(entries <= set(made.context.entry_points) for made in own)


def openings(program: Program, strategy: Instance) -> list[Instance]:
    """The results of `strategy.scope()`."""
    return [opening for opening in program.created(Kind.SCOPE) if opening.get(Trait.STRATEGY) is strategy]


def nearest_opening(program: Program, scope: Scope, made: Instance) -> Scope:
    """A custom step's scope is the one that `run` opens; a `with` statement is the better place to point at."""
    found = [opening for opening in openings(program, scope.strategy) if opening.context.compatible(made.context)]
    if not found or any(opening.origin is scope.opened for opening in found):
        return scope
    return scope._replace(opened=min(found, key=lambda opening: abs(opening.serial - made.serial)).origin)


def _is_another(one: Instance, other: Instance) -> bool:
    known = all(strategies.distributes(s) and not strategies.is_of_unknown_kind(s) for s in (one, other))
    return known and one.origin.site != other.origin.site and one.context.compatible(other.context)
