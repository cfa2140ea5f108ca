"""The files of one program, and the names that they share."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from tflint_perf.analysis.program import Program
from tflint_perf.rewriting.effects import syntax
from tflint_perf.rewriting.effects.syntax import File, Function, Reference

MAX_FILES = 24
"""A program that imports more of its project's files is read only in part, so nothing about it is proved."""


class Sources:
    def __init__(self, program: Program, first: Iterable[Path]) -> None:
        self._program = program
        self.files: dict[Path, File] = {}
        self.is_complete = True
        queue = list(dict.fromkeys([*first, program.entry_module]))
        for path in queue:
            if len(self.files) == MAX_FILES:
                self.is_complete = False
                break
            if path.suffix:  # A package without `__init__.py` is a folder.
                code = program.code_of(path)
                if code is None or (file := syntax.indexed(path, code)) is None:
                    self.is_complete = False
                    continue
                self.files[path] = file
                queue += [found for found in dict.fromkeys(self._imported(file)) if found not in queue]

    def resolve(self, node: ast.AST, module: str, level: int = 0) -> Path | None:
        return self._program.resolve_module(syntax.file_of(node).path, module, level)

    def _imported(self, file: File) -> Iterator[Path]:
        for statement in sorted(file.imports, key=syntax.start):
            modules, level = [alias.name for alias in statement.names], 0
            if isinstance(statement, ast.ImportFrom):
                package, level = statement.module or "", statement.level
                modules = [package, *(f"{package}.{name}".lstrip(".") for name in modules if name != "*")]
            yield from filter(None, (self.resolve(statement, module, level) for module in modules))

    def imports(self, package: str) -> bool:
        statements = (statement for file in self.files.values() for statement in file.imports)
        modules = (getattr(each, "module", None) or alias.name for each in statements for alias in each.names)
        return any(module.partition(".")[0] == package for module in modules)

    def references(self, name: str) -> list[Reference]:
        """The loads of a name, also under the other names that imports give it."""
        names = (name, *self._aliases.get(name, ()))
        return [node for file in self.files.values() for each in names for node in file.references.get(each, ())]

    def attribute_stores(self, name: str) -> list[ast.Attribute]:
        return [node for file in self.files.values() for node in file.attribute_stores.get(name, ())]

    def method_calls(self, name: str) -> list[ast.Call]:
        found = (syntax.call_of(node) for node in self.references(name) if isinstance(node, ast.Attribute))
        return sorted(filter(None, found), key=syntax.start)

    @cached_property
    def definitions(self) -> list[Function | ast.ClassDef]:
        return [node for file in self.files.values() for node in sorted(file.definitions, key=syntax.start)]

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for statement in (statement for file in self.files.values() for statement in file.imports):
            for alias in statement.names:
                if alias.asname and alias.asname not in (alias.name, *found.get(alias.name, ())):
                    found.setdefault(alias.name, []).append(alias.asname)
        return found
