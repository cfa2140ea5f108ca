"""Checks files of one project with one set of rules, analysing only what has changed.

Every file that passes the prefilter is an *entry module*, analysed by itself as a program. A file's findings are those
that it and the entry modules which import it have there. So they do not depend on which other files were named.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from tflint_perf.core.findings import Finding
from tflint_perf.engine.prefilter import ModulePlan, Prefilter
from tflint_perf.engine.results import ModuleResult, standing
from tflint_perf.engine.stored import StoredResults
from tflint_perf.engine.workspace import Workspace
from tflint_perf.rule_api.rule import Rule

Progress = Callable[[int, int], None]


class Checker:
    """It lasts for as long as the workspace's files stay as they are."""

    def __init__(self, workspace: Workspace, rules: Sequence[Rule], *, jobs: int, prune: bool) -> None:
        self._workspace = workspace
        self._project = workspace.project
        self._jobs = jobs
        self._prefilter = Prefilter(workspace.project, workspace.summaries, rules, prune=prune)
        self._stored = StoredResults(workspace, " ".join(("pruned" if prune else "whole", *(r.code for r in rules))))
        self._current: dict[Path, ModuleResult] = {}
        self.notes: set[str] = set()
        """About the run itself, so never cached."""

    def check(
        self, files: Collection[Path], *, follow_trails: bool, progress: Progress | None
    ) -> tuple[list[Finding], list[ModuleResult]]:
        is_skipped = self._workspace.is_skipped_test
        named = {path for path in files if not is_skipped(path)}
        sought = named if follow_trails else filter(self._prefilter.may_hold_findings, named)
        results = self.results(self._project.reaching(*sought), progress)
        if follow_trails:
            caused = {c.finding.path for r in results.values() for c in r.candidates if _passes(c.finding, named)}
            results = self.results(self._project.reaching(*named, *caused), progress)
        findings: list[Finding] = []
        for path in sorted({c.finding.path for result in results.values() for c in result.candidates}):
            if path in named or (follow_trails and not is_skipped(path)):
                found = self._findings_in(path, results)
                findings += found if path in named else [f for f in found if _passes(f, named)]
        return findings, list(results.values())

    def results(self, modules: Iterable[Path], progress: Progress | None = None) -> dict[Path, ModuleResult]:
        wanted = [module for module in dict.fromkeys(modules) if not self._workspace.is_skipped_test(module)]
        plans = {module: plan for module in wanted if module not in self._current and (plan := self._reuse(module))}
        if plans:
            from tflint_perf.engine.workers import run_all  # LibCST is slow to import.

            analysed = run_all(self._workspace, plans, self._jobs, self.notes.add)
            for done, (module, result, used) in enumerate(analysed, start=1):
                self._current[module] = result
                self._stored.put(module, plans[module], result, used)
                if progress:
                    progress(done, len(plans))
        return {module: self._current[module] for module in wanted}

    def _findings_in(self, path: Path, results: Mapping[Path, ModuleResult]) -> list[Finding]:
        if not self._prefilter.may_hold_findings(path):
            return []
        own = [results[module] for module in sorted(self._project.reaching(path)) if module in results]
        called = {function for result in own for function in result.called}
        return [finding for finding in standing(own, called) if finding.path == path]

    def _reuse(self, module: Path) -> ModulePlan | None:
        """Make the module's result current if no analysis is needed; otherwise say how to do one."""
        result = self._stored.if_imports_unchanged(module)
        if result is None:
            plan = self._prefilter.plan(module)
            if plan is None:
                self._stored.put_nothing(module)
                result = ModuleResult()
            else:
                # A host's other workers may have analysed it by now.
                result = self._stored.if_definitions_unchanged(module, plan)
                result = result or self._stored.if_imports_unchanged(module, afresh=True)
                if result is None:
                    return plan
        self._current[module] = result
        return None


def _passes(finding: Finding, files: Collection[Path]) -> bool:
    return any(step.path in files for step in finding.trail)
