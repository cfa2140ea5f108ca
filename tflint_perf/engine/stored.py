"""Keeps each entry module's result, and tells whether it still holds.

There are two tests. The quick one asks whether anything that the module imports has changed. The other asks whether
any definition that the analysis used has, so an edit to an unrelated function of a shared module costs no analysis.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from tflint_perf.engine.prefilter import ModulePlan
from tflint_perf.engine.results import Dependencies, ModuleResult, as_path
from tflint_perf.engine.workspace import Workspace
from tflint_perf.index.records import digest

_NOTHING = ModuleResult().packed()


class StoredResults:
    """Of one set of rules. A row is four lines: the two tests' digests, the result and its dependencies."""

    def __init__(self, workspace: Workspace, section: str) -> None:
        self._workspace = workspace
        self._section = section

    def if_imports_unchanged(self, module: Path, *, afresh: bool = False) -> ModuleResult | None:
        cache = self._workspace.cache
        if (row := (cache.get_afresh if afresh else cache.get)(self._section, str(module))) is None:
            return None
        imports, _, packed, _ = row.split("\n")
        result = ModuleResult() if packed == _NOTHING else ModuleResult.unpacked(packed)
        return result if imports == self._imports_digest(module, result) else None

    def if_definitions_unchanged(self, module: Path, plan: ModulePlan) -> ModuleResult | None:
        _, inputs, packed, used = (self._workspace.cache.get(self._section, str(module)) or "\n\n\n").split("\n")
        if not inputs or inputs != digest(self._inputs(module, plan, Dependencies(*json.loads(used)))):
            return None
        result = ModuleResult.unpacked(packed)
        self._put(module, inputs, result, used)
        return result

    def put(self, module: Path, plan: ModulePlan, result: ModuleResult, used: Dependencies) -> None:
        self._put(module, digest(self._inputs(module, plan, used)), result, json.dumps([*vars(used).values()]))

    def put_nothing(self, module: Path) -> None:
        self._put(module, "", ModuleResult(), "")

    def _put(self, module: Path, inputs: str, result: ModuleResult, used: str) -> None:
        row = (self._imports_digest(module, result), inputs, result.packed(), used)
        self._workspace.cache.put(self._section, str(module), "\n".join(row))

    def _imports_digest(self, module: Path, result: ModuleResult) -> str:
        return "".join(map(self._workspace.closure_digest, (module, *result.outside_imports)))

    def _inputs(self, module: Path, plan: ModulePlan, used: Dependencies) -> Iterator[object]:
        workspace, project = self._workspace, self._workspace.project
        yield plan
        yield from (workspace.file_digest(as_path(name)) for name in used.whole_files)
        for path in map(as_path, used.modules):
            outline = project.index(path).outline
            yield outline.skeleton, used.has_positions and outline.statement_lines
            yield from project.imported_by(path)
        for name, functions in used.bodies.items():
            defined = project.index(as_path(name)).functions
            for function in functions:
                yield [(each.digest, used.has_positions and each.line) for each in defined.get(function, ())]
        for name, definitions in used.summaries.items():
            yield from map(workspace.summaries.of(as_path(name)).by_name.get, definitions)
        yield from (workspace.targets.of(as_path(name), module) for name in used.targets)
        for name, members in used.submodules.items():
            yield from (project.modules.submodule(as_path(name), member) for member in members)
        for name, members in used.starred.items():
            yield [project.may_export(as_path(name), member) for member in members]
