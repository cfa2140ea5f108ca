"""What a rule's check yields, and the pieces of a trail."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import Call, Context, Loop, Scope, Site
from tflint_perf.analysis.domain.events import Event
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.steps import BATCH_HOOKS
from tflint_perf.rule_api.costs import Cost

Step = tuple[Site, str]


@dataclass(eq=False, repr=False)
class Diagnosis:
    """A mistake at `call`. A rule may yield several for one place; the worst is reported, and its fix sees all."""

    call: Call
    message: str
    trail: Sequence[Step] = ()
    events: Sequence[Event] = ()
    """The events that it rests on, for the rule's fix. If real callers overrule one's context, it is withdrawn."""
    facts: Mapping[str, str | int | bool | None] = field(default_factory=dict)
    """Plain data for the rule's fix, and for its verdict in `confirm`."""
    detail: object = None
    """Anything else that the rule's fix needs."""
    cost: Cost | None = None
    """Where it differs from the rule's."""


class Switched(NamedTuple):
    """A place that would be a mistake, but for a switch that the user controls."""

    call: Call


class NoFix(NamedTuple):
    """What a rule's `fix.plan` returns in place of a `Fix`."""

    reason: str


def call_steps(context: Context, after: Context | None = None) -> list[Step]:
    """The calls that lead to `context`, outermost first; with `after`, only those made since then."""
    shared = 0
    for mine, theirs in zip(context.calls, after.calls if after else (), strict=False):
        if mine is not theirs:
            break
        shared += 1
    real = (call for call in context.calls[shared:] if call.call.site.node is not call.function.node)
    return [(call.call.site, f"calls `{call.function.qualified_name}`") for call in real]


def loop_steps(loop: Loop, context: Context, note: str = "called on every iteration of this loop") -> list[Step]:
    return [
        (loop.site, f"`{loop.hook}` is called again and again" if loop.hook else note),
        *call_steps(context, loop.context),
    ]


def how_often(loop: Loop) -> str:
    """For a message. A library's own loop is not one that the user can see."""
    if loop.hook is None:
        return "on every iteration of a loop"
    return "for every batch" if loop.hook in (*BATCH_HOOKS, "__getitem__") else "for every request"


def scope_steps(scope: Scope, note: str = "the strategy's scope opens here") -> list[Step]:
    return [(scope.opened.site, note), *strategy_steps(scope.strategy)]


def strategy_steps(strategy: Instance) -> list[Step]:
    if strategies.is_of_unknown_kind(strategy):
        return []
    return [(strategy.origin.site, f"the {strategies.name_of(strategy)} is made here")]
