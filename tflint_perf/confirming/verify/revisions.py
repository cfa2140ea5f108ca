"""A script with some fixes applied in memory, and the runs that were made of it."""

from __future__ import annotations

import dataclasses
import difflib
import functools

from tflint_perf.confirming import judging
from tflint_perf.confirming.confirmation import request_for
from tflint_perf.confirming.protocol import Lines, RunRequest
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verify.trials import Trial, run_trial, weight_difference
from tflint_perf.core.findings import Finding


class Revision:
    """Each run is made when it is first needed. The user's files are never touched: the code runs from scratch."""

    def __init__(
        self, subject: Subject, request: RunRequest, progress: Progress, original: Revision | None = None
    ) -> None:
        self.subject = subject
        self._progress = progress
        self._label = "before" if original is None else "after"
        if original is None:
            self.request = request_for(subject, request)
        else:
            old = original.subject.documents
            changed = {
                path: new.code for path, new in subject.documents.items() if path in old and new.code != old[path].code
            }
            self.request = dataclasses.replace(original.request, code={**original.request.code, **changed})

    @functools.cached_property
    def trial(self) -> Trial:
        self._progress.label = f"{self._label} the fix"
        return run_trial(self.request, self._progress)

    @functools.cached_property
    def is_repeatable(self) -> bool:
        self._progress.label = "a control run"
        return weight_difference(self.trial, run_trial(self.request, self._progress)) == 0

    def confirming_run(self, code: str, location: FindingLocation) -> Run:
        """A run as `confirm` makes it, for a finding that a trial's budget of steps does not reach."""
        run = smoke_run(self.request, judging.JudgingListener([(code, location)], self._progress))
        if run.ending == "interrupted":
            raise KeyboardInterrupt
        return run

    def follow(self, site: Lines, earlier: Revision) -> Lines | None:
        """Where lines of an earlier revision are now. None if they are gone."""
        if site.path not in self.subject.documents or site.path not in earlier.subject.documents:
            return site
        old, new = (
            [line.strip() for line in revision.subject.documents[site.path].code.split("\n")]
            for revision in (earlier, self)
        )
        lines: list[int] = []
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
            shared = range(max(start, site.line - 1), min(end, site.last_line))
            if shared:
                lines += [new_start + n - start for n in shared] if kind == "equal" else range(new_start, new_end)
        return Lines(site.path, min(lines) + 1, max(lines) + 1) if lines else None

    def counterpart(self, finding: Finding, earlier: Revision) -> Finding | None:
        """A finding of an earlier revision, if this one still has it."""
        site = self.follow(earlier.subject.location(finding).span, earlier)
        same = [each for each in self.subject.report.findings if each.code == finding.code]
        there = [each for each in same if site and site.overlaps(self.subject.location(each).span)]
        return min(there, key=lambda each: abs(each.column - finding.column), default=None)
