"""A project's files and its import graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from tflint_perf.index.records import FileIndex
from tflint_perf.project.files import SourceFile
from tflint_perf.project.modules import ModuleIndex


class Component:
    """Files that import each other in a cycle, or one file that is in none."""

    def __init__(self, paths: list[Path], imports: list[Component], number: int) -> None:
        self.paths = paths
        self.imports = imports
        self.bit = 1 << number
        self.reach: int = self.bit
        """The bits of this component and of all that it imports, directly or not."""
        for imported in imports:
            self.reach |= imported.reach


class Project:
    """A fixed view of the files under one root. After any of them changes, make a new one."""

    def __init__(
        self, root: Path, paths: Iterable[Path], file: Callable[[Path], SourceFile], index: Callable[[Path], FileIndex]
    ) -> None:
        self.paths = list(paths)
        self.file = file
        self.index = index
        self.modules = ModuleIndex(root, self.paths)
        self._imported: dict[Path, list[Path]] = {}
        self._exports: dict[Path, set[str] | None] = {}
        self._components: dict[Path, Component] = {}

    def imported_by(self, path: Path) -> list[Path]:
        """The project files that `path` imports directly, with the packages on the way to them."""
        if path not in self._imported:
            found: dict[Path, None] = {}
            for entry in self.index(path).header.imports:
                module = self.modules.resolve(path, entry.module, entry.level)
                if module is None:
                    continue
                found[module] = None
                if entry.name and (member := self.modules.submodule(module, entry.name)):
                    found[member] = None
                elif not entry.name and not entry.alias:
                    for _ in range(entry.module.count(".")):
                        found[module := self.modules.package_of(module)] = None
            self._imported[path] = [module for module in found if not self.modules.is_folder(module)]
        return self._imported[path]

    def may_export(self, module: Path, name: str) -> bool:
        """Whether `from module import *` may bind `name`."""
        if module not in self._exports:
            self._exports[module] = self._find_exports(module)
        names = self._exports[module]
        return names is None or name in names

    def _find_exports(self, module: Path) -> set[str] | None:
        names: set[str] = set()
        for path in (paths := [module]):
            if self.modules.is_folder(path) or not (index := self.index(path)).header.parses:
                return None
            names |= index.names | {imported.stem for imported in self.imported_by(path)}
            for entry in index.header.imports:
                if entry.name == "*" and (source := self.modules.resolve(path, entry.module, entry.level)) not in paths:
                    if source is None:
                        return None
                    paths.append(source)
        return names

    @cached_property
    def _importers(self) -> Mapping[Path, list[Path]]:
        importers = defaultdict(list)
        for path in self.paths:
            for module in self.imported_by(path):
                importers[module].append(path)
        return importers

    def reached_from(self, *paths: Path) -> list[Path]:
        """`paths` and all that they import, directly or not."""
        return _closure(paths, self.imported_by)

    def reaching(self, *paths: Path) -> list[Path]:
        """`paths` and all that import them, directly or not."""
        return _closure(paths, lambda path: self._importers.get(path, ()))

    def component(self, path: Path) -> Component:
        if path not in self._components:
            self._find_components(path)
        return self._components[path]

    def components_below(self, path: Path, done: Container[Component]) -> list[Component]:
        """The file's component and those that it imports, less `done`, each after its own imports."""
        found = [] if (top := self.component(path)) in done else [top]
        seen = set(found)
        for component in found:
            found += (new := [other for other in component.imports if other not in seen and other not in done])
            seen.update(new)
        return sorted(found, key=lambda component: component.bit)

    def _find_components(self, start: Path) -> None:
        """Tarjan's algorithm, without recursion, since an import chain can be thousands of files long."""
        order = {start: 0}
        lowest = {start: 0}
        unassigned = [start]
        stack: list[tuple[Path, Iterator[Path]]] = [(start, iter(self.imported_by(start)))]
        while stack:
            path, imports = stack[-1]
            module = next((module for module in imports if module not in self._components), None)
            if module is None:
                stack.pop()
                if stack:
                    lowest[stack[-1][0]] = min(lowest[stack[-1][0]], lowest[path])
                if lowest[path] == order[path]:
                    members = [unassigned.pop()]
                    while members[-1] != path:
                        members.append(unassigned.pop())
                    self._add_component(sorted(members))
            elif module in order:
                lowest[path] = min(lowest[path], order[module])
            else:
                order[module] = lowest[module] = len(order)
                unassigned.append(module)
                stack.append((module, iter(self.imported_by(module))))

    def _add_component(self, paths: list[Path]) -> None:
        known = self._components
        imports = dict.fromkeys(known[module] for path in paths for module in self.imported_by(path) if module in known)
        known.update(dict.fromkeys(paths, Component(paths, list(imports), len(known))))


def _closure(start: Iterable[Path], neighbours: Callable[[Path], Iterable[Path]]) -> list[Path]:
    found = list(dict.fromkeys(start))
    seen = set(found)
    for path in found:
        for neighbour in neighbours(path):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found
