"""What an expression may be at run time.

Every value is one possibility, except `Choice`, which holds several, each with the branch conditions it needs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from tflint_perf.analysis.domain.tags import Op, ValueKind

if TYPE_CHECKING:
    from pathlib import Path

    from tflint_perf.analysis.domain.context import Call
    from tflint_perf.analysis.domain.objects import DefinitionKey, Instance

MAX_OPTIONS = 24
"""A value with more possibilities than this is widened to unknown."""
MAX_TERM_SIZE = 300
"""So is one whose derivation or nesting, written out as a tree, is larger than this."""
_KEEP_OPERANDS = frozenset(
    {Op.ATTRIBUTE, Op.SUBSCRIPT, Op.ITEM, Op.ITER, Op.ZIP, Op.ENUMERATE, Op.RANGE, Op.SLICE, Op.WEIGHTS}
)


class Condition(NamedTuple):
    """A branch test and the side taken. Equal tests are one object, so two `if`s on one flag agree."""

    test: Value
    holds: bool

    @property
    def opposite(self) -> Condition:
        return Condition(self.test, not self.holds)


PathCondition = frozenset[Condition]
ALWAYS: Final[PathCondition] = frozenset()


def exclusive(one: PathCondition, other: PathCondition) -> bool:
    """Whether no single run can satisfy both guards."""
    if len(other) < len(one):
        one, other = other, one
    for test, holds in one:  # noqa: SIM110 (a generator would double the time of this, the most called function)
        if (test, not holds) in other:
            return True
    return False


class _Missing(Enum):
    MISSING = auto()


MISSING: Final = _Missing.MISSING


class Value:
    op = Op.SYMBOL
    name = ""
    """What the source calls it, where that is known."""
    varies_with: frozenset[Value] = frozenset()
    """The loops on whose next iteration this may be something else."""
    layers: frozenset[Value] = frozenset()
    """For a tensor, the notable Keras layers that it came through."""
    term_size = 1
    literal: object = MISSING
    """The Python constant that the source gives, even where the user may set another."""

    @property
    def options(self) -> tuple[tuple[Value, PathCondition], ...]:
        return ((self, ALWAYS),)

    @property
    def key(self) -> Hashable:
        """Equal for values that are certainly the same."""
        return self

    def possible(self, conditions: PathCondition = ALWAYS) -> list[Value]:
        """The possibilities that can occur under `conditions`."""
        return [self]


class Choice(Value):
    def __init__(self, options: tuple[tuple[Value, PathCondition], ...]) -> None:
        self._options = options
        literal, varies_with, layers, term_size = options[0][0].literal, Value.varies_with, Value.layers, 1
        for value, guard in options:
            if value.literal != literal:
                literal = MISSING
            if value.varies_with:
                varies_with |= value.varies_with
            if value.layers:
                layers |= value.layers
            term_size += value.term_size
            for test, _ in guard:
                if isinstance(test, Iteration):
                    varies_with |= test.varies_with
        self.literal, self.varies_with, self.layers, self.term_size = literal, varies_with, layers, term_size

    def possible(self, conditions: PathCondition = ALWAYS) -> list[Value]:
        return [value for value, guard in self._options if not (conditions and exclusive(guard, conditions))]

    @property
    def options(self) -> tuple[tuple[Value, PathCondition], ...]:
        return self._options

    @cached_property
    def key(self) -> Hashable:
        return tuple((value.key, guard) for value, guard in self._options)


class Iteration(Value):
    """One iteration of a loop. As a condition, it marks a value that each iteration picks anew, such as `models[i]`."""

    def __init__(self) -> None:
        self.varies_with = frozenset({self})


class Const(Value):
    """A constant that no user setting changes, so branches on it are decided."""

    def __init__(self, literal: object) -> None:
        self.literal = literal

    @property
    def key(self) -> Hashable:
        return (type(self.literal), self.literal)


NONE: Final = Const(None)
TRUE: Final = Const(True)
FALSE: Final = Const(False)


class Unknown(Value):
    """A symbol. It remembers how it was derived, which tells a user's switch from a tensor or the Estimator mode."""

    made: Call | None = None
    """The call that returned it."""
    layer: Instance | None = None
    """The layer or model whose call returned it."""
    is_python_index = False
    """It picks from a list or a dict inside a `tf.function`, as a tensor could not."""
    default_in: Path | None = None
    """The file of the function whose parameter has it as its default."""
    is_an_option = False
    """It is the default of a command-line option."""
    role: Instance | None = None
    """The TensorFlow object that its use has shown it to be."""
    skipped: DefinitionKey | None = None
    """The definition whose call, not followed, returned it."""

    def __init__(
        self,
        op: Op = Op.SYMBOL,
        operands: tuple[Value, ...] = (),
        *,
        name: str = "",
        value_kind: ValueKind = ValueKind.OPAQUE,
        literal: object = MISSING,
        varies_with: frozenset[Value] = frozenset(),
    ) -> None:
        self.op = op
        self.operands = operands
        self.name = name
        self.value_kind = value_kind
        self.literal = literal
        layers, term_size = Value.layers, 1
        for operand in operands:
            if (more := operand.varies_with) and more is not varies_with:
                varies_with = varies_with | more if varies_with else more
            if (more := operand.layers) and more is not layers:
                layers = layers | more if layers else more
            term_size += operand.term_size
        self.varies_with = varies_with
        self.layers = layers
        if op is Op.CALL:
            term_size = 1
        elif term_size > MAX_TERM_SIZE and op not in _KEEP_OPERANDS:
            self.op, self.operands, term_size = Op.WIDENED, (), 1
        self.term_size = term_size


NO_RETURN: Final = Unknown(Op.EXIT)
"""The result of a call such as `sys.exit`."""


def configurable(name: str, literal: object) -> Unknown:
    """A constant that people edit, or a flag's default: branches on it count as possible both ways."""
    return Unknown(Op.CONFIGURABLE, name=name, literal=literal)


class External(Value):
    """A name from outside the project, in the one spelling of `library_names.canonical`."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def key(self) -> Hashable:
        return self.name


ListKind = Literal["list", "tuple", "generator"]


class ListValue(Value):
    """A tuple, list, set or iterator. Unless `exact`, the items are a sample, in no order."""

    is_filtered = False
    """It comes from a comprehension with an `if`."""

    def __init__(self, kind: ListKind, items: Iterable[Value], *, exact: bool = True) -> None:
        self.kind = kind
        self.items: list[Value] = []
        self.exact = exact
        self.length: int | None = None
        self.born = 0
        for item in items:
            self.add(item)

    def add(self, item: Value) -> None:
        if item.term_size > MAX_TERM_SIZE:
            item = Unknown(Op.WIDENED, (item,))
        self.items.append(item)
        self.term_size += item.term_size
        if item.varies_with:
            self.varies_with |= item.varies_with
        if item.layers:
            self.layers |= item.layers

    @property
    def size(self) -> int | None:
        return len(self.items) if self.exact else self.length


def guarded(value: Value, guard: PathCondition) -> Value:
    return join([(value, guard)]) if guard else value


def join(alternatives: Iterable[tuple[Value, PathCondition]]) -> Value:
    """One value that is each alternative under its guard."""
    merged: dict[Hashable, tuple[Value, PathCondition]] = {}
    for alternative, outer in alternatives:
        for value, inner in alternative.options:
            if inner and outer and exclusive(inner, outer):
                continue
            guard, key = inner | outer if inner else outer, value.key
            if known := merged.get(key):
                guard &= known[1]
            merged[key] = (value, guard)
    options = list(merged.values())
    if len(options) > 1:
        options = _with_one_unknown(options)
    if not options or len(options) > MAX_OPTIONS:
        return Unknown(Op.EITHER, tuple(value for value, _ in options))
    if len(options) == 1 and not options[0][1]:
        return options[0][0]
    return Choice(tuple(options))


def without_none(value: Choice) -> Value:
    """Using None as an object raises, so on a run that works the value is one of the others."""
    others = [option for option in value.options if option[0].key != NONE.key]
    return value if len(others) == len(value.options) else join(others)


def either(values: Iterable[Value]) -> Value:
    return join((value, ALWAYS) for value in values)


def _with_one_unknown(options: list[tuple[Value, PathCondition]]) -> list[tuple[Value, PathCondition]]:
    """Unknowns that nothing tells apart become one, which keeps choices small."""
    blanks = [(v, guard) for v, guard in options if isinstance(v, Unknown) and v.literal is MISSING and not v.role]
    if len(blanks) < 2:
        return options
    value_kinds = {value.value_kind for value, _ in blanks}
    value_kind = value_kinds.pop() if len(value_kinds) == 1 else ValueKind.OPAQUE
    blank = Unknown(Op.EITHER, tuple(value for value, _ in blanks), value_kind=value_kind)
    shared = frozenset.intersection(*(guard for _, guard in blanks))
    return [*(option for option in options if option not in blanks), (blank, shared)]


def provenance(value: Value, limit: int = 200) -> Iterator[Value]:
    """`value` and what it was derived from or holds, nearest first."""
    queue, seen = [value], {value}
    for current in queue:
        yield current
        parts: Iterable[Value] = ()
        if isinstance(current, Unknown):
            parts = current.operands
        elif isinstance(current, ListValue):
            parts = current.items
        elif isinstance(current, Choice):
            parts = current.possible()
        for part in parts:
            if part not in seen and len(queue) < limit:
                seen.add(part)
                queue.append(part)


def whole_number(value: Value | None) -> int | None:
    literal = None if value is None else value.literal
    return literal if isinstance(literal, int) and not isinstance(literal, bool) else None


def is_number(value: Value) -> bool:
    return type(value.literal) in (int, float)


def is_none(value: Value | None) -> bool:
    """Whether an argument is absent, or None as the source stands."""
    return value is None or value.literal is None
