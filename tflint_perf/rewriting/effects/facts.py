"""What an expression may be. Unlike the interpreter's values, a set of facts leaves no possibility out."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple


class Sort(Enum):
    UNKNOWN = auto()
    NONE = auto()
    FLAG = auto()
    NUMBER = auto()
    TEXT = auto()
    ARRAY = auto()
    TENSOR = auto()
    VARIABLE = auto()
    SHAPE = auto()
    SEQUENCE = auto()
    MAPPING = auto()
    DATASET = auto()
    LIBRARY = auto()
    """A name that is imported from outside the project, or a builtin."""
    OBJECT = auto()
    """An instance of a library's class."""
    METHOD = auto()
    """An attribute, of which nothing is known, of its `owner`."""
    MODULE = auto()
    CLASS = auto()
    INSTANCE = auto()
    FUNCTION = auto()


class Fact(NamedTuple):
    sort: Sort
    name: str = ""
    """A library's canonical name, a method's name, a module's path, or a constant's `repr`."""
    node: ast.AST | None = None
    """The definition of a function or class, or the expression that made an object, container or array."""
    dtype: str | None = None
    steady: bool = False
    """A number takes only a few values in a run; an array or tensor only a few shapes, and a sequence few lengths."""
    rows: int | None = None
    """The length of an array's first axis."""
    items: tuple[Facts, ...] = ()
    """What a container holds or a dataset yields."""
    exact: bool = False
    """The items are in order, one for each place."""
    owner: Fact | None = None
    frame: Frame | None = None
    """The call in which a nested function was defined."""
    feeds: frozenset[str] = frozenset()
    """The inputs that it comes from, if it is a Python or NumPy value now and would be a tensor in the graph."""


Facts = tuple[Fact, ...]


class Frame:
    """One call of a function, or the code that is to be traced."""

    def __init__(
        self,
        function: ast.AST | None,
        arguments: Mapping[str, Facts] | None = None,
        *,
        closure: Frame | None = None,
        caller: Frame | None = None,
        inputs: Mapping[ast.AST, str] | None = None,
    ) -> None:
        self.function = function
        self.arguments = arguments or {}
        self.closure = closure
        self.open: tuple[ast.AST | None, ...] = (*(caller.open if caller else ()), function)
        self.inputs: Mapping[ast.AST, str] = inputs or (closure.inputs if closure else {})
        """The expressions that Python evaluates and passes to the graph, each with a label."""


UNKNOWN: Facts = (Fact(Sort.UNKNOWN),)
NONE: Facts = (Fact(Sort.NONE, steady=True),)
TENSOR: Facts = (Fact(Sort.TENSOR),)
NUMBER: Facts = (Fact(Sort.NUMBER),)
FLAG: Facts = (Fact(Sort.FLAG, steady=True),)
TEXT: Facts = (Fact(Sort.TEXT),)

SCALARS = (Sort.NONE, Sort.FLAG, Sort.NUMBER, Sort.TEXT)
TENSORS = (Sort.TENSOR, Sort.VARIABLE)
CONTAINERS = (Sort.SEQUENCE, Sort.MAPPING)
OPAQUE = (Sort.UNKNOWN, Sort.METHOD)
"""The sorts that say nothing of what a value is."""
PART = "[]"
"""Ends the label of an item of an input, as opposed to the whole input."""
_MAX_FACTS = 16
_MAX_NESTING = 4


def union(groups: Iterable[Iterable[Fact]]) -> Facts:
    found = tuple(dict.fromkeys(fact for group in groups for fact in group))
    if len(found) > _MAX_FACTS:
        found = tuple(dict.fromkeys(fact._replace(name="") if fact.sort in SCALARS else fact for fact in found))
    return found if len(found) <= _MAX_FACTS else (*found[: _MAX_FACTS - 1], *UNKNOWN)


def sequence(*items: Facts, exact: bool = False, steady: bool = False, node: ast.AST | None = None) -> Facts:
    kept = tuple(item if _nesting(item) < _MAX_NESTING else UNKNOWN for item in items)
    return (Fact(Sort.SEQUENCE, node=node, items=kept, exact=exact, steady=steady or exact),)


def _nesting(facts: Facts) -> int:
    return max((1 + _nesting(item) for fact in facts for item in fact.items), default=0)


def must_be(facts: Facts, *sorts: Sort) -> bool:
    return bool(facts) and all(fact.sort in sorts for fact in facts)


def may_be(facts: Iterable[Fact], *sorts: Sort) -> bool:
    """Whether one of the possibilities is known to be of these sorts."""
    return any(fact.sort in sorts for fact in facts)


def leaves(facts: Facts) -> Iterator[Fact]:
    """The possibilities, with containers opened."""
    for fact in facts:
        if fact.sort in CONTAINERS:
            yield from (leaf for item in fact.items for leaf in leaves(item))
        else:
            yield fact


def feeds_of(*groups: Facts) -> frozenset[str]:
    return frozenset(label for facts in groups for leaf in (*facts, *leaves(facts)) for label in leaf.feeds)


def fed(facts: Facts, label: str) -> Facts:
    """The facts of an expression once it is an input of a graph."""
    marked = []
    for fact in facts:
        if fact.sort in CONTAINERS:
            fact = fact._replace(items=tuple(fed(item, label.removesuffix(PART) + PART) for item in fact.items))
        elif fact.sort in (Sort.ARRAY, Sort.UNKNOWN, Sort.METHOD) or (fact.sort is Sort.NUMBER and not fact.steady):
            fact = fact._replace(feeds=frozenset({label}))
        marked.append(fact)
    return tuple(marked)


def is_steady(facts: Facts) -> bool:
    sized = (Sort.UNKNOWN, Sort.METHOD, Sort.NUMBER, Sort.TEXT, Sort.ARRAY, Sort.TENSOR, Sort.SHAPE, *CONTAINERS)
    return all((fact.steady or fact.sort not in sized) and all(map(is_steady, fact.items)) for fact in facts)


def element(facts: Facts) -> Facts:
    """What iterating gives."""
    return union(_element(fact) for fact in facts)


def _element(fact: Fact) -> Facts:
    if fact.sort in (Sort.SEQUENCE, Sort.DATASET):
        return union(fact.items)
    if fact.sort in (Sort.ARRAY, *TENSORS):
        return (fact._replace(sort=Sort.TENSOR if fact.sort is Sort.VARIABLE else fact.sort, rows=None),)
    if fact.sort is Sort.SHAPE:
        return (Fact(Sort.NUMBER, steady=True),)
    if fact.sort is Sort.NONE:
        return ()
    return (Fact(Sort.UNKNOWN, feeds=parts_of(fact.feeds)),)


def parts_of(labels: frozenset[str]) -> frozenset[str]:
    """The labels for what is taken out of inputs that may be containers."""
    return frozenset(label.removesuffix(PART) + PART for label in labels)


def unpacked(facts: Facts, position: int, count: int) -> Facts:
    return union(f.items[position] if f.exact and len(f.items) == count else _element(f) for f in facts)


def whole_number(facts: Facts) -> int | None:
    """The one value that it has."""
    is_one = len(facts) == 1 and facts[0].sort is Sort.NUMBER and facts[0].name.lstrip("-").isdigit()
    return int(facts[0].name) if is_one else None
