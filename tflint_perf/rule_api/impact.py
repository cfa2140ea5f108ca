"""How much a maintainer would gain from a finding: how often its line runs, times what each run wastes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis.domain.context import Context
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import MISSING, Condition, Unknown, provenance, whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import IMPACTS, Impact
from tflint_perf.rule_api.costs import Cost, Fixed, PerCall
from tflint_perf.rule_api.surroundings import preview_reason

MEDIUM_SECONDS = 10
HIGH_SECONDS = 60
"""The time that one run of the program must waste for each impact."""
_UNKNOWN_TRIP_COUNT = 1000
_UNKNOWN_PERIOD = 100


class Rating(NamedTuple):
    impact: Impact
    reason: str

    @property
    def rank(self) -> int:
        return IMPACTS.index(self.impact)


def rate(cost: Cost, context: Context, program: Program) -> Rating:
    """The lowest of what the evidence allows."""
    rating = Rating(*cost) if isinstance(cost, Fixed) else _by_frequency(cost, context)
    return min((rating, *_limits(cost, context, program)), key=lambda each: each.rank)


def group_of(context: Context) -> str | None:
    """A key for the step or loop that `context` is in: its function, or its innermost loop if that is nearer."""
    if not context.loops:
        return None
    loop = context.loops[-1]
    tree, node = loop.site if len(loop.context.calls) == len(context.calls) else context.calls[-1].function.site
    return f"{tree.path}:{tree.span(node).line}"


def _by_frequency(cost: PerCall, context: Context) -> Rating:
    loops = context.repeating_loops()
    counts = [loop.trip_count for loop in loops]
    periods = [period for period in _periods(context) if period != 1]
    period = math.prod(each or _UNKNOWN_PERIOD for each in periods)
    runs = math.prod(_UNKNOWN_TRIP_COUNT if count is None else count for count in counts) / period
    seconds = runs * cost.seconds
    if None in counts and not periods:
        seconds = max(seconds, MEDIUM_SECONDS)  # Nothing says that the loop is short.
    impact: Impact = "high" if seconds >= HIGH_SECONDS else "medium" if seconds >= MEDIUM_SECONDS else "low"

    if None not in counts and None not in periods:
        bound = "up to" if any(loop.can_break for loop in loops) else "about"
        return Rating(impact, f"{bound} {_rounded(runs)} {cost.noun} in all")
    if isinstance(loops[-1].site.node if loops else None, cst.FunctionDef):
        return Rating(impact, "on every request")
    if periods:
        return Rating(
            impact, f"once in {period:,} iterations" if None not in periods else "only every so many iterations"
        )
    if (inner := counts[-1]) is not None:
        return Rating(impact, f"about {_rounded(inner)} {cost.noun} for each iteration of an outer loop")
    return Rating(impact, "on every iteration of an inner loop" if len(loops) > 1 else "on every iteration of a loop")


def _rounded(count: float) -> str:
    return f"{max(int(float(f'{count:.2g}')), 1):,}" if count < 1e15 else "endless"


def _periods(context: Context) -> Iterator[int | None]:
    """The 100 of each `if step % 100 == 0` on the way, or None where the period is not known."""
    for test, holds in context.branches:
        if not isinstance(test, Unknown) or not test.varies_with:
            continue
        # `if not step % 100` tests the remainder itself, and is passed where that is false.
        remainder = test.operands[0] if test.op is Op.EQUAL and holds else None if holds else test
        if isinstance(remainder, Unknown) and remainder.op is Op.MODULO:
            yield abs(whole_number(remainder.operands[1]) or 0) or None


def _limits(cost: Cost, context: Context, program: Program) -> Iterator[Rating]:
    if isinstance(cost, PerCall):
        yield Rating(cost.at_most, cost.why_no_more)
    flags = [flag for condition in context.branches if (flag := _flag_left_off(condition))]
    for flag in sorted(flags, key=lambda flag: flag.name):
        # A library's parameter is for its users to pass, where a script's own is not.
        if context.entry_points or flag.default_in != program.entry_module:
            yield Rating("medium", f"only where a caller passes `{flag.name}`")
        else:
            yield Rating("low", f"no caller passes the `{flag.name}` that leads here")
    if isinstance(cost, PerCall) and context.loops:
        if reason := preview_reason(context):
            yield Rating("low", reason)
        if context.loops[-1] in program.loops_of_whole_trainings:
            yield Rating("low", "each iteration also runs a whole training loop")


def _flag_left_off(condition: Condition) -> Unknown | None:
    """The parameter whose default, which is still in place, would take the other side of this branch."""
    test, holds = condition
    if test.literal is MISSING or bool(test.literal) == holds:
        return None
    defaults = (part for part in provenance(test, limit=3) if isinstance(part, Unknown) and part.default_in)
    return next((default for default in defaults if isinstance(default.literal, bool | str)), None)
