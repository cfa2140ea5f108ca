"""Where the program is when something happens: its calls, loops, strategy scope and branch conditions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis.domain.tags import Op, Tag, ValueKind
from tflint_perf.analysis.domain.values import ALWAYS, Condition, Iteration, PathCondition, Unknown, Value, exclusive
from tflint_perf.analysis.naming import Guess

if TYPE_CHECKING:
    import libcst as cst

    from tflint_perf.analysis.domain.objects import Function, Instance
    from tflint_perf.source.tree import SourceTree

FEW_ITERATIONS = 4
"""Up to this many iterations are stages or warm-up, not a training loop."""
_SHORT_LOOPS = (Guess.FOLDS, Guess.SPLITS, Guess.WHOLE_SETS)
_MOST_WHOLE_RUNS = 1000
"""Nobody has more folds, seeds or models than this, and so many "epochs" on new data are steps."""


class Site(NamedTuple):
    tree: SourceTree
    node: cst.CSTNode


class Loop(Iteration):
    """One execution of a `for`, `while` or comprehension."""

    def __init__(
        self, site: Site, context: Context, source: Value | None, trip_count: int | None, header: Sequence[cst.CSTNode]
    ) -> None:
        super().__init__()
        self.site = site
        self.context = context
        self.source = source
        """What a `for` iterates over."""
        self.trip_count = trip_count
        self.bounds = [source] if source else []
        """The values that decide its trip count."""
        self._header = header
        self.can_break = False
        self.continues_under: list[PathCondition] = []
        self.cleared: set[str] = set()
        """The variables and attributes that this iteration has so far set to None."""
        self.replaced: set[Value] = set()
        """Objects that a variable held before the first iteration and that the body rebinds, or that it drops."""

    @cached_property
    def names(self) -> list[str]:
        """The identifiers in its header."""
        return self.site.tree.identifiers(self._header).split()

    @property
    def hook(self) -> str | None:
        """The function's name, if this is a library's own loop around a request handler or a batch hook."""
        name = getattr(self.site.node, "name", None)
        return None if name is None else str(name.value)

    def sounds_like(self, guess: Guess) -> bool:
        """Whether its header's names say what it goes over. A trip count that contradicts them wins."""
        is_too_long = guess in _SHORT_LOOPS and (self.trip_count or 0) > _MOST_WHOLE_RUNS
        return not is_too_long and guess.heads(*self.names)

    def repeats(self, context: Context) -> bool:
        """Whether another iteration can follow one that got to `context`. None follows a retry that succeeded."""
        if any(holds and self._picks_one_iteration(test) for test, holds in context.conditions):
            return False
        return any(not exclusive(guard, context.conditions) for guard in self.continues_under)

    def _picks_one_iteration(self, test: Value) -> bool:
        """Whether `test` is like `step == 10`, on this loop's own counter."""
        if not (isinstance(test, Unknown) and test.op is Op.EQUAL):
            return False
        moving = [side for side in test.operands if self in side.varies_with]
        return len(moving) == 1 and isinstance(moving[0], Unknown) and moving[0].value_kind is ValueKind.COUNTER

    def tests_before(self, context: Context) -> list[Value]:
        """The tests that decide, within an iteration, whether control gets to `context`."""
        return [test for test, _ in context.branches - self.context.conditions if not isinstance(test, Iteration)]

    def is_invariant(self, value: Value, context: Context) -> bool:
        """Whether code at `context` meets the same `value` on every iteration."""
        picked = Condition(self, True) in context.conditions
        return not picked and self not in value.varies_with and value not in self.replaced


def total_trip_count(loops: Iterable[Loop]) -> float:
    """How often the innermost body runs; infinite where a bound is not known."""
    counts = [math.inf if loop.trip_count is None else loop.trip_count for loop in loops]
    return 0 if 0 in counts else math.prod(counts)


def many_iterations(loops: Iterable[Loop]) -> bool:
    return total_trip_count(loops) > FEW_ITERATIONS


class Activation:
    """One call of a project function."""

    def __init__(self, function: Function, call: Call, arguments: Mapping[str, Value]) -> None:
        self.function = function
        self.call = call
        self.arguments = arguments
        self.returns = True
        """False if it can only raise, as an abstract method does."""


class Scope(NamedTuple):
    """A strategy whose scope is open, where `guard` holds."""

    strategy: Instance
    guard: PathCondition
    opened: Call


class Tracer(Tag):
    """What is turning the code into a graph."""

    FUNCTION = auto()
    KERAS = auto()
    DATASET = auto()
    GRAPH = auto()


class Context(NamedTuple):
    calls: tuple[Activation, ...] = ()
    loops: tuple[Loop, ...] = ()
    conditions: PathCondition = ALWAYS
    required: PathCondition = ALWAYS
    """The conditions whose other side raises. They hold on every run that works."""
    scopes: tuple[Scope, ...] = ()
    """The alternatives for the innermost strategy scope."""
    replica: Call | None = None
    """The `strategy.run`, `fit` or Estimator that runs this code on each replica of `scopes`."""
    tracer: Tracer | None = None
    traced_by: Call | None = None
    managers: tuple[Instance, ...] = ()
    """Open gradient tapes, sessions, graphs, profiles and summary conditions."""
    entry_points: tuple[Function, ...] = ()
    """The functions that nothing called, and that the analysis entered with unknown arguments to get here."""

    @property
    def branches(self) -> PathCondition:
        """The conditions that a working run may or may not meet."""
        return self.conditions - self.required

    @property
    def in_a_callers_scope(self) -> bool:
        """Whether `has_strategy()` was found true, so that code out of sight holds a scope."""
        return any(holds and test.op is Op.HAS_STRATEGY for test, holds in self.conditions)

    def repeating_loops(self) -> list[Loop]:
        return [loop for loop in self.loops if loop.repeats(self)]

    def compatible(self, *others: Context) -> bool:
        return not any(exclusive(self.conditions, other.conditions) for other in others)

    def active_scopes(self, conditions: PathCondition = ALWAYS) -> list[Scope]:
        """The scopes that can be open here on a run that also meets `conditions`."""
        conditions |= self.conditions
        return [scope for scope in self.scopes if not exclusive(scope.guard, conditions)]


class Call:
    """A call with its evaluated arguments."""

    __slots__ = ("args", "context", "keywords", "open", "site")

    def __init__(
        self,
        site: Site,
        context: Context,
        args: Sequence[Value] = (),
        keywords: Mapping[str, Value] | None = None,
        *,
        open: bool = False,
    ) -> None:
        self.site = site
        self.context = context
        self.args = args
        self.keywords = keywords or {}
        self.open = open
        """It also has `*` or `**` arguments whose content is not known."""

    def given(self, position: int | None, *names: str) -> Value | None:
        """An argument that is visibly passed."""
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def argument(self, position: int | None, *names: str) -> Value | None:
        """An argument, or None only if it is certainly absent."""
        return self.given(position, *names) or (Unknown() if self.open else None)

    def first(self, *names: str) -> Value:
        return self.given(0, *names) or Unknown()

    @property
    def values(self) -> tuple[Value, ...]:
        return (*self.args, *self.keywords.values())

    def at(self, context: Context) -> Call:
        return Call(self.site, context, self.args, self.keywords, open=self.open)
