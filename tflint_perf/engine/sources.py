"""The project as the interpreter sees it, with a record of which files it looked at."""

from __future__ import annotations

from pathlib import Path

from tflint_perf.analysis import library_names
from tflint_perf.analysis.models import versions
from tflint_perf.core.target import Target
from tflint_perf.project.files import SourceFile
from tflint_perf.project.gate import Gate, Plan
from tflint_perf.project.project import Project
from tflint_perf.settings import Config
from tflint_perf.settings.requirements import installed_target
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.tree import SourceTree

_MAX_KEPT_CHARACTERS = 3_000_000
"""A LibCST tree takes about a hundred bytes for each character parsed."""


class TreeCache:
    """Syntax trees, shared by the roots of a run. The least recently used are dropped."""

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
        """Called between roots, because one run must see one tree for each file."""
        kept = 0
        for file, tree in reversed(list(self._trees.items())):
            kept += len(tree.code) if isinstance(tree, SourceTree) else 0
            if kept > _MAX_KEPT_CHARACTERS:
                del self._trees[file]


class ProjectSources:
    def __init__(self, project: Project, gate: Gate, config: Config, trees: TreeCache, root: Path, plan: Plan) -> None:
        trees.trim()
        self.project = project
        self.read = {root}
        self.plan = plan
        self.is_large = plan.is_large
        self.about_keras = plan.about_keras
        self.answers: dict[tuple[Path, str, int], bool] = {}
        self._gate = gate
        self._config = config
        self._trees = trees
        self.root = root
        self._targets: dict[Path, Target] = {}
        self.resolve = project.modules.resolve
        self.submodule = project.modules.submodule
        self.package_of = project.modules.package_of
        self.is_folder = project.modules.is_folder

    def tree(self, path: Path) -> SourceTree:
        self.read.add(path)
        return self._trees.get(self.project.file(path))

    def is_cold(self, module: Path, name: str) -> bool:
        return self.is_large and self._ask(module, name, self.plan.focus)

    def is_hot(self, module: Path, name: str) -> bool:
        return not self._ask(module, name, self.plan.live)

    def _ask(self, module: Path, name: str, mask: int) -> bool:
        if (module, name, mask) not in self.answers:
            self.answers[module, name, mask] = self._gate.is_cold(module, name, mask)
        return self.answers[module, name, mask]

    def packages(self, module: Path) -> frozenset[str]:
        return self.project.file(module).packages

    def uses_tensorflow(self, module: Path) -> bool:
        return not library_names.TENSORFLOW_PACKAGES.isdisjoint(self.packages(module) | self.packages(self.root))

    def target(self, path: Path) -> Target:
        """The declared range, narrowed by the APIs of this file and the root, unless they contradict it."""
        if path not in self._targets:
            declared = self._config.target_for(path)
            imported = {module for each in (path, self.root) for module in self.project.imported_by(each)}
            self.read |= imported
            required = [target for each in {path, self.root} for target in self._required_by(each)]
            required += [target for module in imported for target in self._required_by(module, on_import=True)]
            narrowed: Target | None = declared
            for target in required:
                narrowed = narrowed and narrowed.narrowed(target)
            self._targets[path] = narrowed or declared
        return self._targets[path]

    def _required_by(self, path: Path, *, on_import: bool = False) -> list[Target]:
        """With `on_import`, only by the statements that importing the file runs."""
        file = self.project.file(path)
        aliases, imported = {}, set()
        for module, level, name, alias in file.imports:
            top = module.partition(".")[0]
            if not level and top in library_names.TENSORFLOW_PACKAGES:
                imported.add(full := f"{module}.{name}" if name else module)
                aliases[alias or name or top] = full if alias or name else top
        if file.load_error:
            return []
        running = "\n".join(segment.text for segment in file.segments if segment.kind == "code") if on_import else None
        required = versions.required_by(file.document.code, file.bare_code, running, aliases, frozenset(imported))
        return [*required, installed] if (installed := installed_target(file.document.magics)) else required
