"""Checks files of one project with one set of rules, analysing only what has changed.

Every file that passes the gate is a *root*, analysed by itself as a program. A file's findings are those that it and
the roots which import it have there. So they do not depend on which other files were named.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tflint_perf.core.findings import Finding
from tflint_perf.engine.cache import CacheFile, Entry, digest
from tflint_perf.engine.results import RootResult, one_per_place, standing, unreadable
from tflint_perf.project.files import SourceFile, Summary
from tflint_perf.project.gate import Gate, Plan
from tflint_perf.project.project import Project
from tflint_perf.project.scan import Import
from tflint_perf.rule_api.rule import Rule
from tflint_perf.settings import Config

if TYPE_CHECKING:
    from tflint_perf.engine.sources import TreeCache

Progress = Callable[[int, int], None]


class Checker:
    def __init__(self, root: Path, rules: Sequence[Rule], config: Config, *, jobs: int, cache: bool) -> None:
        self._root = root
        self._rules = rules
        self._config = config
        self._jobs = jobs
        self._cache = CacheFile(root, [rule.code for rule in rules]) if cache else None
        self._scans, self._entries = self._cache.load() if self._cache else ({}, {})
        self._unsaved = False
        self._trees: TreeCache | None = None
        self.notes: set[str] = set()
        """About the run itself, so they are not cached."""

    def use(
        self, paths: Sequence[Path], open_file: Callable[[Path], SourceFile], buffers: Mapping[Path, bytes | str]
    ) -> None:
        """Look at the project as it stands now. Results that still hold are kept."""
        self.project = Project(self._root, paths, lambda path: self._scanned(open_file(path)))
        self._gate = Gate(self.project, self._rules)
        self._buffers = buffers
        self._layout = digest(paths)
        self._current: dict[Path, RootResult] = {}
        self._versions: dict[Path, str] = {}
        self._whole = ""

    def check(
        self, files: Collection[Path], *, follow_trails: bool, progress: Progress | None
    ) -> tuple[list[Finding], list[RootResult]]:
        named = {path for path in files if not self._is_skipped_test(path)}
        findings = [finding for path in named for finding in self._load_failures(path)]
        sought = named if follow_trails or len(named) > 8 else [path for path in named if self._may_hold_findings(path)]
        results = self.results(self.project.reaching(*sought), progress)
        if follow_trails:
            caused = {c.finding.path for r in results.values() for c in r.candidates if _passes(c.finding, named)}
            results = self.results(self.project.reaching(*named, *caused), progress)
        for path in sorted({c.finding.path for result in results.values() for c in result.candidates}):
            if path in named or (follow_trails and not self._is_skipped_test(path)):
                found = self._findings_in(path, results)
                findings += found if path in named else [f for f in found if _passes(f, named)]
        return one_per_place(findings), list(results.values())

    def results(self, roots: Iterable[Path], progress: Progress | None = None) -> dict[Path, RootResult]:
        wanted = [root for root in roots if not self._is_skipped_test(root)]
        starts = {}
        for root in wanted:
            if root not in self._current and (plan := self._reuse(root)) is not None:
                starts[root] = plan
        if starts:
            from tflint_perf.engine.sources import TreeCache
            from tflint_perf.engine.workers import Analyser, run_all

            self._trees = self._trees or TreeCache()
            analyser = Analyser(self.project, self._gate, self._config, self._trees, self._rules)
            for done, (root, result) in enumerate(
                run_all(analyser, starts, self._buffers, self._jobs, self.notes.add), start=1
            ):
                self._remember(root, starts[root], result)
                if progress:
                    progress(done, len(starts))
        return {root: self._current[root] for root in wanted}

    def _findings_in(self, path: Path, results: Mapping[Path, RootResult]) -> list[Finding]:
        if not self._may_hold_findings(path):
            return []
        own = [results[root] for root in sorted(self.project.reaching(path)) if root in results]
        called = {function for result in own for function in result.called}
        return [finding for finding in standing(own, called) if finding.path == path]

    def _may_hold_findings(self, path: Path) -> bool:
        """A file that the gate passes over can still be one that the analysis enters and cannot parse."""
        file = self.project.file(path)
        key = f"holds {self._imports_digest(path)}"
        if key not in self._scans:
            self._scans[key] = self._gate.may_hold_findings(path) or not file.parses
            self._unsaved = True
        return bool(self._scans[key])

    def _reuse(self, root: Path) -> Plan | None:
        """Make the root's result current if no analysis is needed; otherwise say how to do one."""
        entry = self._entries.get(root)
        whole = self._whole_digest(root)
        if entry and (
            entry.whole_digest == whole or entry.imports_digest == self._imports_digest(root, *entry.result.read)
        ):
            self._current[root], self._entries[root] = entry.result, entry._replace(whole_digest=whole)
            self._unsaved |= entry.whole_digest != whole
            return None
        plan = self._gate.plan(root)
        if plan is None:
            self._remember(root, None, RootResult())
        elif entry and entry.inputs_digest == self._inputs_digest(plan, entry.result):
            self._remember(root, plan, entry.result)
        else:
            return plan
        return None

    def _remember(self, root: Path, plan: Plan | None, result: RootResult) -> None:
        self._current[root] = result
        imports = self._imports_digest(root, *result.read)
        self._entries[root] = Entry(self._whole_digest(root), imports, self._inputs_digest(plan, result), result)
        self._unsaved = True

    def _version(self, path: Path) -> str:
        if path not in self._versions:
            self._versions[path] = f"{path} {self.project.file(path).digest} {self._config.target_for(path)}"
        return self._versions[path]

    def _whole_digest(self, root: Path) -> str:
        """`root` may be a file that was named although the project ignores it."""
        self._whole = self._whole or digest(map(self._version, self.project.paths))
        return digest([self._whole, self._version(root)])

    def _imports_digest(self, *paths: Path) -> str:
        return digest([self._layout, *map(self._version, self.project.reached_from(*paths))])

    def _inputs_digest(self, plan: Plan | None, result: RootResult) -> str:
        answers = [self._gate.is_cold(*question) for question in result.asked]
        return digest([self._layout, plan, answers, *map(self._version, result.read)])

    def _is_skipped_test(self, path: Path) -> bool:
        return self.project.file(path).summary.is_test and not self._config.settings_for(path).check_tests

    def _load_failures(self, path: Path) -> list[Finding]:
        return [unreadable(path, *problem) for problem in self.project.file(path).summary.problems]

    def _scanned(self, file: SourceFile) -> SourceFile:
        """`file`, with what was stored for its content filled in, or stored now."""
        if file.scanned_by is not self:
            key = file.digest + file.path.name
            if stored := self._scans.get(key):
                file.summary = Summary([Import(*entry) for entry in stored[0]], *stored[1:])
            else:
                self._scans[key] = file.summary
                self._unsaved = True
            file.scanned_by = self
        return file

    def save(self) -> None:
        if self._cache and self._unsaved and not self._buffers:
            limit = 4 * len(self.project.paths) + 100
            scans: dict[str, Any] = dict(list(self._scans.items())[-limit:])
            present = set(self.project.paths)
            self._cache.save(scans, {root: entry for root, entry in self._entries.items() if root in present})
            self._unsaved = False


def _passes(finding: Finding, files: Collection[Path]) -> bool:
    return any(step.path in files for step in finding.trail)
