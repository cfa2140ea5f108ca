"""Effect summaries: spreads what each definition may do to those that use its name, within a file and across imports.

Names are resolved through the file's imports. An attribute of an unknown object may be any method or stored value of
that name in the files that the file imports, directly or not. So a file's summaries do not depend on who imports it,
and are shared by all entry modules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from tflint_perf.analysis import effects
from tflint_perf.index.records import Definition
from tflint_perf.project.project import Component, Project
from tflint_perf.project.references import References, Referent


class FileSummaries:
    def __init__(self, definitions: list[Definition], chains: dict[str, Referent]) -> None:
        self.definitions = definitions
        self.chains = chains
        self.masks = [0] * len(definitions)
        self.words: dict[str, int] = {}
        """The summary of each word as the file sees it, where that is not empty."""
        self.published: dict[str, int] = {}
        """The part that it adds to the attributes which its importers see."""

    @cached_property
    def by_name(self) -> dict[str, int]:
        """Of functions and classes, unless a statement binds the name too. "" stands for the module's statements."""
        named: dict[str, int] = defaultdict(int)
        variables = {word for each in self.definitions if each.kind == "variable" for word in each.binds}
        for definition, mask in zip(self.definitions, self.masks, strict=True):
            if definition.kind != "variable" and definition.name not in variables:
                is_class = definition.kind == "class"
                named[definition.name] |= mask | (self.words.get(definition.binds[0], 0) if is_class else 0)
        return dict(named)

    @cached_property
    def method_words(self) -> dict[str, set[str]]:
        """The words by which the file refers to each `.method`, on `self` or on other objects."""
        found: dict[str, set[str]] = defaultdict(set)
        for word in (word for each in self.definitions for word in each.uses if word[0] in ".#"):
            found[word[word.rindex(".") :]].add(word)
        return found


class Summaries:
    def __init__(self, project: Project, version: Callable[[Path], str], earlier: Summaries | None = None) -> None:
        """`version` changes with a file and all that it imports. What `earlier` has for the same version is reused."""
        self._version = version
        self._by_version: dict[str, dict[Path, FileSummaries]] = {}
        self._earlier: dict[str, dict[Path, FileSummaries]] = earlier._by_version if earlier else {}
        self._project = project
        self._references = References(project)
        self._files: dict[Path, FileSummaries] = {}
        self._solved: set[Component] = set()
        self._attributes: dict[str, dict[int, int]] = defaultdict(dict)
        """For each attribute, its summary in each component that defines it, by the component's bit."""
        self._on_import: dict[Component, int] = {}

    def of(self, path: Path) -> FileSummaries:
        if path not in self._files:
            for component in self._project.components_below(path, self._solved):
                self._solve(component)
        return self._files[path]

    def on_import(self, path: Path) -> int:
        """What the statements of the file, and of all that it imports, may do."""
        self.of(path)
        return self._on_import[self._project.component(path)]

    def methods(self, path: Path, wanted: int) -> dict[str, int]:
        """The methods that the file can reach by name and that may do any of `wanted`, with what they may do."""
        self.of(path)
        reach = self._project.component(path).reach
        found = ((word, effects.named(self._attribute(word, reach))) for word in self._attributes if word[0] == ".")
        return {word: mask for word, mask in found if mask & wanted}

    def unseen(self, path: Path, methods: dict[str, int]) -> int:
        """What `methods` may do beyond what the file, which calls some of them, knows of them."""
        file = self.of(path)
        found = 0
        for name in methods.keys() & file.method_words.keys():
            for word in file.method_words[name]:
                known = file.words.get(word, 0)
                found |= methods[name] & ~(effects.named(known) | known)
        return found

    def _attribute(self, word: str, reach: int) -> int:
        return effects.union(mask for home, mask in self._attributes[word].items() if home & reach)

    def _solve(self, component: Component) -> None:
        version = self._version(component.paths[0])
        if (files := self._earlier.get(version)) is None:
            self._compute(component)
        else:
            self._files.update(files)
            for word, mask in (bound for file in files.values() for bound in file.published.items()):
                self._publish(word, mask, component)
        self._by_version[version] = {path: self._files[path] for path in component.paths}
        own = (self._files[path].by_name.get("", 0) for path in component.paths)
        self._on_import[component] = effects.union((*own, *map(self._on_import.__getitem__, component.imports)))
        self._solved.add(component)

    def _compute(self, component: Component) -> None:
        """Import cycles make this a fixed point."""
        for path in component.paths:
            index = self._project.index(path)
            chains = {word: self._references.resolve(path, word[1:]) for word in index.words if word[0] == "/"}
            self._files[path] = FileSummaries(index.outline.definitions, {w: to for w, to in chains.items() if any(to)})
        is_growing = True
        while is_growing:
            grown = [path for path in component.paths if self._spread(path, component)]
            is_growing = bool(grown) and len(component.paths) > 1

    def _spread(self, path: Path, component: Component) -> bool:
        """Returns whether any summary grew."""
        file = self._files[path]
        words, grew = file.words, self._import_into(path, component)
        is_growing = grew or not any(file.masks)
        while is_growing:
            is_growing = False
            for position, definition in enumerate(file.definitions):
                mask = _summary(definition, words)
                if mask != file.masks[position]:
                    file.masks[position], grew = mask, True
                    for word in definition.binds:
                        is_growing |= self._bind(file, word, mask, component)
                    # Code that makes an instance must be followed, or the method's calls would find no object.
                    for word in _owners(definition.name):
                        is_growing |= self._bind(file, word, effects.as_maker(mask), component)
        return grew

    def _import_into(self, path: Path, component: Component) -> bool:
        index, file, grew = self._project.index(path), self._files[path], False
        words = file.words
        for word in self._attributes.keys() & index.words:
            grew |= _add(words, word, self._attribute(word, component.reach))
        for word, (members, attributes) in file.chains.items():
            masks = [self._files[home].words.get(name, 0) for home, name in members if home in self._files]
            masks += [self._attribute(each, component.reach) for each in attributes if each in self._attributes]
            grew |= _add(words, word, effects.union(masks))
        for entry in index.header.imports:
            source = self._project.modules.resolve(path, entry.module, entry.level) if entry.name else None
            if source is None or source not in self._files:
                continue
            theirs = self._files[source].words
            if entry.name == "*":
                for word in [word for word in theirs if word[0] not in ".(:#/"]:
                    grew |= _add(words, word, theirs[word])
            elif mask := theirs.get(entry.name):
                grew |= _add(words, entry.alias or entry.name, mask)
                grew |= bool(entry.alias) and self._bind(file, f":{entry.alias}", mask, component)
        return grew

    def _bind(self, file: FileSummaries, word: str, mask: int, component: Component) -> bool:
        mask = effects.as_named(mask) if word[0] in ".(" else mask
        if word[0] in ".(:" and _add(file.published, word, mask):
            self._publish(word, mask, component)
        return _add(file.words, word, mask)

    def _publish(self, word: str, mask: int, component: Component) -> None:
        homes = self._attributes[word]
        homes[component.bit] = homes.get(component.bit, 0) | mask


def _summary(definition: Definition, words: dict[str, int]) -> int:
    once = in_loops = 0
    for word in words.keys() & definition.uses:
        if word in definition.repeats:
            in_loops |= words[word]
        else:
            once |= words[word]
    mask = definition.signals | once | effects.looped(in_loops)
    return effects.carried(mask) if definition.kind == "variable" else mask


def _owners(qualified_name: str) -> list[str]:
    outermost, *inner = qualified_name.split(".")
    return [outermost, f":{outermost}", *(f":{name}" for name in inner[:-1])] if inner else []


def _add(words: dict[str, int], word: str, mask: int) -> bool:
    known = words.get(word, 0)
    if mask & ~known:
        words[word] = known | mask
        return True
    return False
