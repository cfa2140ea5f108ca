"""The TensorFlow releases that a file may run on: the declared range, narrowed by the APIs that the program uses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from tflint_perf.analysis.library_names import TENSORFLOW_PACKAGES
from tflint_perf.core.target import Target
from tflint_perf.project.project import Project


class Targets:
    def __init__(self, project: Project, declared: Callable[[Path], Target]) -> None:
        self._project = project
        self._declared = declared
        self._required_by = functools.cache(self._read)

    def of(self, path: Path, entry_module: Path) -> Target:
        """APIs that contradict the declared range, or each other, are disregarded."""
        files = sorted({path, entry_module})
        imported = dict.fromkeys(module for each in files for module in self._project.imported_by(each))
        required = [target for each in files for target in self._required_by(each, False)]
        required += [target for module in imported for target in self._required_by(module, True)]
        narrowed: Target | None = self._declared(path)
        for target in required:
            narrowed = narrowed and narrowed.narrowed(target)
        return narrowed or self._declared(path)

    def _read(self, path: Path, on_import: bool) -> list[Target]:
        """With `on_import`, only by the statements that importing the file runs."""
        from tflint_perf.analysis import versions
        from tflint_perf.settings.requirements import installed_target
        from tflint_perf.source.lexing import strip_comments_and_strings

        file, index = self._project.file(path), self._project.index(path)
        if file.load_error:
            return []
        aliases, imported = {}, set()
        for module, level, name, alias in index.header.imports:
            top = module.partition(".")[0]
            if not level and top in TENSORFLOW_PACKAGES:
                imported.add(full := f"{module}.{name}" if name else module)
                aliases[alias or name or top] = full if alias or name else top
        code = file.document.code
        bare_code, running = strip_comments_and_strings(code), None
        if on_import:
            lines = bare_code.split("\n")
            running = "\n".join(
                line for first, last in index.outline.statement_lines for line in lines[first - 1 : last]
            )
        required = versions.required_by(code, bare_code, running, aliases, frozenset(imported))
        if file.document.ran_on_tensorflow_1 and not versions.is_written_for_tensorflow_2(bare_code):
            required.append(Target(newest=(1, 15)))
        return [*required, installed] if (installed := installed_target(file.document.magics)) else required
