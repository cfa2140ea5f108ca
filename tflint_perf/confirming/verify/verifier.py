"""`fix --verify`: tries each fix on top of those already accepted, and keeps the ones that hold."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from tflint_perf.confirming.protocol import Step
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.trouble import describe_trouble
from tflint_perf.confirming.verify import verification
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.verification import Outcome
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.fixing import Plan, showing

Planner = Callable[[Callable[[Finding], bool]], Plan]
"""Plans the fixes of the findings that a test chooses."""


class Verifier:
    def __init__(self, engine: Engine, planner: Planner, original: Revision, progress: Progress) -> None:
        self._engine, self._planner, self._progress = engine, planner, progress
        self.original = self._current = original
        self._accepted: set[Finding] = set()
        self._plan = self._plan_with([])
        self._rejected: list[Finding] = []
        self.has_run = False

    def _plan_with(self, more: Sequence[Finding]) -> Plan:
        return self._planner(self._accepted.union(more).__contains__)

    def verify(self, candidates: Sequence[Finding]) -> Iterator[tuple[Finding, Outcome]]:
        pending = list(candidates)
        while pending := [each for each in pending if each not in self._plan.fixed]:
            group = self._next_group(pending)
            pending = [each for each in pending if each not in group]
            outcome = self._try(group)
            for finding in group:
                if outcome.rejection:
                    self._rejected.append(finding)
                yield finding, outcome

    def _now(self, finding: Finding) -> Finding | None:
        return self._current.counterpart(finding, self.original)

    def _next_group(self, pending: list[Finding]) -> list[Finding]:
        """A crash hides all else, so its rule's fixes go first, and together: one alone may leave another crash."""
        reachable = [(each, now) for each in pending if (now := self._now(each))]
        if not reachable:
            return pending[:1]
        self.has_run = True
        run = self._current.trial.run
        culprit = next(
            (each for each, now in reachable if run.crash and verification.explains_crash(now, self._current)), None
        )
        if culprit is not None:
            return [culprit, *(each for each, _ in reachable if each.code == culprit.code and each is not culprit)]
        if run.ending == "timed-out" or (run.crash and not run.of(Step)):
            trouble = describe_trouble(run, self._current.subject.name)
            raise TflintPerfError(f"nothing was fixed, because {trouble}")
        return pending[:1]

    def _try(self, group: list[Finding]) -> Outcome:
        finding = self._now(group[0])
        if finding is None:
            return Outcome("the script does not import this file")
        sight = verification.look(finding, self._current)
        if sight.verdict.outcome != "confirmed":
            return Outcome(f"the finding was {sight.verdict.outcome.replace('-', ' ')}: {sight.verdict.evidence}")
        plan = self._plan_with(group)
        if group[0] not in plan.fixed:
            return Outcome(next((each.no_fix_reason for each in plan.declined), None) or "it could not be applied")
        with showing(self._engine, plan.changes):
            subject = Subject(self._engine, self.original.subject.script)
        fixed = Revision(subject, self.original.request, self._progress, self.original)
        outcome = verification.compare(finding, sight, self._current, fixed)
        if outcome.rejection is None:
            self._accepted.update(group)
            self._current, self._plan = fixed, plan
        return outcome

    def final_plan(self) -> Plan:
        """The plan that ran last and held. A rejected fix is no longer on offer."""
        rejected = {self._now(finding) or finding for finding in self._rejected}
        remaining = tuple(
            dataclasses.replace(each, fix=None, no_fix_reason="The fix was not verified.") if each in rejected else each
            for each in self._plan.remaining.findings
        )
        return dataclasses.replace(self._plan, remaining=dataclasses.replace(self._plan.remaining, findings=remaining))
