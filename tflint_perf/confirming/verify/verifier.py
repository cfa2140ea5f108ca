"""`fix --verify`: tries all fixes together, and halves the set only where that fails."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tflint_perf.confirming.protocol import Step, TracedLoop
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.trouble import describe_trouble
from tflint_perf.confirming.verdicts import Verdict, not_reached
from tflint_perf.confirming.verify import comparison, faults
from tflint_perf.confirming.verify.comparison import Answer
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.speed import SpeedUp, speed_up
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.fixing import Plan, showing

Planner = Callable[[Callable[[Finding], bool]], Plan]
"""Plans the fixes of the findings that a test chooses."""


@dataclass(frozen=True)
class Outcome:
    finding: Finding
    answer: Answer
    is_kept: bool
    speed: SpeedUp | None = None
    """What a fix that is not kept would have gained, along with any that share its answer."""


class Verifier:
    def __init__(self, engine: Engine, planner: Planner, original: Revision, *, accept_changes: bool = False) -> None:
        self._engine, self._planner, self._accept_changes = engine, planner, accept_changes
        self.original = original
        self.leader = original
        """The first revision that runs. Later ones are cut where it was, and their speed is held against its."""
        self._reference = original
        """What a fix must compute: the last revision whose change of the result was kept."""
        self._current = original
        self._kept: set[Finding] = set()
        self._plan = self._plan_with([])
        self._revisions: dict[object, Revision] = {}
        self._outcomes: dict[Finding, Outcome] = {}

    def verify(self, candidates: Sequence[Finding]) -> Iterator[Outcome]:
        """Each outcome comes as soon as it is known, and `final_plan` holds what has been kept so far."""
        for outcome in self._stages(candidates):
            self._outcomes[outcome.finding] = outcome
            yield outcome

    def _stages(self, candidates: Sequence[Finding]) -> Iterator[Outcome]:
        def pending() -> dict[Finding, Verdict]:
            return {each: self._verdict(each, self.leader) for each in candidates if each not in self._outcomes}

        if any(verdict.explains_crash for verdict in pending().values()):
            yield from self._repair_crash(list(pending()))
        run = self.leader.trial.run
        is_stuck = run.ending == "timed-out" or bool(run.crash and not run.of(Step))
        if is_stuck and not self._outcomes:
            trouble = describe_trouble(run, self.leader.subject.name, length_option="--steps")
            raise TflintPerfError(f"nothing was fixed, because {trouble}")
        if is_stuck:
            yield from (Outcome(each, Answer("cannot tell", "the script does not run"), False) for each in pending())
        yield from self._try([each for each, verdict in pending().items() if verdict.spoils_training], repairs=True)
        yield from self._try([each for each, verdict in pending().items() if verdict.outcome == "confirmed"])
        for finding, verdict in pending().items():
            if finding in self._plan.fixed:
                kinds = {each.answer.kind for each in self._outcomes.values() if each.is_kept}
                kind = kinds.pop() if len(kinds) == 1 else "cannot tell"
                yield Outcome(finding, Answer(kind, "the fix of another finding removes it too"), True)
            elif verdict.outcome == "refuted":
                yield Outcome(finding, Answer("rejected", f"the finding was refuted: {verdict.evidence}"), False)
        unseen = pending()
        tried = self._try(list(unseen)) if self._accept_changes else [Outcome(each, _UNSEEN, False) for each in unseen]
        for outcome in tried:
            if outcome.answer.kind != "rejected":
                reason = f"{_UNSEEN.reason}: {unseen[outcome.finding].evidence}"
                outcome = dataclasses.replace(outcome, answer=Answer("cannot tell", reason))
            yield outcome

    def _verdict(self, finding: Finding, revision: Revision) -> Verdict:
        now = revision.counterpart(finding, self.original)
        return revision.verdict(now) if now else not_reached("the script does not import this file")

    def _plan_with(self, more: Sequence[Finding]) -> Plan:
        return self._planner(self._kept.union(more).__contains__)

    def _revision(self, plan: Plan, *, leads: bool = False) -> Revision:
        key = (leads, *((change.path, change.after) for change in plan.changes))
        if key not in self._revisions:
            with showing(self._engine, plan.changes):
                subject = Subject(self._engine, self.original.subject.entry)
            self._revisions[key] = self.original.revised(subject, None if leads else self.leader, len(plan.fixed))
        return self._revisions[key]

    def _repair_crash(self, candidates: list[Finding]) -> Iterator[Outcome]:
        """A crash hides all else, so its rule's fixes go first, and together: one alone may leave another crash."""
        codes = {each.code for each in candidates if self._verdict(each, self.original).explains_crash}
        group = [each for each in candidates if each.code in codes]
        plan = self._plan_with(group)
        fixed = self._revision(plan, leads=True)
        if fault := faults.breakage(self.original, fixed, repairs_crash=True):
            answer, is_kept = Answer("rejected", fault), False
        else:
            crash = self.original.trial.run.crash
            answer, is_kept = self._as_repair(fixed, f"the original crashed ({crash and crash.brief})")
        if is_kept:
            self._keep(group, plan, fixed, answer)
            self.leader = fixed
        yield from (Outcome(each, answer, is_kept) for each in group)

    def _as_repair(self, fixed: Revision, mistake: str) -> tuple[Answer, bool]:
        """A repair is bound to change the result, but it has no business changing an optimizer's settings."""
        old, new = (
            set(each.trial.results.optimizers if each.trial.results else ()) for each in (self._reference, fixed)
        )
        if old - new:
            return Answer("changes training", "it changes the settings of an optimizer"), self._accept_changes
        return Answer("changes training", f"it repairs a mistake that broke training: {mistake}"), True

    def _try(self, group: list[Finding], *, repairs: bool = False) -> Iterator[Outcome]:
        if not group:
            return
        plan = self._plan_with(group)
        if declined := [each for each in group if each not in plan.fixed]:
            reason = next((each.no_fix_reason for each in plan.declined), None) or "it could not be applied"
            yield from (Outcome(each, Answer("rejected", reason), False) for each in declined)
            yield from self._try([each for each in group if each not in declined], repairs=repairs)
            return
        fixed = self._revision(plan)
        fault = faults.breakage(self._current, fixed, repairs_crash=False)
        left = {} if fault else {each: faults.persistence(each, self.original, fixed) for each in group}
        if any(left.values()):
            for finding, evidence in left.items():
                if evidence:
                    yield Outcome(finding, Answer("rejected", f"the problem is still observed: {evidence}"), False)
            yield from self._try([each for each in group if not left[each]], repairs=repairs)
            return
        speed = None if fault else self._speed_of(fixed, repairs=repairs)
        if speed and speed.is_loss and not repairs:
            fault = f"the script is slower with it, at {speed.figures}"
        answer = Answer("rejected", fault) if fault else self._compare(fixed)
        is_kept = answer.kind == "same result" or (self._accept_changes and not fault)
        if repairs and not fault and answer.kind != "same result":
            answer, is_kept = self._as_repair(fixed, self._verdict(group[0], self.leader).evidence)
        elif answer.kind != "same result" and not answer.is_of_each and len(group) > 1:
            half = len(group) // 2
            yield from self._try(group[:half], repairs=repairs)
            yield from self._try(group[half:], repairs=repairs)
            return
        if is_kept:
            self._keep(group, plan, fixed, answer)
        yield from (Outcome(each, answer, is_kept, None if is_kept or fault else speed) for each in group)

    def _speed_of(self, fixed: Revision, *, repairs: bool) -> SpeedUp | None:
        """A shared machine can halve its speed between two runs, so a loss must show again, in the other order."""
        first = speed_up(self._current.timing, fixed.timing)
        if repairs or not (first and first.is_loss):
            return first
        fixed.time_again()
        self._current.time_again()
        return speed_up(self._current.timing, fixed.timing) or first

    def _compare(self, fixed: Revision) -> Answer:
        reference, old, new = self._reference, self._reference.trial.results, fixed.trial.results
        if old is None or new is None:
            return Answer("cannot tell", "the script ended its process before it could be compared", is_of_each=True)
        answer = comparison.compare(old, new, reference.control, reference.subject.name)
        if answer.kind == "changes training" and old.stops and self._traces_a_training_loop(fixed):
            return Answer("cannot tell", "it traces a training loop, so the two runs could not be cut alike")
        return answer

    def _traces_a_training_loop(self, fixed: Revision) -> bool:
        results = self._reference.trial.results
        loops = [fixed.follow(site, self._reference) for site in (results.training_loops if results else ())]
        traced = {(site.path, site.line) for each in fixed.trial.run.heard(TracedLoop) for site in each.stack[:1]}
        return any(site and (site.path, site.line) in traced for site in loops)

    def _keep(self, group: list[Finding], plan: Plan, fixed: Revision, answer: Answer) -> None:
        self._kept.update(group)
        self._current, self._plan = fixed, plan
        if answer.kind == "changes training":
            self._reference = fixed

    def speed(self) -> SpeedUp | None:
        """Of all the fixes that were kept."""
        return None if self._current is self.leader else speed_up(self.leader.timing, self._current.timing)

    def final_plan(self) -> Plan:
        """The plan that ran last and held. A fix that was turned down is no longer on offer."""
        refused = {
            self._current.counterpart(finding, self.original) or finding: outcome.answer.kind
            for finding, outcome in self._outcomes.items()
            if not outcome.is_kept
        }
        remaining = tuple(
            dataclasses.replace(each, fix=None, no_fix_reason=f"--verify's answer was: {refused[each]}.")
            if each in refused
            else each
            for each in self._plan.remaining.findings
        )
        return dataclasses.replace(self._plan, remaining=dataclasses.replace(self._plan.remaining, findings=remaining))


_UNSEEN = Answer("cannot tell", "the finding was not reached")
