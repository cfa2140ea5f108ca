"""The interpreter's state, and the one way in which it follows alternatives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Activation, Call, Context, Scope, Site
from tflint_perf.analysis.domain.events import Created, Event
from tflint_perf.analysis.domain.objects import Class, DictValue, Exit, ExitKind, Exits, Frame, Instance, Kind
from tflint_perf.analysis.domain.store import Changes, Store
from tflint_perf.analysis.domain.symbols import Symbols
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import (
    Choice,
    ListKind,
    ListValue,
    PathCondition,
    Unknown,
    Value,
    exclusive,
    guarded,
    join,
)
from tflint_perf.analysis.interpreter.call_cache import CallCache
from tflint_perf.analysis.interpreter.call_history import CallHistory
from tflint_perf.analysis.interpreter.environment import Library, Sources
from tflint_perf.analysis.interpreter.process import Process
from tflint_perf.analysis.interpreter.pruning import Pruner
from tflint_perf.analysis.interpreter.trace import Trace

if TYPE_CHECKING:
    import libcst as cst


_FEW_VARIANTS = 4

Alternative = tuple[PathCondition, Callable[[], Value | None]]
"""A guard and the code to follow under it. The code returns None if control does not come out of its end."""


class Machine:
    """One run of the abstract interpreter, from one entry module."""

    frame: Frame

    def __init__(self, sources: Sources, library: Library, entry_module: Path, pruner: Pruner) -> None:
        self.sources = sources
        self.library = library
        self.pruner = pruner
        self.store = Store()
        self.symbols = Symbols()
        self.process = Process(entry_module)
        self.trace = Trace()
        self.call_cache = CallCache()
        self.history = CallHistory()
        self.calls_left = 0
        self.context = Context()
        self.open_ended_scopes: tuple[Scope, ...] = ()
        """A strategy scope that was entered by a call, not by `with`."""
        self.followed: list[Activation] | None = None
        """Collects the calls made directly from the present one, where a model wants to report them."""

    def site(self, node: cst.CSTNode) -> Site:
        return Site(self.frame.tree, node)

    def here(self) -> Context:
        """The context to record for something that happens now."""
        if self.open_ended_scopes and not self.context.scopes:
            return self.context._replace(scopes=self.open_ended_scopes)
        return self.context

    def emit(self, event: Event) -> None:
        self.trace.events.append(event)
        self.call_cache.invalidate()
        if self.pruner.focus.is_notable(event):
            self.history.note(event)

    def create(self, kind: Kind, api: str, call: Call, cls: Class | None = None) -> Instance:
        self.trace.kinds.add(kind)
        self.process.instances_made += 1
        return Instance(kind, api, call, self.store.namespace(), self.process.instances_made - 1, cls)

    def announce(self, kind: Kind, api: str, call: Call) -> Instance:
        """Create an object that rules ask about."""
        instance = self.create(kind, api, call)
        self.emit(Created(call, instance))
        return instance

    def new_list(self, kind: ListKind, items: Iterable[Value] = (), *, exact: bool = True) -> ListValue:
        made = ListValue(kind, items, exact=exact)
        made.born = self.store.clock
        return made

    def new_dict(self) -> DictValue:
        return DictValue(self.store.namespace())

    def set(self, instance: Instance, name: str | Trait, value: Value) -> None:
        self.store.write(instance.namespace, name, value)

    def fresh(self, *operands: Value, value_kind: ValueKind = ValueKind.OPAQUE, op: Op = Op.CALL) -> Unknown:
        """The result of code that the analysis does not follow, which may differ on every iteration."""
        return Unknown(op, operands, value_kind=value_kind, varies_with=frozenset(self.context.loops))

    def assume(self, guard: PathCondition) -> None:
        if guard:
            calls, loops, conditions, *rest = self.context
            self.context = tuple.__new__(Context, (calls, loops, conditions | guard, *rest))  # Quicker than `_replace`.

    def each(self, value: Value, action: Callable[[Value], Value]) -> Value:
        """Apply `action`, which may have effects, to every possibility of `value`."""
        if not isinstance(value, Choice):
            return action(value)
        before, options = self.context, self.live(value)
        if len(options) == 1:
            self.assume(options[0][1])
            result: Value | None = guarded(action(options[0][0]), options[0][1] - before.conditions)
        else:
            result = self.fork([(guard, partial(action, option)) for option, guard in options])
        self.context = before
        return result or Unknown()

    def map(self, value: Value, action: Callable[[Value], Value]) -> Value:
        """A quicker `each`, for an action without effects."""
        if not isinstance(value, Choice):
            return action(value)
        return join((action(option), guard) for option, guard in self.live(value))

    def live(self, value: Value) -> Sequence[tuple[Value, PathCondition]]:
        """The options of `value` that can occur on this path."""
        conditions = self.context.conditions
        options = [option for option in value.options if not exclusive(option[1], conditions)]
        return options[:_FEW_VARIANTS] if self.history.is_exhausted else options

    def fork(self, alternatives: Sequence[Alternative]) -> Value | None:
        """Follow each alternative from the present state, then merge the states and results of those that finish."""
        before, early_exits, scopes = self.context, self.frame.early_exits, self.open_ended_scopes
        opened: list[Scope] = []
        finished: list[tuple[Context, Changes, Value]] = []
        mark = self.store.open()
        for guard, follow in alternatives:
            self.context, self.open_ended_scopes = before, scopes
            self.assume(guard)
            if (result := follow()) is not None:
                finished.append((self.context, self.store.changes(mark), result))
                if self.open_ended_scopes is not scopes:
                    opened += [scope._replace(guard=scope.guard | guard) for scope in self.open_ended_scopes]
            self.store.undo(mark)
        self.store.close(mark)
        self.context, self.open_ended_scopes = before, tuple(opened) or scopes
        if not finished:
            return None

        shared = frozenset.intersection(*(context.conditions for context, _, _ in finished))
        if shared != before.conditions:
            required = frozenset.intersection(*(context.required for context, _, _ in finished))
            if len(finished) < len(alternatives) and early_exits == self.frame.early_exits:
                required |= shared - before.conditions
            self.context = before._replace(conditions=shared, required=required)
        self.store.merge([(context.branches - shared, changes) for context, changes, _ in finished])
        if shared == before.conditions and all(result is finished[0][2] for _, _, result in finished):
            return finished[0][2]
        return join((result, context.branches - before.conditions) for context, _, result in finished)

    def branch(
        self, test: Value, if_true: Callable[[], Value | None], if_false: Callable[[], Value | None]
    ) -> Value | None:
        true, false = self.symbols.sides(test, self.context.conditions)
        if true is None or false is None:
            return if_false() if true is None else if_true()
        return self.fork([(true, if_true), (false, if_false)])

    def leave(self, exits: Exits, how: ExitKind, value: Value) -> None:
        """Record a `return`, `break` or `continue`, or the end of the body."""
        self.frame.early_exits += 1
        exits.taken.append(Exit(how, self.context.branches - exits.conditions, self.store.changes(exits.mark), value))

    def rejoin(self, exits: Exits) -> None:
        """Carry on from the merged state of every exit taken."""
        if len(exits.taken) == 1 and exits.taken[0].how == "end":
            self.store.close(exits.mark)
            return
        self.store.undo(exits.mark)
        self.store.close(exits.mark)
        self.store.merge([(taken.guard, taken.changes) for taken in exits.taken])

    @contextmanager
    def within(self, context: Context) -> Iterator[None]:
        before, self.context = self.context, context
        try:
            yield
        finally:
            self.context = before

    @contextmanager
    def inside(self, frame: Frame, context: Context, followed: list[Activation] | None = None) -> Iterator[None]:
        """Run code of another frame."""
        before = getattr(self, "frame", frame), self.context, self.followed
        self.frame, self.context, self.followed = frame, context, followed
        try:
            yield
        finally:
            self.frame, self.context, self.followed = before
