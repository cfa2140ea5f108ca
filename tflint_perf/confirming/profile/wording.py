"""The sentences that the text and the HTML page share."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from tflint_perf.confirming.profile.results import NOTABLE, Cost, Phase, Place, Profile, WeighedFinding, speedup_bound
from tflint_perf.confirming.profile.units import duration, percent, size, times
from tflint_perf.confirming.verdicts import count
from tflint_perf.core.findings import Finding
from tflint_perf.rule_api.rule import all_rules

_WORTH_ACTING_ON = 0.2
_MOST_COSTS = 6
_SOON = 86400


def answer(profile: Profile) -> str:
    if not profile.costs:
        return "Nothing was measured: that takes a model that runs at least twice from one line."
    memory = profile.memory
    if memory and memory.seconds_left is not None and not memory.outlasts_run and memory.seconds_left < _SOON:
        return f"{_where_it_goes(profile)} Memory keeps growing, and would run out in {duration(memory.seconds_left)}."
    return _where_it_goes(profile)


def _where_it_goes(profile: Profile) -> str:
    compute = [cost for cost in profile.costs if cost.kind == "compute"]
    other = next((cost for cost in profile.costs if cost.kind != "compute"), None)
    if other is profile.costs[0] or not compute:
        return _culprit(profile.costs[0], profile)
    share = sum(cost.share for cost in compute)
    arithmetic = f"{percent(share)} of the time is the model's own arithmetic"
    if other is not None and other.share >= _WORTH_ACTING_ON:
        return f"{arithmetic}. Beside it, {_culprit(other, profile)}"
    rest = "so there is little to gain around it" if 1 - share < _WORTH_ACTING_ON else "and no other cost is large"
    return f"{arithmetic}{_at(compute[0].place)}, {rest}. {compute[0].advice}"


def _culprit(cost: Cost, profile: Profile) -> str:
    alike = [
        each for each in profile.costs if each is not cost and (each.what, each.advice) == (cost.what, cost.advice)
    ]
    share = sum(each.share for each in alike)
    more = f", and {percent(share)} to the same on {count(len(alike), 'other line')}" if share >= NOTABLE else ""
    return f"{percent(cost.share)} of the time goes to {cost.what}{_at(cost.place)}{more}. {cost.advice}"


def _at(place: Place | None) -> str:
    return f", at {place}" if place else ""


def listed_costs(profile: Profile) -> tuple[Sequence[Cost], str]:
    """Those that get a row, and a line for the rest."""
    shown = [cost for cost in profile.costs if cost.share >= NOTABLE][:_MOST_COSTS] or profile.costs[:1]
    rest = profile.costs[len(shown) :]
    kinds = ", ".join(dict.fromkeys(cost.kind for cost in rest))
    share = sum(cost.share for cost in rest)
    return shown, f"{percent(share)} in {count(len(rest), 'smaller cost')} ({kinds})" if rest else ""


def explanation(cost: Cost) -> str:
    return f"{cost.what[0].upper()}{cost.what[1:]}. {cost.advice}"


def outlook(cost: Cost, profile: Profile) -> str:
    """The most that removing a cost could gain, and where to read or fix it."""
    if cost.kind == "compute":
        return ""
    bound = f"{_gain(cost.saving).capitalize()}."
    if cost.finding and cost.finding.finding.fix and profile.program:
        return f"{bound} It has a fix: `{_fix_command(cost.finding.finding, profile.program)}`"
    name = next((rule.name for rule in all_rules() if rule.code == cost.rule), None)
    return f"{bound} See `tflint-perf explain {name}`." if name else bound


def _gain(share: float) -> str:
    bound = speedup_bound(share)
    return "nearly all the time would go with it" if bound is None else f"at most {times(bound)} faster without it"


def _fix_command(finding: Finding, program: Sequence[str]) -> str:
    unsafe = " --unsafe" if finding.fix and finding.fix.safety == "unsafe" else ""
    low = " --min-impact low" if finding.impact == "low" else ""
    return f"tflint-perf fix{unsafe}{low} --select {finding.code} --verify {shlex.join(program)}"


def place_of(finding: Finding) -> Place:
    return Place(finding.path, finding.cell, finding.line)


def notable_findings(profile: Profile) -> list[WeighedFinding]:
    return [each for each in profile.findings if (each.share or 0) >= NOTABLE]


def finding_outlook(weighed: WeighedFinding) -> str:
    finding, verdict = weighed.judged.finding, weighed.judged.verdict
    outcome = verdict.outcome.replace("-", " ") if weighed.judged.predicted else "observed"
    fix = f", {finding.fix.safety} fix" if finding.fix else ""
    return f"{outcome}, {_gain(weighed.saving)}{fix}"


def folded_findings(profile: Profile) -> Iterator[str]:
    """One line for the findings that cost little, and one for each reason that a cost cannot be shown."""
    reasons: dict[str, list[str]] = {}
    for each in profile.findings:
        finding, outcome = each.judged.finding, each.judged.verdict.outcome
        if (each.share or 0) < NOTABLE:
            label = f"No share, because {each.why_no_share}" if each.share is None else f"Under {NOTABLE:.0%} each"
            verdict = f" ({outcome})" if outcome == "refuted" or (outcome == "confirmed" and each.share is None) else ""
            reasons.setdefault(label, []).append(f"{finding.code} at {place_of(finding)}{verdict}")
    for label, named in reasons.items():
        more = f" and {len(named) - _MOST_COSTS} more" if len(named) > _MOST_COSTS else ""
        yield f"{label}: {', '.join(named[:_MOST_COSTS])}{more}."


def whole_run(profile: Profile) -> Iterator[tuple[str, str]]:
    """Labelled lines."""
    total = sum(phase.seconds for phase in profile.phases)
    phases = [phase for phase in profile.phases if phase.trains or phase.seconds >= NOTABLE * total]
    for phase in sorted(phases, key=lambda phase: -phase.seconds)[:_MOST_COSTS]:
        where = f" ({phase.place}, {percent(phase.seconds / total)} of the time)" if len(phases) > 1 else ""
        yield "Training" if phase.trains else "Inference", f"{_pace(phase)}{where}."
    if profile.setup_seconds or profile.warmup_seconds:
        place, seconds = profile.slowest_setup or (None, 0.0)
        most = f" ({duration(seconds)} at {place})" if seconds > max(1.0, profile.setup_seconds / 4) else ""
        setup, warmup = duration(profile.setup_seconds), duration(profile.warmup_seconds)
        yield "Not counted", f"{setup} of set-up{most} and {warmup} of warm-up."
    if profile.total_seconds is not None:
        steps = count(round(profile.projected_steps), "step")
        yield "In all", f"{'About ' * profile.was_cut}{duration(profile.total_seconds)} for {steps}."
    if memory := profile.memory:
        parts = [f"Grows by {size(memory.bytes_per_step)} a step"]
        if memory.reason:
            parts.append(f"{', likely' if memory.place else ''}{_at(memory.place)[1:]}: {memory.reason}")
        if memory.seconds_left is not None:
            ending = ", but the run ends before then" if memory.outlasts_run else ""
            parts.append(f". At this rate it runs out in {duration(memory.seconds_left)}{ending}")
        yield "Memory", "".join(parts) + "."


def _pace(phase: Phase) -> str:
    pace = f"{duration(phase.seconds / phase.projected_steps)} a step, from {count(phase.steps, 'step')}"
    if not phase.intervals:
        return pace
    return f"{pace}; four in five took {duration(phase.intervals[0])} to {duration(phase.intervals[-1])}"
