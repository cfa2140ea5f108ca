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


class LibraryEffects:
    """The library models' declarations. They are plain data, so a cached copy spares importing the models."""

    def __init__(self, patterns: Mapping[str, int], words: Mapping[str, int], apis: Mapping[str, int]) -> None:
        self.words = words
        self._patterns = patterns
        self._apis = apis
        self.of_name = functools.cache(self._of_name)
        self.of_identifier = functools.cache(self._of_identifier)

    @functools.cached_property
    def _any_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(self._patterns))

    @functools.cached_property
    def _each_pattern(self) -> list[tuple[re.Pattern[str], int]]:
        return [(re.compile(pattern), mask) for pattern, mask in self._patterns.items()]

    def _of_name(self, name: str) -> int:
        if not self._any_pattern.fullmatch(name):
            return 0
        return effects.union(mask for pattern, mask in self._each_pattern if pattern.fullmatch(name))

    def _of_identifier(self, name: str) -> int:
        """What a name means wherever it stands, with the guesses that the interpreter may make from it."""
        mask = self._apis.get(name, 0)
        mask |= effects.bit(Revealed(Kind.STRATEGY)) if Guess.STRATEGY.fits(name) else 0
        return mask | (effects.bit(Revealed(Kind.SESSION)) if Guess.SESSION.fits(name) else 0)


class Meaning(NamedTuple):
    signals: int
    words: tuple[str, ...]


class Spellings:
    """Of one file."""

    def __init__(self, library: LibraryEffects, imports: Iterable[Import], defined: Iterable[str]) -> None:
        self._library = library
        self._defined = frozenset(defined)
        self._stars: list[str] = []
        self.aliases: dict[str, set[str]] = {}
        """What each imported name may stand for. A relative import keeps a leading dot."""
        for module, level, name, alias in imports:
            if name == "*":
                self._stars.append(module)
            elif name or alias:
                full = ".".join(filter(None, (module, name)))
                self.aliases.setdefault(alias or name, set()).add("." + full if level else full)
            else:
                self.aliases.setdefault(top := module.partition(".")[0], set()).add(top)
        self.meaning = functools.cache(self._meaning)

    def _meaning(self, chain: str, is_local: bool) -> Meaning:
        """`is_local` says that the chain starts at a variable of the function."""
        library = self._library
        if chain[-1] == "=":
            return Meaning(library.words.get(chain, 0) | library.of_identifier(chain[:-1]), ())
        if chain[0] == "@":
            last = chain[1:].rpartition(".")[2]
            signals, words = self._plain(chain[1:], is_local)
            signals |= _TRACED if naming.names_a_tracing_decorator(last) else 0
            return Meaning(signals | library.words.get(f"@{last}", 0), words)
        signals, words = self._plain(chain, is_local)
        # What `tf.function(f)` returns is a value, which may be called in any loop.
        return Meaning(signals | effects.looped(signals & _TRACED), words)

    def _plain(self, chain: str, is_local: bool) -> Meaning:
        library = self._library
        head, *rest = chain.split(".")
        signals = effects.union(map(library.of_identifier, (head, *rest)))
        method = library.words.get(f".{rest[-1]}" if rest else head, 0)
        attributes = tuple(f".{name}" for name in rest)
        if is_local or not head:
            return Meaning(signals | method | self._through_a_variable(rest), attributes)
        project_words = (head, *attributes, *(f":{name}" for name in rest))
        if head not in self.aliases:
            if head not in self._defined:
                signals |= self._of_unbound(head, chain)
            return Meaning(signals | method | self._through_a_reexport(rest), project_words)
        words: tuple[str, ...] = ()
        for imported in self.aliases[head]:
            name, package = imported + chain[len(head) :], imported.partition(".")[0]
            parts = name.strip(".").split(".")
            signals |= library.of_name(library_names.canonical(name)) | library.of_identifier(parts[-len(rest) - 1])
            if package not in _NEVER_THE_PROJECTS:
                words = project_words
            if package in library_names.TENSORFLOW_PACKAGES:
                signals |= method if len(parts) > 1 and parts[-2][:1].isupper() else 0
            elif package not in _WITHOUT_MODELS:
                signals |= method | self._through_a_reexport(parts[-len(rest) - 1 :])
        return Meaning(signals, words)

    def _of_unbound(self, head: str, chain: str) -> int:
        """A built-in, or a name from a star import or a cell that cannot be seen."""
        if hasattr(builtins, head):
            return self._library.of_name(f"builtins.{chain}")
        starred = (library_names.canonical(f"{module}.{chain}") for module in self._stars)
        return effects.union(map(self._library.of_name, starred)) | self._through_a_reexport(chain.split("."))

    def _through_a_reexport(self, parts: list[str]) -> int:
        """A project module or variable may hand on a library or any part of one, as in `from .backend import tf`."""
        tails = (".".join(parts[start:]) for start in range(len(parts)))
        names = (name for tail in tails for name in (library_names.canonical(tail), f"tf.{tail}", f"keras.{tail}"))
        return effects.union(map(self._library.of_name, names))

    def _through_a_variable(self, parts: list[str]) -> int:
        """Only what is distinctive counts here: `layers.Embedding` and `self.tf.function`, but not `x.shape`."""
        start = next((at for at, part in enumerate(parts) if part in ("tf", "keras") or part[:1].isupper()), None)
        return 0 if start is None else self._through_a_reexport(parts[start:])
