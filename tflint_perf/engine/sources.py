"""The project as one analysis sees it, with a record of what it looked at."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from tflint_perf.analysis.domain.objects import DefinitionKey
from tflint_perf.analysis.library_names import TENSORFLOW_PACKAGES
from tflint_perf.core.target import Target
from tflint_perf.engine.results import Dependencies
from tflint_perf.engine.workspace import Workspace
from tflint_perf.project.files import SourceFile
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.tree import SourceTree

_MAX_KEPT_CHARACTERS = 3_000_000
"""A LibCST tree takes about a hundred bytes for each character parsed."""


class TreeCache:
    """Syntax trees, shared by the entry modules of a run. The least recently used are dropped."""

    def __init__(self) -> None:
        self._trees: dict[SourceFile, SourceTree | UnreadableSource] = {}

    def get(self, file: SourceFile) -> SourceTree:
        found = self._trees.pop(file, None)
        if found is None:
            try:
                found = SourceTree(file.document)
            except UnreadableSource as error:
                found = error
        self._trees[file] = found
        if isinstance(found, UnreadableSource):
            raise found.with_traceback(None)
        return found

    def trim(self) -> None:
        """Called between entry modules, because one run must see one tree for each file."""
        kept = 0
        for file, tree in reversed(list(self._trees.items())):
            kept += len(tree.code) if isinstance(tree, SourceTree) else 0
            if kept > _MAX_KEPT_CHARACTERS:
                del self._trees[file]


class ProjectSources:
    def __init__(self, workspace: Workspace, entry_module: Path) -> None:
        workspace.trees.trim()
        self._workspace = workspace
        self.project = project = workspace.project
        self.entry_module = entry_module
        self.resolve = project.modules.resolve
        self.package_of = project.modules.package_of
        self.is_folder = project.modules.is_folder
        self.whole_files: set[Path] = set()
        self.modules: set[Path] = set()
        self._bodies: set[DefinitionKey] = set()
        self._summaries: dict[DefinitionKey, int | None] = {}
        self._starred: set[tuple[Path, str]] = set()
        self._targets: dict[Path, Target] = {}
        self._submodules: dict[tuple[Path, str], Path | None] = {}

    def tree(self, path: Path) -> SourceTree:
        self.modules.add(path)
        return self._workspace.trees.get(self.project.file(path))

    def code_of(self, path: Path) -> str | None:
        if self.is_folder(path):
            return None
        self.whole_files.add(path)
        self.modules.add(path)
        file = self.project.file(path)
        return None if file.load_error else file.document.code

    def submodule(self, package: Path, name: str) -> Path | None:
        if (package, name) not in self._submodules:
            self._submodules[package, name] = self.project.modules.submodule(package, name)
        return self._submodules[package, name]

    def imports(self, importer: Path, module: Path) -> bool:
        return bool(self.project.component(importer).reach & self.project.component(module).bit)

    def may_export(self, module: Path, name: str) -> bool:
        self._starred.add((module, name))
        return self.project.may_export(module, name)

    def summary(self, definition: DefinitionKey) -> int | None:
        if definition not in self._summaries:
            path, name = definition
            self._summaries[definition] = self._workspace.summaries.of(path).by_name.get(name)
        return self._summaries[definition]

    def note_entered(self, definition: DefinitionKey) -> None:
        self._bodies.add(definition)

    def packages(self, module: Path) -> frozenset[str]:
        return self.project.index(module).packages

    def uses_tensorflow(self, module: Path) -> bool:
        return not TENSORFLOW_PACKAGES.isdisjoint(self.packages(module) | self.packages(self.entry_module))

    def target(self, path: Path) -> Target:
        if path not in self._targets:
            self._targets[path] = self._workspace.targets.of(path, self.entry_module)
        return self._targets[path]

    def dependencies(self, *, has_positions: bool) -> Dependencies:
        return Dependencies(
            sorted(map(str, self.whole_files)),
            sorted(map(str, self.modules)),
            _by_file(self._bodies),
            _by_file(self._summaries),
            sorted(map(str, self._targets)),
            _by_file(self._submodules),
            _by_file(self._starred),
            has_positions,
        )


def _by_file(definitions: Iterable[DefinitionKey]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for path, name in sorted((str(path), name) for path, name in definitions):
        grouped.setdefault(path, []).append(name)
    return grouped
