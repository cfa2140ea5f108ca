"""The server's side of the engine: diagnostics and code actions for a snapshot of the open files.

All of it runs on one worker thread, since an engine is not thread-safe.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from tflint_perf.core.findings import Edit, Finding, Report
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.fixing import is_safe, plan_fixes
from tflint_perf.fixing.rewritten import rewrite_all
from tflint_perf.frontends.lsp.buffers import OpenFile
from tflint_perf.frontends.lsp.translation import Translator
from tflint_perf.project.discovery import forget_project_roots, project_root, repository_of, walk
from tflint_perf.reporting.impact import hidden_line
from tflint_perf.settings import Config, Options
from tflint_perf.settings.selection import UNREADABLE_SOURCE
from tflint_perf.source.document import CannotRewrite, UnreadableSource
from tflint_perf.source.suppression import suppressing_edit

QUICK_FIX = types.CodeActionKind.QuickFix.value
FIX_ALL = f"{types.CodeActionKind.SourceFixAll.value}.tflint-perf"
_INSTALLED = frozenset({"site-packages", "dist-packages"})


class Session:
    def __init__(
        self, options: Options, codec: PositionCodec, workspace: Path | None, *, versioned_edits: bool
    ) -> None:
        self._codec = codec
        self._workspace = workspace
        self._workspace_listed = False
        self._versioned_edits = versioned_edits
        self._config = Config(options)
        self._engine = Engine(self._config)
        self._files: Mapping[Path, OpenFile] = {}
        self._report: Report | None = None
        self._disk_changed = False

    def notice_disk_change(self) -> None:
        self._disk_changed = True

    def diagnose(self, files: Mapping[Path, OpenFile]) -> tuple[dict[str, list[types.Diagnostic]], Sequence[str]]:
        """The diagnostics by URI, also of closed files whose findings pass through open ones, and the notes."""
        report = self._check(files)
        diagnostics: dict[str, list[types.Diagnostic]] = {
            buffer.uri: [] for file in files.values() for buffer in file.buffers if buffer.is_python
        }
        for uri, diagnostic in map(self._translator.diagnostic, report.findings):
            diagnostics.setdefault(uri, []).append(diagnostic)
        return diagnostics, report.notes

    def code_actions(self, files: Mapping[Path, OpenFile], params: types.CodeActionParams) -> list[types.CodeAction]:
        findings, uri = self._check(files).findings, params.text_document.uri
        actions: list[types.CodeAction] = []
        if _is_wanted(QUICK_FIX, params.context.only):
            for finding in findings:
                at, diagnostic = self._translator.diagnostic(finding)
                start, end = diagnostic.range.start.line, diagnostic.range.end.line
                if at == uri and start <= params.range.end.line and params.range.start.line <= end:
                    actions += self._quick_fixes(finding, diagnostic)
        path = next((path for path, file in files.items() if any(each.uri == uri for each in file.buffers)), None)
        has_safe_fix = any(each.path == path and is_safe(each) for each in findings)
        if path and has_safe_fix and _is_wanted(FIX_ALL, params.context.only):
            actions += self._fix_all(path)
        return actions

    @property
    def _translator(self) -> Translator:
        return Translator(self._files, documents_of(self._engine), self._codec)

    def _check(self, files: Mapping[Path, OpenFile]) -> Report:
        if self._disk_changed:
            self._reread_disk()
        for path in self._files.keys() | files.keys():
            before, now = (each[path].content if path in each else None for each in (self._files, files))
            if before != now:
                self._engine.set_buffer(path, now)
                self._report = None
        self._files = files
        if self._report is None:
            self._report = self._check_by_project(sorted(filter(self._is_checked, files)))
        return self._report

    def _check_by_project(self, paths: Sequence[Path]) -> Report:
        """What else happens to be open must not change a file's findings."""
        projects: dict[Path, list[Path]] = defaultdict(list)
        for path in paths:
            projects[self._project_of(path)].append(path)
        reports = [self._engine.check(members, follow_trails=True) for members in projects.values()]
        shown, hidden = self._config.split_by_impact(
            dict.fromkeys(each for report in reports for each in report.findings)
        )
        notes = [*self._config.notes, *(note for report in reports for note in report.notes)]
        if hidden:
            notes.append(hidden_line([finding.impact for finding in hidden]))
        return Report(tuple(shown), notes=tuple(notes))

    def _project_of(self, path: Path) -> Path:
        """Outside any repository, the folder that the user opened says which files belong together."""
        if self._workspace is None or not path.is_relative_to(self._workspace) or repository_of(path.parent):
            return project_root(path)
        if not self._workspace_listed:
            files = walk(self._workspace, self._config)
            self._engine.keep_together(file for file in files if not repository_of(file.parent))
            self._workspace_listed = True
        return self._workspace

    def _is_checked(self, path: Path) -> bool:
        """Going to a definition opens library code, which the user cannot act on."""
        return _INSTALLED.isdisjoint(path.parts) and not self._config.settings_for(path).is_excluded(path)

    def _reread_disk(self) -> None:
        forget_project_roots()
        if self._config.is_stale():
            self._config = Config(self._config.options)
            self._engine, self._files = Engine(self._config), {}
        else:
            self._engine.refresh()
        self._disk_changed, self._workspace_listed, self._report = False, False, None

    def _quick_fixes(self, finding: Finding, diagnostic: types.Diagnostic) -> Iterator[types.CodeAction]:
        if finding.fix and (edit := self._workspace_edit(finding.fix.edits)):
            title = f"{'Fix' if is_safe(finding) else 'Unsafe fix for'} {finding.rule}: {finding.fix.description}"
            yield types.CodeAction(title, QUICK_FIX, [diagnostic], is_preferred=is_safe(finding), edit=edit)
        document = None if finding.code == UNREADABLE_SOURCE else documents_of(self._engine)(finding.path)
        if document and (edit := self._workspace_edit([suppressing_edit(document, finding)])):
            yield types.CodeAction(f"Suppress {finding.rule} on this line", QUICK_FIX, [diagnostic], edit=edit)

    def _workspace_edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit | None:
        try:
            contents = rewrite_all(self._engine, edits)
        except (CannotRewrite, UnreadableSource):
            return None
        return self._translator.workspace_edit(contents, versioned=self._versioned_edits)

    def _fix_all(self, path: Path) -> Iterator[types.CodeAction]:
        buffers = {file.path: file.content for file in self._files.values()}
        plan = plan_fixes(self._engine, [path], only=self._config.shows, edit_anywhere=True, buffers=buffers)
        if contents := {change.path: change.after for change in plan.changes}:
            edit = self._translator.workspace_edit(contents, versioned=self._versioned_edits)
            yield types.CodeAction("Apply all of tflint-perf's safe fixes", FIX_ALL, edit=edit)


def _is_wanted(kind: str, only: Sequence[str] | None) -> bool:
    """Kinds form a dotted hierarchy: asking for `source` includes `source.fixAll.tflint-perf`."""
    names = [each.value if isinstance(each, types.CodeActionKind) else each for each in only or ()]
    return not names or any(f"{kind}.".startswith(f"{name}.") for name in names)
