"""What the flake8 and pylint plugins share: one engine for a host's run, fed the host's text file by file."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.engine.memory import claim_process
from tflint_perf.frontends.skipped import skip_notes
from tflint_perf.project.discovery import find_files, forget_project_roots
from tflint_perf.reporting.terminal import printable
from tflint_perf.settings import Config, Options
from tflint_perf.settings.selection import UNREADABLE_SOURCE
from tflint_perf.source.decoding import BOM, normalise
from tflint_perf.source.document import UnreadableSource
from tflint_perf.source.suppression import is_suppressed


class HostedRun:
    def __init__(
        self, named: Iterable[str], opted_in: Sequence[str], *, host_reads_noqa: bool, min_impact: str | None = None
    ) -> None:
        """`named` are the host's own arguments, of which those that are paths are analysed together."""
        claim_process()
        forget_project_roots()
        self._config = Config(Options(extend_select=opted_in, min_impact=min_impact))
        self._engine = Engine(self._config, cache=True)
        self._host_reads_noqa = host_reads_noqa
        self._notes_shown: set[str] = set()
        self._named = {Path(os.path.abspath(name)) for name in named if os.path.exists(name)}
        with contextlib.suppress(TflintPerfError):  # Bad settings are reported on the files that they govern.
            self._engine.keep_together(find_files(list(self._named), self._config, lambda error: None))

    def check(self, filename: str, text: str) -> Sequence[Finding]:
        """Never raises, which would end the host's run. A failure is a TFP000 on the first line."""
        path = Path(os.path.abspath(filename))
        try:
            return self._check(path, text)
        except TflintPerfError as error:
            cause = str(error)
        except Exception as error:
            cause = f"internal error: {type(error).__name__}: {error}"
        message = f"tflint-perf could not check this file: {cause}"
        return [Finding(UNREADABLE_SOURCE, "unreadable-source", message, path, None, 1, 1, 1, 1)]

    def shows(self, finding: Finding) -> bool:
        """Whether a finding of `check` reaches `min-impact`."""
        return finding.code == UNREADABLE_SOURCE or self._config.shows(finding)  # Its cause may be bad settings.

    def _check(self, path: Path, text: str) -> Sequence[Finding]:
        if self._config.settings_for(path).is_excluded(path):
            self._show_notes(path, ())
            return ()
        # A buffer makes the engine forget what it knew of the file, so only unsaved text gets one.
        if not self._is_saved(path, text):
            self._engine.set_buffer(path, text)
        report = self._engine.check([path], suppress=False)
        self._show_notes(path, report.notes)
        return [finding for finding in report.findings if not self._is_suppressed(finding)]

    def _show_notes(self, path: Path, notes: Sequence[str]) -> None:
        for note in sorted({*skip_notes(self._engine, self._named & {path}), *notes} - self._notes_shown):
            self._notes_shown.add(note)
            print(f"tflint-perf: note: {printable(note)}", file=sys.stderr)

    def _is_saved(self, path: Path, text: str) -> bool:
        try:
            return path.is_file() and self._engine.document(path).code == normalise(text.removeprefix(BOM))
        except UnreadableSource:
            return False

    def _is_suppressed(self, finding: Finding) -> bool:
        try:
            return is_suppressed(self._engine.document(finding.path), finding, noqa=not self._host_reads_noqa)
        except UnreadableSource:
            return False
