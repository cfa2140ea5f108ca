"""The one engine behind every front end."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.core.findings import Finding, Report
from tflint_perf.core.paths import display_path
from tflint_perf.engine.checker import Checker, Progress
from tflint_perf.engine.memory import collection_paused
from tflint_perf.engine.results import one_per_place, unreadable
from tflint_perf.engine.workspace import Workspace
from tflint_perf.project.files import SourceFile, stamp_of
from tflint_perf.project.scope import Scope, Scopes
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.settings import Config
from tflint_perf.source.document import Document
from tflint_perf.source.suppression import is_suppressed

UNPRUNED_VARIABLE = "TFLINT_PERF_UNPRUNED"


class Engine:
    """Checks files. It remembers its analyses, so keep one for the life of a process.

    Without `prune`, every module is run and every call followed. That is the slow reference which pruning must equal.
    """

    def __init__(
        self,
        config: Config,
        *,
        jobs: int = 1,
        cache: bool = False,
        progress: Progress | None = None,
        prune: bool = True,
    ) -> None:
        self.config = config
        self._jobs = jobs
        self._cache = cache
        self._progress = progress
        self._prune = prune and not os.environ.get(UNPRUNED_VARIABLE)
        self._buffers: dict[Path, bytes | str] = {}
        self._files: dict[Path, SourceFile] = {}
        self._scopes = Scopes(config)
        self._workspaces: dict[Path, Workspace] = {}
        self._up_to_date: dict[Workspace, Scope] = {}
        self._checkers: dict[Workspace, dict[tuple[Rule, ...], Checker]] = {}

    def keep_together(self, files: Iterable[Path]) -> None:
        """Analyse `files` together, as one call of `check` would, although they will be checked one by one."""
        self._scopes.keep_together(files)

    def set_buffer(self, path: Path, content: bytes | str | None) -> None:
        """Let unsaved text stand in for a file, which need not exist. None goes back to the disk."""
        if self._buffers.get(path) == content:
            return
        if content is None:
            del self._buffers[path]
        else:
            self._buffers[path] = content
        self._files.pop(path, None)
        self._up_to_date.clear()

    def refresh(self) -> None:
        """Notice files that were changed, added or removed on disk."""
        self._files = {path: f for path, f in self._files.items() if path in self._buffers or f.stamp == stamp_of(path)}
        self._scopes.refresh()
        self._up_to_date.clear()

    def document(self, path: Path) -> Document:
        """The text that was checked. Raises `UnreadableSource`."""
        return self._file(path).document

    def check(self, files: Sequence[Path], *, follow_trails: bool = False, suppress: bool = True) -> Report:
        """With `follow_trails`, also findings elsewhere whose trail passes through one of `files`."""
        groups: dict[tuple[Scope, frozenset[str]], list[Path]] = defaultdict(list)
        for scope, members in self._scopes.of(files).items():
            for path in members:
                groups[scope, self.config.settings_for(path).selected].append(self._file(path).path)
        findings: dict[Finding, None] = {}
        notes: set[str] = set()
        for (scope, codes), paths in groups.items():
            with collection_paused():
                found = self._check_group(self._workspace(scope), codes, paths, follow_trails, notes)
            findings.update(dict.fromkeys(one_per_place(found)))
        for workspace in self._workspaces.values():
            workspace.save()

        reported: list[Finding] = []
        silenced: list[Finding] = []
        for finding in sorted(findings, key=lambda finding: finding.order):
            settings = self.config.settings_for(finding.path)
            if finding.code in settings.codes:
                ignored = settings.is_ignored(finding.path, finding.code) or (suppress and self._has_comment(finding))
                (silenced if ignored else reported).append(finding)
        return Report(tuple(reported), tuple(silenced), tuple(sorted(notes)), len(files))

    def is_skipped_test(self, path: Path) -> bool:
        return self._workspace_of(path).is_skipped_test(path)

    def imported_files(self, path: Path) -> list[Path]:
        """The project files that `path` imports directly."""
        return self._workspace_of(path).project.imported_by(path)

    def reached_files(self, script: Path) -> list[Path]:
        """The script and the project files that it imports, directly or not."""
        return self._workspace_of(script).project.reached_from(script)

    def uses_strategy(self, script: Path) -> bool:
        """Whether the script's code can reach the making of a distribution strategy."""
        summaries = self._workspace_of(script).summaries
        reached = effects.union(summaries.of(script).masks) | summaries.on_import(script)
        return bool((reached | effects.made(reached)) & effects.bit(Kind.STRATEGY))

    def switched_sites(self, script: Path) -> set[tuple[str, Path, int]]:
        """The code, file and `Document.code` line of each place that a rule left alone because of a user's switch."""
        checkers = self._checkers_for(self._workspace_of(script), self.config.settings_for(script).selected)
        results = (result for checker in checkers for result in checker.results(self.reached_files(script)).values())
        return {site for result in results for site in result.switched}

    def _check_group(
        self, workspace: Workspace, codes: frozenset[str], paths: list[Path], follow_trails: bool, notes: set[str]
    ) -> list[Finding]:
        findings: list[Finding] = []
        for path in paths:
            header = workspace.project.index(path).header
            findings += [] if workspace.is_skipped_test(path) else [unreadable(path, *each) for each in header.problems]
            if header.skip_reason:
                notes.add(f"{display_path(path)}: skipped, because {header.skip_reason}")
        for checker in self._checkers_for(workspace, codes):
            found, results = checker.check(paths, follow_trails=follow_trails, progress=self._progress)
            findings += found
            notes.update(f"{display_path(path)}:{line}: {text}" for each in results for path, line, text in each.notes)
            notes |= checker.notes
        return findings

    def _has_comment(self, finding: Finding) -> bool:
        file = self._file(finding.path)
        return file.load_error is None and is_suppressed(file.document, finding)

    def _file(self, path: Path) -> SourceFile:
        if (file := self._files.get(path)) is None:
            file = self._files[path] = SourceFile(path, self._buffers.get(path))
        return file

    def _checkers_for(self, workspace: Workspace, codes: frozenset[str]) -> list[Checker]:
        """The default rules always run together and each opt-in rule alone, so no selection changes any finding."""
        sets = [tuple(rule for rule in all_rules() if rule.default)]
        sets += [(rule,) for rule in all_rules() if rule.has_opt_in and rule.code in codes]
        checkers = self._checkers[workspace]
        for rules in sets:
            if rules not in checkers:
                checkers[rules] = Checker(workspace, rules, jobs=self._jobs, prune=self._prune)
        return [checkers[rules] for rules in sets]

    def _workspace_of(self, path: Path) -> Workspace:
        [scope] = self._scopes.of([path])
        return self._workspace(scope)

    def _workspace(self, scope: Scope) -> Workspace:
        root = scope.root
        if (workspace := self._workspaces.get(root)) is None:
            workspace = self._workspaces[root] = Workspace(root, self.config, cache=self._cache)
        if self._up_to_date.get(workspace) != scope:
            # Comparing two equal paths is slow unless they are one object.
            saved = [self._file(path).path for path in self._scopes.files(scope)]
            unsaved = {path for path in self._buffers if path.is_relative_to(root) and not path.exists()}
            workspace.look_at(sorted({*saved, *unsaved}) if unsaved else saved, self._file, self._buffers)
            self._up_to_date[workspace], self._checkers[workspace] = scope, {}
        return workspace
