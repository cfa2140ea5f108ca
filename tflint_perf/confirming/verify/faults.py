"""The reasons for which a fix is rejected, whatever it computes."""

from __future__ import annotations

from tflint_perf.confirming import judging
from tflint_perf.confirming.protocol import FunctionCall
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import grouped
from tflint_perf.confirming.verify.comparison import has_nan
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.core.findings import Finding

_MANY_TRACES = 5


def breakage(before: Revision, after: Revision, *, repairs_crash: bool) -> str | None:
    old, new = before.trial, after.trial
    if crash := new.run.crash:
        # A script that needs a cut loop's whole result fails in the same way on both sides.
        known = None if repairs_crash else old.run.crash
        has_got_as_far = not (old.results and new.results) or new.results.steps >= old.results.steps
        if not (known and known.brief == crash.brief and has_got_as_far):
            where = f" at {after.subject.name(crash.stack[0])} (as fixed)" if crash.stack else ""
            return f"the script crashes{where}: {crash.headline}"
    if new.run.ending == "timed-out":
        return f"the script did not end within {new.run.seconds:.0f} s, where it had taken {old.run.seconds:.0f} s"
    if (old.run.steps_trained or repairs_crash) and not new.run.steps_trained:
        return "the script no longer trains"
    if new.results and has_nan(new.results) and not (old.results and has_nan(old.results)):
        return "the weights become NaN"
    return _retracing(old.run, after)


def _own_calls(run: Run) -> list[FunctionCall]:
    return [call for call in run.heard(FunctionCall) if call.stack]


def _retracing(old: Run, after: Revision) -> str | None:
    calls = _own_calls(after.trial.run)
    if sum(call.traced for call in calls) - sum(call.traced for call in _own_calls(old)) < _MANY_TRACES - 1:
        return None
    for group in grouped(calls, lambda call: call.function):
        traces = sum(call.traced for call in group)
        if traces >= _MANY_TRACES and any(call.traced for call in group[len(group) // 2 :]):
            where = after.subject.name(group[0].stack[0])
            return f"it keeps retracing: {traces} of {len(group)} calls at {where} (as fixed) made a new graph"
    return None


def persistence(finding: Finding, before: Revision, after: Revision) -> str | None:
    """The evidence, if the problem is on the same lines or on others that the fix moved it to."""
    remaining = after.counterpart(finding, before)
    site = after.follow(before.subject.location(finding).span, before)
    location = after.subject.location(remaining) if remaining else site and FindingLocation(site, site.line)
    run = after.trial.run
    if location and (verdict := judging.judge(finding.code, location, run)).outcome == "confirmed":
        return verdict.evidence
    seen = judging.runtime_findings(finding.code, run)
    return next((each.evidence for each in seen if not before.follow(each.event.stack[0], after)), None)
