"""Values with an identity: modules, functions, classes, dicts, and instances, TensorFlow's among them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.store import Changes, Mark, Namespace
from tflint_perf.analysis.domain.tags import Tag, Trait
from tflint_perf.analysis.domain.values import Choice, External, ListValue, PathCondition, Value

if TYPE_CHECKING:
    import libcst as cst

    from tflint_perf.analysis.domain.context import Call, Context
    from tflint_perf.source.tree import SourceTree

DefinitionKey = tuple[Path, str]
"""A file, and the qualified name of a function or class in it."""


class Module(Value):
    """A project module or package. Its code runs when a name is first read from it."""

    def __init__(self, path: Path, namespace: Namespace, imported_in: Context) -> None:
        self.path = path
        self.namespace = namespace
        self.imported_in = imported_in
        self.started = False
        self.stars: list[Value] = []


class Imported(Value):
    """A name bound by `from module import name`, looked up when first used."""

    def __init__(self, module: Module, name: str) -> None:
        self.module = module
        self.name = name


class Deferred(Imported):
    """A function or class, of a module that has not run, whose summary says that most calls of it can be skipped."""


ExitKind = Literal["end", "return", "break", "continue", "skipped"]


class Exit(NamedTuple):
    how: ExitKind
    guard: PathCondition
    changes: Changes
    value: Value


class Exits:
    """The ways out of a function or of a loop's iteration, each with the state in which it leaves."""

    def __init__(self, mark: Mark, conditions: PathCondition) -> None:
        self.mark = mark
        self.conditions = conditions
        self.taken: list[Exit] = []


class Frame:
    """The variables of one running function, class body, comprehension or module."""

    def __init__(self, tree: SourceTree, module: Module, namespace: Namespace, context: Context) -> None:
        self.tree = tree
        self.module = module
        self.namespace = namespace
        self.context = context
        self.parent: Frame | None = None
        self.function: Function | None = None
        self.defining: Class | None = None
        self.owner = ""
        """The qualified name of the outermost function around it, if there is one."""
        self.receiver: Value | None = None
        self.outer_names: dict[str, Namespace] = {}
        self.returns: Exits | None = None
        self.iteration_exits: Exits | None = None
        self.early_exits = 0
        self.yields: list[tuple[Value, Context]] = []
        self.events_at_yield = 0


class Binding(Enum):
    """What a decorator has made of a function."""

    PLAIN = auto()
    STATIC = auto()
    CLASS = auto()
    PROPERTY = auto()


class Function(Value):
    def __init__(self, node: cst.FunctionDef | cst.Lambda, name: str, frame: Frame, context: Context) -> None:
        self.node = node
        self.name = name
        self.tree = frame.tree
        self.module = frame.module
        self.context = context
        self.varies_with = frozenset(context.loops)
        self.method_of = frame.defining
        self.closure = frame.parent if frame.defining else frame
        outer = frame.defining or frame.function
        self.qualified_name: str = f"{outer.qualified_name}.{name}" if outer else name
        self.identity: DefinitionKey = (self.tree.path, self.qualified_name)
        self.owner: str = frame.owner or self.qualified_name
        """The outermost function around it, or itself: the definition that the index knows."""
        self.definition = None if frame.owner or name == "<lambda>" else self.identity
        self.defaults: dict[str, Value] = {}
        self.binding = Binding.PLAIN
        self.manages_context = False
        self.memoized = False
        self.decorated: Value = self
        """What its name is bound to, after decorators."""

    @property
    def site(self) -> Site:
        return Site(self.tree, self.node)


class Class(Value):
    def __init__(self, name: str, bases: list[Value], namespace: Namespace, frame: Frame, site: Site) -> None:
        self.name = name
        self.namespace = namespace
        self.site = site
        outer = frame.defining or frame.function
        self.qualified_name: str = f"{outer.qualified_name}.{name}" if outer else name
        self.definition: DefinitionKey | None = None if frame.owner else (site.tree.path, self.qualified_name)
        self.fields: list[str] = []
        # Keeping the last of each repeated base gives Python's order for the diamonds that real code has.
        chain = [a for base in bases for a in (base.ancestry if isinstance(base, Class) else [base])]
        self.ancestry: list[Value] = [self, *reversed(dict.fromkeys(reversed(chain)))]

    def find(self, name: str, after: Class | None = None) -> Value | None:
        """An attribute that the project defines on this class or a base."""
        start = self.ancestry.index(after) + 1 if after is not None and after in self.ancestry else 0
        for base in self.ancestry[start:]:
            if isinstance(base, Class) and name in base.namespace.values:
                return base.namespace.values[name]
        return None

    @property
    def foreign_bases(self) -> list[Value]:
        bases = (base for base in self.ancestry if not isinstance(base, Class))
        return [base for base in bases if not (isinstance(base, External) and base.name.startswith(_EMPTY_BASES))]


_EMPTY_BASES = ("builtins.object", "abc.", "typing.Generic", "typing.Protocol")


class Kind(Tag):
    """What an instance is to TensorFlow."""

    PLAIN = auto()
    MODEL = auto()
    LAYER = auto()
    MODULE = auto()
    VARIABLE = auto()
    OPTIMIZER = auto()
    CALLBACK = auto()
    STRATEGY = auto()
    SCOPE = auto()
    TAPE = auto()
    GRADIENTS = auto()
    DATASET = auto()
    ESTIMATOR = auto()
    CONFIG = auto()
    SESSION = auto()
    GRAPH = auto()
    PROFILE = auto()
    WRITER = auto()
    RECORD_IF = auto()
    ARGUMENTS = auto()
    EXIT_STACK = auto()


class Instance(Value):
    """An object, with the call that made it. Its namespace holds its attributes and its traits."""

    def __init__(
        self, kind: Kind, api: str, origin: Call, namespace: Namespace, serial: int, cls: Class | None
    ) -> None:
        self.serial = serial
        self.kind = kind
        self.api = api
        """The last name of the TensorFlow class or call behind it; empty where only its use shows what it is."""
        self.spelling = ""
        """That class's whole canonical name."""
        self.origin = origin
        self.namespace = namespace
        self.cls = cls
        self.varies_with = frozenset(origin.context.loops)
        self.arguments = origin
        """The call of TensorFlow's own constructor, which a subclass makes through `super`."""

    @property
    def context(self) -> Context:
        return self.origin.context

    def get(self, name: str | Trait) -> Value | None:
        return self.namespace.values.get(name)

    def overrides(self, name: str) -> bool:
        return self.cls is not None and self.cls.find(name) is not None

    def parts(self) -> Iterator[Instance]:
        """This object and the layers, models and variables that it holds, however deep."""
        queue: list[Value] = [self]
        seen = set(queue)
        for current in queue:
            held: list[Value] = []
            if isinstance(current, Instance):
                if current.kind not in WEIGHTED_KINDS and current is not self:
                    continue
                yield current
                held = list(current.namespace.values.values())
            elif isinstance(current, ListValue):
                held = current.items
            elif isinstance(current, DictValue):
                held = current.values
            for part in (part for value in held for part in value.possible() if part not in seen):
                seen.add(part)
                queue.append(part)


WEIGHTED_KINDS = frozenset({Kind.MODEL, Kind.LAYER, Kind.MODULE, Kind.VARIABLE})


def instances(value: Value | None, kind: Kind, conditions: PathCondition = frozenset()) -> list[Instance]:
    """The objects of one kind that `value` may be under `conditions`."""
    possible = value.possible(conditions) if value else []
    return [option for option in possible if isinstance(option, Instance) and option.kind is kind]


class DictValue(Value):
    """A dict. `others` holds the values whose keys are not known."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.others: list[Value] = []

    @property
    def entries(self) -> dict[Hashable, Value]:
        return self.namespace.values

    @property
    def values(self) -> list[Value]:
        return [*self.entries.values(), *self.others]


def leaves(value: Value, depth: int = 3) -> Iterator[Value]:
    """What a value may be, with containers opened."""
    for option in value.possible():
        if isinstance(option, ListValue | DictValue) and depth:
            for part in option.items if isinstance(option, ListValue) else option.values:
                yield from leaves(part, depth - 1)
        else:
            yield option


class Bound(Value):
    """A callable with its first arguments supplied: a method of an object, or a `functools.partial`."""

    def __init__(self, callee: Value, args: tuple[Value, ...], keywords: dict[str, Value] | None = None) -> None:
        self.callee = callee
        self.args = args
        self.keywords = keywords or {}

    @property
    def key(self) -> Hashable:
        return self if self.keywords else (self.callee.key, *(argument.key for argument in self.args))


class Method(Value):
    """A method that Python or TensorFlow provides."""

    def __init__(self, receiver: Value, name: str) -> None:
        self.receiver = receiver
        self.name = name

    @property
    def key(self) -> Hashable:
        return (self.receiver.key, self.name)


class DefaultFactory(Value):
    """A dataclass field whose default each instance makes anew."""

    def __init__(self, factory: Value) -> None:
        self.factory = factory


class Super(Value):
    def __init__(self, receiver: Value, after: Class) -> None:
        self.receiver = receiver
        self.after = after


class Traced(Value):
    """The result of `tf.function`. Without a `callee`, it is a decorator that waits for one."""

    METHODS = frozenset({"get_concrete_function", "__call__"})

    def __init__(self, callee: Value | None, origin: Call) -> None:
        self.callee = callee
        self.origin = origin
        self.varies_with = frozenset(origin.context.loops)
        self.concrete = False


def underlying(value: Value) -> Iterator[Value]:
    """Every wrapper and function that calling `value` may go through."""
    for option in value.possible():
        yield option
        if isinstance(option, Bound | Traced) and option.callee is not None:
            yield from underlying(option.callee)


def held_by(value: Value) -> Iterable[Value]:
    """What code that is given `value` can get from it in one step."""
    if isinstance(value, Instance):
        return value.namespace.values.values()
    if isinstance(value, ListValue):
        return value.items
    if isinstance(value, DictValue):
        return value.values
    if isinstance(value, Bound):
        return [value.callee, *value.args, *value.keywords.values()]
    if isinstance(value, Method):
        return [value.receiver]
    return value.possible() if isinstance(value, Choice) else ()
