"""Follows a dotted chain that starts at an imported name, through packages and re-exports, to what it refers to."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tflint_perf.project.project import Project

_MOST_REEXPORTS = 8


class Referent(NamedTuple):
    members: list[tuple[Path, str]]
    """The modules and the names in them that the chain may reach."""
    attributes: list[str]
    """The words for the rest of the chain, which is read from those."""


class References:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._modules: dict[tuple[Path, str], list[Path | None]] = {}

    def resolve(self, path: Path, chain: str) -> Referent:
        """Empty for a library's name."""
        found, parts = Referent([], []), chain.split(".")
        pending = [(path, 0)]
        for module, position in pending:
            for meaning in self._meanings(module, parts[position]) if position < len(parts) else ():
                if meaning is not None:
                    pending.append((meaning, position + 1))
                else:
                    found.members.append((module, parts[position]))
                    found.attributes.extend(mark + name for name in parts[position + 1 :] for mark in ".(:")
        return found

    def _meanings(self, module: Path, name: str, depth: int = 0) -> list[Path | None]:
        """The modules that `name` may be in `module`. None stands for anything else that the project defines."""
        if (module, name) not in self._modules:
            self._modules[module, name] = []  # Imports can go round in a circle.
            self._modules[module, name] = list(dict.fromkeys(self._look_up(module, name, depth)))
        return self._modules[module, name]

    def _look_up(self, module: Path, name: str, depth: int) -> Iterator[Path | None]:
        modules, is_imported = self._project.modules, False
        if submodule := modules.submodule(module, name):
            yield submodule
        if modules.is_folder(module):
            return
        index = self._project.index(module)
        for dotted, level, member, alias in index.header.imports:
            if member != "*" and name != (alias or member or dotted.partition(".")[0]):
                continue
            is_imported |= member != "*"
            if (source := modules.resolve(module, dotted, level)) is None:
                continue
            if member and depth < _MOST_REEXPORTS:
                yield from self._meanings(source, name if member == "*" else member, depth + 1)
            elif not member:
                for _ in range(0 if alias else dotted.count(".")):
                    source = modules.package_of(source)
                yield source
        if name in index.defined or not (is_imported or index.header.parses):
            yield None
