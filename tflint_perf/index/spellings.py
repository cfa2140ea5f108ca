"""What a dotted chain in one file may mean: the effects of the libraries that it may name, and the project's words."""

from __future__ import annotations

import builtins
import functools
import re
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tflint_perf.analysis import effects, library_names, naming
from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Revealed
from tflint_perf.analysis.naming import Guess
from tflint_perf.index.records import Import

_NEVER_THE_PROJECTS = library_names.TENSORFLOW_PACKAGES | {"numpy"}
_WITHOUT_MODELS = sys.stdlib_module_names | {"absl", "numpy", "cv2", "matplotlib"}
"""Nothing in these has Keras's or TensorFlow's methods, so `re.compile` and `app.run` mean neither."""
_TRACED = effects.bit(TracedCall)
_GUESSED_KINDS = {
    "run": ((Guess.STRATEGY, Kind.STRATEGY), (Guess.SESSION, Kind.SESSION)),
    "experimental_run": ((Guess.STRATEGY, Kind.STRATEGY),),
    "scope": ((Guess.STRATEGY, Kind.STRATEGY),),
}
"""The methods for which the interpreter may guess the receiver's kind from its name."""


class Meaning(NamedTuple):
    signals: int
    words: tuple[str, ...]


class LibraryEffects:
    """The library models' declarations. They are plain data, so a cached copy spares importing the models.

    Files repeat each other's spellings, so every answer is kept.
    """

    def __init__(self, patterns: Mapping[str, int], words: Mapping[str, int], apis: Mapping[str, int]) -> None:
        self.words = words
        self._patterns = patterns
        self._apis = apis
        self._of_name = functools.cache(self._match)
        self._reexported = functools.cache(self._as_reexported)
        self.of_local = functools.cache(self._local)
        self.of_global = functools.cache(self._global)
        self.of_import = functools.cache(self._import)

    def _local(self, chain: str) -> Meaning:
        """A chain that starts at a function's variable or at the result of a call, or a keyword."""
        if chain[-1] == "=":
            return Meaning(self.words.get(chain, 0) | self.of_identifier(chain[:-1]), ())
        if chain[-1] == "(":
            return _called(self.of_local(chain[:-1]), chain)
        head, *rest = chain.split(".")
        signals = self._of_words(head, rest)
        # Only what is distinctive counts here: `layers.Embedding` and `self.tf.function`, but not `x.shape`.
        for position, part in enumerate(rest):
            if part in ("tf", "keras") or part[0].isupper():
                signals |= self._reexported(".".join(rest[position:]))
                break
        return Meaning(signals, tuple([f".{name}" for name in rest]))

    def _global(self, chain: str, is_defined: bool, stars: tuple[str, ...]) -> Meaning:
        """One that starts at a module's own name, a built-in, or a name from a star import or an unseen cell."""
        head, *rest = chain.split(".")
        signals = self._of_words(head, rest) | (self._reexported(chain[len(head) + 1 :]) if rest else 0)
        if not is_defined and hasattr(builtins, head):
            signals |= self._of_name(f"builtins.{chain}")
        elif not is_defined:
            starred = (library_names.canonical(f"{module}.{chain}") for module in stars)
            signals |= self._reexported(chain) | effects.union(map(self._of_name, starred))
        return Meaning(signals, _project_words(head, rest))

    def _import(self, chain: str, imported: str) -> Meaning:
        head, *rest = chain.split(".")
        name, package = imported + chain[len(head) :], imported.partition(".")[0]
        parts = name.strip(".").split(".")[-len(rest) - 1 :]
        signals = self._of_name(library_names.canonical(name)) | effects.union(map(self.of_identifier, (head, *parts)))
        if package in library_names.TENSORFLOW_PACKAGES:
            # `keras.Model.fit(self, ...)`
            signals |= self._of_words(head, rest) if len(parts) > 1 and parts[-2][:1].isupper() else 0
        elif package not in _WITHOUT_MODELS:
            signals |= self._of_words(head, rest) | self._reexported(".".join(parts))
        return Meaning(signals, () if package in _NEVER_THE_PROJECTS else (f"/{chain}" if rest else head,))

    def _of_words(self, head: str, rest: list[str]) -> int:
        signals = self.words.get(f".{rest[-1]}" if rest else head, 0) | self.of_identifier(head)
        for name in rest:
            signals |= self.of_identifier(name)
        for guess, kind in _GUESSED_KINDS.get(rest[-1], ()) if rest else ():
            signals |= effects.bit(Revealed(kind)) if not (head or rest[:-1]) or guess.fits(head, *rest[:-1]) else 0
        return signals

    def of_identifier(self, name: str) -> int:
        return self._apis.get(name, 0)

    def _as_reexported(self, tail: str) -> int:
        """A project module or variable may hand on a library or any part of one, as in `from .backend import tf`."""
        signals = self._of_name(f"tf.{tail}") | self._of_name(f"keras.{tail}")
        if rest := tail.partition(".")[2]:
            signals |= self._of_name(library_names.canonical(tail)) | self._reexported(rest)
        return signals

    @functools.cached_property
    def _any_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(self._patterns))

    @functools.cached_property
    def _each_pattern(self) -> list[tuple[re.Pattern[str], int]]:
        return [(re.compile(pattern), mask) for pattern, mask in self._patterns.items()]

    def _match(self, name: str) -> int:
        if not self._any_pattern.fullmatch(name):
            return 0
        return effects.union(mask for pattern, mask in self._each_pattern if pattern.fullmatch(name))


def _called(meaning: Meaning, chain: str) -> Meaning:
    _, dot, name = chain[:-1].rpartition(".")
    return Meaning(meaning.signals, (*meaning.words, f"({name}")) if dot else meaning


def _project_words(head: str, rest: list[str]) -> tuple[str, ...]:
    return (head, *[mark + name for name in rest for mark in ".:"])


class Spellings:
    """Of one file."""

    def __init__(self, library: LibraryEffects, imports: Iterable[Import], defined: Iterable[str]) -> None:
        self._library = library
        self._defined = frozenset(defined)
        self._stars: tuple[str, ...] = ()
        self.aliases: dict[str, set[str]] = {}
        """What each imported name may stand for. A relative import keeps a leading dot."""
        for module, level, name, alias in imports:
            if name == "*":
                self._stars += () if level else (module,)
            elif name or alias:
                full = ".".join(filter(None, (module, name)))
                self.aliases.setdefault(alias or name, set()).add("." + full if level else full)
            else:
                self.aliases.setdefault(top := module.partition(".")[0], set()).add(top)
        self.of_local = library.of_local
        self.of_global = functools.cache(self._global)

    def _global(self, chain: str) -> Meaning:
        if chain[0] == "@":
            last = chain[1:].rpartition(".")[2]
            signals, words = self._undecorated(chain[1:])
            signals |= _TRACED if naming.names_a_tracing_decorator(last) else 0
            return Meaning(signals | self._library.words.get(f"@{last}", 0), words)
        signals, words = self._undecorated(chain)
        # What `tf.function(f)` returns is a value, which may be called in any loop.
        return Meaning(signals | effects.looped(_TRACED) if signals & _TRACED else signals, words)

    def _undecorated(self, chain: str) -> Meaning:
        head = chain.partition(".")[0]
        if chain.startswith("def:"):
            return Meaning(self._library.words.get(chain, 0) | self._library.of_identifier(chain[4:]), ())
        if not head or chain[-1] == "=":
            return self.of_local(chain)
        if chain[-1] == "(":
            meaning = self._undecorated(chain[:-1])
            return meaning if head in self.aliases else _called(meaning, chain)
        if head not in self.aliases:
            return self._library.of_global(chain, head in self._defined, self._stars)
        meanings = [self._library.of_import(chain, imported) for imported in self.aliases[head]]
        return Meaning(effects.union(each.signals for each in meanings), max(each.words for each in meanings))
