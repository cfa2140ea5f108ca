"""The one engine behind every front end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tflint_perf.core.findings import Finding, Report
from tflint_perf.core.paths import display_path
from tflint_perf.engine.checker import Checker, Progress
from tflint_perf.engine.memory import collection_paused
from tflint_perf.project.files import SourceFile, stamp_of
from tflint_perf.project.scope import Scope, Scopes
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings import Config
from tflint_perf.source.document import Document
from tflint_perf.source.suppression import is_suppressed

_CheckerKey = tuple[Scope, frozenset[str]]


class Engine:
    """Checks files. It remembers its analyses, so keep one for the life of a process."""

    def __init__(self, config: Config, *, jobs: int = 1, cache: bool = False, progress: Progress | None = None) -> None:
        self.config = config
        self._jobs = jobs
        self._cache = cache
        self._progress = progress
        self._buffers: dict[Path, bytes | str] = {}
        self._files: dict[Path, SourceFile] = {}
        self._scopes = Scopes(config)
        self._checkers: dict[tuple[Path, frozenset[str]], Checker] = {}
        self._up_to_date: dict[Checker, Scope] = {}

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

    def vouch_for(self, path: Path) -> None:
        """Say that Python's parser has accepted the file's present text, so it need not be asked again."""
        self._file(path).parses = True

    def refresh(self) -> None:
        """Notice files that were changed, added or removed on disk."""
        self._files = {path: f for path, f in self._files.items() if path in self._buffers or f.stamp == stamp_of(path)}
        self._scopes.refresh()
        self._up_to_date.clear()

    def document(self, path: Path) -> Document:
        """The text that was checked. Raises `UnreadableSource`."""
        return self._file(path).document

    def check(
        self, files: Sequence[Path], *, follow_trails: bool = False, suppress: bool = True, save: bool = True
    ) -> Report:
        """With `follow_trails`, also findings elsewhere whose trail passes through one of `files`.

        Writing the cache takes as long for one file as for all, so whoever checks file by file puts off `save`.
        """
        groups: dict[_CheckerKey, list[Path]] = defaultdict(list)
        for scope, members in self._scopes.of(files).items():
            for path in members:
                groups[scope, self.config.settings_for(path).codes].append(self._file(path).path)
        findings: dict[Finding, None] = {}
        notes: set[str] = set()
        for key, paths in groups.items():
            with collection_paused():
                found, results = self._checker(key).check(paths, follow_trails=follow_trails, progress=self._progress)
            findings.update(dict.fromkeys(found))
            notes |= self._checker(key).notes
            skipped = {path: self._file(path).summary.skip_reason for path in paths}
            notes |= {f"{display_path(path)}: skipped, because {why}" for path, why in skipped.items() if why}
            notes |= {f"{display_path(path)}:{line}: {text}" for result in results for path, line, text in result.notes}
        if save:
            self.save_cache()

        reported: list[Finding] = []
        silenced: list[Finding] = []
        for finding in sorted(findings, key=lambda finding: finding.order):
            settings = self.config.settings_for(finding.path)
            if finding.code in settings.codes:
                ignored = settings.is_ignored(finding.path, finding.code) or (suppress and self._has_comment(finding))
                (silenced if ignored else reported).append(finding)
        return Report(tuple(reported), tuple(silenced), tuple(sorted(notes)), len(files))

    def is_skipped_test(self, path: Path) -> bool:
        return self._file(path).summary.is_test and not self.config.settings_for(path).check_tests

    def save_cache(self) -> None:
        for checker in self._checkers.values():
            checker.save()

    def reached_files(self, script: Path) -> list[Path]:
        """The script and the project files that it imports, directly or not."""
        return self._checker(self._key(script)).project.reached_from(script)

    def switched_sites(self, script: Path) -> set[tuple[str, Path, int]]:
        """The code, file and `Document.code` line of each place that a rule left alone because of a user's switch."""
        results = self._checker(self._key(script)).results(self.reached_files(script))
        return {site for result in results.values() for site in result.switched}

    def _has_comment(self, finding: Finding) -> bool:
        file = self._file(finding.path)
        return file.load_error is None and is_suppressed(file.document, finding)

    def _file(self, path: Path) -> SourceFile:
        if (file := self._files.get(path)) is None:
            file = self._files[path] = SourceFile(path, self._buffers.get(path))
        return file

    def _key(self, path: Path) -> _CheckerKey:
        [scope] = self._scopes.of([path])
        return (scope, self.config.settings_for(path).codes)

    def _checker(self, key: _CheckerKey) -> Checker:
        scope, codes = key
        root = scope.root
        if (checker := self._checkers.get((root, codes))) is None:
            # The default rules always run, so that narrowing the selection cannot change what the others find.
            rules = [rule for rule in all_rules() if rule.default or rule.code in codes]
            checker = Checker(root, rules, self.config, jobs=self._jobs, cache=self._cache)
            self._checkers[root, codes] = checker
        if self._up_to_date.get(checker) != scope:
            # Comparing two equal paths is slow unless they are one object.
            saved = [self._file(path).path for path in self._scopes.files(scope)]
            unsaved = {path for path in self._buffers if path.is_relative_to(root) and not path.exists()}
            checker.use(sorted({*saved, *unsaved}) if unsaved else saved, self._file, self._buffers)
            self._up_to_date[checker] = scope
        return checker
