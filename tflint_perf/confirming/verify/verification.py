"""Decides, from runs before and after, whether a fix may be written."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tflint_perf.confirming import judging
from tflint_perf.confirming.protocol import Cut
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import Verdict
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.trials import Trial, weight_difference
from tflint_perf.core.findings import Finding


@dataclass(frozen=True)
class Sight:
    """What the script does at a finding before its fix."""

    verdict: Verdict
    in_trial: bool
    """The trial showed it. Otherwise it took a run as `confirm` makes it, and so will the check afterwards."""


@dataclass(frozen=True)
class Outcome:
    rejection: str | None
    seconds: tuple[float | None, float | None] | None = None
    """Per step, before and after."""
    weights: str | None = None


def explains_crash(finding: Finding, revision: Revision) -> bool:
    return judging.judge(finding.code, revision.subject.location(finding), revision.trial.run).explains_crash


def look(finding: Finding, revision: Revision) -> Sight:
    location = revision.subject.location(finding)
    trial = revision.trial.run
    verdict = judging.judge(finding.code, location, trial)
    if verdict.outcome == "confirmed" or verdict.settled or not trial.of(Cut):
        return Sight(verdict, in_trial=True)
    return Sight(judging.judge(finding.code, location, revision.confirming_run(finding.code, location)), in_trial=False)


def compare(finding: Finding, sight: Sight, before: Revision, after: Revision) -> Outcome:
    if breakage := _breakage(sight, before.trial, after):
        return Outcome(breakage)
    seconds = before.trial.seconds_per_step, after.trial.seconds_per_step
    weights, must_reject = _weights(finding, sight, before, after)
    if persisting := _persisting(finding, sight, before, after):
        return Outcome(f"the problem is still observed: {persisting}", seconds, weights)
    return Outcome("a safe fix must keep the weights" if must_reject else None, seconds, weights)


def _breakage(sight: Sight, before: Trial, revision: Revision) -> str | None:
    old, new = before.run, revision.trial.run
    # A script that needs a cut loop's whole result fails in the same way on both sides.
    as_before = not sight.verdict.explains_crash and old.crash and new.crash and old.crash.brief == new.crash.brief
    if new.crash and not as_before:
        where = f" at {revision.subject.name(new.crash.stack[0])} (as fixed)" if new.crash.stack else ""
        return f"with it the script crashes{where}: {new.crash.headline}"
    if new.ending == "timed-out":
        return f"with it the script did not end within {new.seconds:.0f} s"
    if (old.steps_trained or sight.verdict.explains_crash) and not new.steps_trained:
        return "with it the script no longer trains"
    if _has_nan(revision.trial) and not _has_nan(before):
        return "with it the weights become NaN"
    return None


def _has_nan(trial: Trial) -> bool:
    return any(math.isnan(sum(values)) for values in trial.weights)


def _persisting(finding: Finding, sight: Sight, before: Revision, after: Revision) -> str | None:
    """The evidence, if the problem is on the same lines or on others that the fix moved it to."""
    remaining = after.counterpart(finding, before)
    site = after.follow(before.subject.location(finding).span, before)
    location = after.subject.location(remaining) if remaining else site and FindingLocation(site, site.line)
    run: Run = after.trial.run
    if location:
        run = run if sight.in_trial else after.confirming_run(finding.code, location)
        verdict = judging.judge(finding.code, location, run)
        if verdict.outcome == "confirmed":
            return verdict.evidence
    moved = (
        each for each in judging.runtime_findings(finding.code, run) if not before.follow(each.event.stack[0], after)
    )
    return next((each.evidence for each in moved), None)


def _weights(finding: Finding, sight: Sight, before: Revision, after: Revision) -> tuple[str, bool]:
    """How the weights compare, and whether that rules the fix out."""
    assert finding.fix is not None
    if sight.verdict.explains_crash:
        return "none to compare, since the script crashed before the fix", False
    if not before.trial.weights and not after.trial.weights:
        return "none were trained" if not before.trial.run.steps_trained else "could not be read", False
    difference = weight_difference(before.trial, after.trial)
    if not difference:
        return "agree", False
    differ = f"differ by up to {difference:.1e}" if math.isfinite(difference) else "differ"
    if finding.fix.safety != "safe":
        return differ, False
    if getattr(judging.verdict_module(finding.code), "FIX_CHANGES_WEIGHTS", False):
        return f"{differ}, as they may: the mistake itself changed the training", False
    if not before.is_repeatable:
        return f"{differ}, but so do those of two runs without the fix", False
    return differ, True
