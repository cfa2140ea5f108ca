"""A script with some fixes applied in memory, and the runs that were made of it."""

from __future__ import annotations

import dataclasses
import difflib
import functools

from tflint_perf.confirming import judging
from tflint_perf.confirming.confirmation import request_for
from tflint_perf.confirming.protocol import Lines, Results, RunRequest
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verdicts import Verdict, count
from tflint_perf.confirming.verify.trials import Trial, run_trial
from tflint_perf.core.findings import Finding


class Revision:
    """Each run is made when it is first needed. The user's files are never touched: the code runs from scratch."""

    def __init__(self, subject: Subject, request: RunRequest, progress: Progress, label: str) -> None:
        self.subject = subject
        self._request, self._progress, self._label = request, progress, label
        self._controls: dict[bool, Results | None] = {}
        self._retimed: Trial | None = None

    @classmethod
    def original(cls, subject: Subject, request: RunRequest, progress: Progress) -> Revision:
        return cls(subject, request_for(subject, request), progress, "the original")

    def revised(self, subject: Subject, leader: Revision | None, fixes: int) -> Revision:
        """Without a leader to follow, its run chooses its own cuts."""
        old = self.subject.documents
        changed = {
            path: new.code for path, new in subject.documents.items() if path in old and new.code != old[path].code
        }
        request = dataclasses.replace(self._request, code={**self._request.code, **changed}, cells=subject.cells())
        request = leader.trial.to_follow(request) if leader else request
        return Revision(subject, request, self._progress, f"with {count(fixes, 'fix', 'fixes')}")

    @functools.cached_property
    def trial(self) -> Trial:
        self._progress.label = self._label
        fixable = [(each.code, self.subject.location(each)) for each in self.subject.report.findings if each.fix]
        return run_trial(self._request, judging.ReachingListener(fixable, self._progress))

    def control(self, nudged: bool) -> Results | None:
        """The same run again. `nudged` disturbs its weights by rounding errors."""
        if nudged not in self._controls:
            self._controls[nudged] = self._repeat("a control run" if nudged else "a second control run", nudged).results
        return self._controls[nudged]

    @property
    def timing(self) -> Trial:
        """The latest run that was made to be timed."""
        return self._retimed or self.trial

    def time_again(self) -> None:
        self._retimed = self._repeat(f"{self._label}, timed again", nudged=False)

    def _repeat(self, label: str, nudged: bool) -> Trial:
        request = self._request if self._request.stops is not None else self.trial.to_follow(self._request)
        self._progress.label = label
        return run_trial(dataclasses.replace(request, nudged=nudged), self._progress)

    def verdict(self, finding: Finding) -> Verdict:
        return judging.judge(finding.code, self.subject.location(finding), self.trial.run)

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
