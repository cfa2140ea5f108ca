"""The tables that the other modules of the API model fill, and the look-ups on them.

Patterns are regular expressions over canonical names. `tf.*X` stands for X in any submodule, which covers the
`experimental`, `contrib` and `tensorflow.python` homes that most classes have had.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tflint_perf.analysis import effects, library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Class, Instance, Kind, Method
from tflint_perf.analysis.domain.signals import Flag, Revealed, Signal
from tflint_perf.analysis.domain.values import NONE, External, Value

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

FunctionModel = Callable[["Machine", str, Call], Value]
MethodModel = Callable[["Machine", Instance, str, Call], Value]
AttributeModel = Callable[["Machine", Instance], Value]
_F = TypeVar("_F", bound=FunctionModel)
_M = TypeVar("_M", bound=MethodModel)
_A = TypeVar("_A", bound=AttributeModel)

ANY_METHOD = "*"
Emits = Sequence[Signal | Revealed | Flag]
"""The events that a model may emit and the kinds of object that it may make. Effect summaries start from these."""


class _Meaning(NamedTuple):
    pattern: str
    meaning: FunctionModel | Kind
    rank: int
    """0 for particular names. Broader patterns have higher ranks and are tried later."""


_meanings: list[_Meaning] = []
_methods: dict[tuple[Kind, str], MethodModel] = {}
_attributes: dict[tuple[Kind, str], AttributeModel] = {}
_emitted_by_names: dict[str, int] = defaultdict(int)
_emitted_by_words: dict[str, int] = defaultdict(int)


def _expanded(pattern: str) -> str:
    return pattern.replace(".*", r"\.(?:\w+\.)*")


def names(pattern: str, *emits: Signal | Revealed | Flag) -> None:
    """Say what code that spells a matching library name may do."""
    _emitted_by_names[_expanded(pattern)] |= effects.union(map(effects.bit, emits))


def words(spelled: str, *emits: Signal | Revealed | Flag) -> None:
    """The same for the index's words: `.attribute`, `keyword=`, `@decorator` and `def:method`."""
    for word in spelled.split():
        _emitted_by_words[word] |= effects.union(map(effects.bit, emits))


def emissions() -> tuple[dict[str, int], dict[str, int]]:
    """The summary of each pattern of names, and of each word."""
    return _emitted_by_names, _emitted_by_words


def function(pattern: str, rank: int = 0, emits: Emits = ()) -> Callable[[_F], _F]:
    def register(model: _F) -> _F:
        _meanings.append(_Meaning(_expanded(pattern), model, rank))
        if emits:
            names(pattern, *emits)
        return model

    return register


def declare_class(pattern: str, kind: Kind, rank: int = 0) -> None:
    """Calling or subclassing a matching name makes an instance of `kind`, whose `__init__` model then runs."""
    _meanings.append(_Meaning(_expanded(pattern), kind, rank))
    names(pattern, kind)


def method(kinds: Kind | Iterable[Kind], spelled: str, emits: Emits = ()) -> Callable[[_M], _M]:
    def register(model: _M) -> _M:
        for kind in [kinds] if isinstance(kinds, Kind) else kinds:
            _methods.update({(kind, name): model for name in spelled.split()})
        if emits:
            words(" ".join(f".{name}" for name in spelled.split()), *emits)
        return model

    return register


def attribute(kinds: Iterable[Kind], spelled: str) -> Callable[[_A], _A]:
    def register(model: _A) -> _A:
        _attributes.update({(kind, name): model for kind in kinds for name in spelled.split()})
        return model

    return register


@functools.cache
def _table() -> tuple[re.Pattern[str], list[_Meaning]]:
    ordered = sorted(_meanings, key=lambda entry: entry.rank)
    return re.compile("|".join(f"(?P<m{i}>{entry.pattern})" for i, entry in enumerate(ordered))), ordered


@functools.lru_cache(maxsize=20_000)
def _meaning(name: str) -> _Meaning:
    pattern, ordered = _table()
    found = pattern.fullmatch(name)
    assert found and found.lastgroup, "the broadest pattern takes every name"
    return ordered[int(found.lastgroup[1:])]


def best_known(candidates: Iterable[str]) -> str | None:
    """The most particular of the names that star imports could have supplied, if any means something."""
    ranked = [(rank, name) for name in candidates if (rank := _meaning(name).rank) < 2]
    return min(ranked, key=lambda entry: entry[0])[1] if ranked else None


def kind_of(name: str) -> Kind | None:
    meaning = _meaning(name).meaning
    return meaning if isinstance(meaning, Kind) else None


def kind_of_subclass(cls: Class) -> tuple[Kind, str]:
    for base in cls.foreign_bases:
        if isinstance(base, External) and (kind := kind_of(base.name)):
            return kind, base.name
    return Kind.PLAIN, ""


def call_external(m: Machine, callee: External, call: Call) -> Value:
    meaning = _meaning(callee.name).meaning
    if isinstance(meaning, Kind):
        instance = m.create(meaning, library_names.last(callee.name), call)
        instance.spelling = callee.name
        call_method(m, instance, "__init__", call)
        return instance
    owner, _, name = callee.name.rpartition(".")
    if call.args and isinstance(receiver := call.args[0], Instance) and receiver.cls and kind_of(owner):
        # `keras.Model.__init__(self, ...)`, the old way to call a base class.
        return call_method(m, receiver, name, Call(call.site, call.context, call.args[1:], call.keywords))
    return meaning(m, callee.name, call)


def has_method(kind: Kind, name: str) -> bool:
    return (kind, name) in _methods


def member(m: Machine, instance: Instance, name: str) -> Value | None:
    """An attribute that TensorFlow gives the instance, if the model has one."""
    if model := _attributes.get((instance.kind, name)):
        return model(m, instance)
    if (instance.kind, name) in _methods or ((instance.kind, ANY_METHOD) in _methods and name[0] != "_"):
        return Method(instance, name)
    return instance.get(name)


def call_method(m: Machine, instance: Instance, name: str, call: Call) -> Value:
    if name == "__init__":
        instance.arguments = call
        model = _methods.get((instance.kind, name))
        return model(m, instance, name, call) if model else NONE
    model = _methods.get((instance.kind, name)) or _methods.get((instance.kind, ANY_METHOD))
    return (model or _methods[Kind.PLAIN, "<other>"])(m, instance, name, call)
