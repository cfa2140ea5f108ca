"""What a rule's `verdict.py` returns, and the reasoning that several rules share. See docs/adding-a-rule.md."""

from __future__ import annotations

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

from tflint_perf.confirming.protocol import Chore, Lines, ModelCall, Observation, Strategy
from tflint_perf.confirming.session.run import FindingLocation, Run

Outcome = Literal["confirmed", "refuted", "not-reached"]

_REPEATS = 4
_Seen = TypeVar("_Seen", bound=Observation)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    evidence: str
    settled: bool
    """Nothing that the script does later would change it. The run stops when every verdict is settled."""
    explains_crash: bool = False
    spoils_training: bool = False
    """The mistake itself changes what is trained, so its fix cannot keep the result."""
    awaits_next_epoch: bool = False
    """More steps of the innermost loop would not settle it."""


@dataclass(frozen=True)
class RuntimeFinding:
    """A mistake that the run saw, whether or not the static check did."""

    event: Observation
    evidence: str
    explains_crash: bool = False


@dataclass(frozen=True)
class RuntimeCheck:
    """What a rule's `verdict.py` offers, under the name `CHECK`."""

    judge: Callable[[FindingLocation, Run], Verdict]
    runtime_findings: Callable[[Run], Iterable[RuntimeFinding]] = lambda run: ()
    device: Literal["gpu", "tpu"] | None = None
    """The branch of a script that must run for the mistake to show."""


def confirmed(evidence: str, *, settled: bool = True, explains_crash: bool = False) -> Verdict:
    return Verdict("confirmed", evidence, settled, explains_crash)


def refuted(evidence: str, *, settled: bool = True) -> Verdict:
    return Verdict("refuted", evidence, settled)


def not_reached(reason: str) -> Verdict:
    return Verdict("not-reached", reason, settled=False)


def enough(run: Run) -> int:
    """How many repeats make a pattern."""
    return max(2, min(run.steps, _REPEATS))


def grouped(events: Iterable[_Seen], key: Callable[[_Seen], Hashable]) -> list[list[_Seen]]:
    """The largest group comes first."""
    groups: defaultdict[Hashable, list[_Seen]] = defaultdict(list)
    for event in events:
        groups[key(event)].append(event)
    return sorted(groups.values(), key=len, reverse=True)


def judge_repeats(
    events: list[_Seen],
    run: Run,
    subject: Callable[[_Seen], Hashable],
    evidence: Callable[[list[_Seen]], str],
    otherwise: str,
) -> Verdict:
    """For a rule that says that a line acts on one object again and again.

    `subject` names the object. `otherwise` is the evidence, with `{n}` for the number of events,
    where each had an object of its own.
    """
    if not events:
        return not_reached("this call never ran")
    most = grouped(events, subject)[0]
    if len(most) > 1:
        return confirmed(evidence(most), settled=len(most) >= enough(run))
    if len(events) > 1:
        return refuted(otherwise.format(n=len(events)), settled=False)
    if run.saw_all_of(events[0]):
        return refuted("this call ran only once")
    return not_reached("this call had run only once")


def repeats(events: Iterable[_Seen], run: Run, subject: Callable[[_Seen], Hashable]) -> Iterator[list[_Seen]]:
    """Runs of events on one line and one object, on many iterations of a loop that had still more to go."""
    for group in grouped((event for event in events if event.stack), lambda event: (event.stack[0], subject(event))):
        looped = [event for event in group if run.in_long_loop(event)]
        if len({event.iterations for event in looped}) >= _REPEATS:
            yield looped


def confirmed_among(
    run: Run, events: Iterable[Observation], judge: Callable[[FindingLocation, Run], Verdict]
) -> Iterator[RuntimeFinding]:
    """Puts the lines of these events before the rule's own judge, and keeps those that it confirms."""
    firsts: dict[Lines, Observation] = {}
    for event in events:
        if event.stack:
            firsts.setdefault(event.stack[0], event)
    for site, event in firsts.items():
        verdict = judge(FindingLocation(site, site.line), run)
        if verdict.outcome == "confirmed":
            yield RuntimeFinding(event, verdict.evidence, verdict.explains_crash)


def judge_every_step(chores: list[Chore], run: Run, widest_gap: int = 3) -> Verdict:
    """For a rule that says that a line runs after every training step. A loop may take a few steps in one iteration."""
    steps = sorted({chore.steps_before for chore in chores})
    if len(steps) < 2:
        return not_reached("this call had run after only one step" if chores else "this call never ran")
    name, gap = chores[0].name, statistics.median_low(later - earlier for earlier, later in itertools.pairwise(steps))
    often = f"`{name}` ran {count(len(chores), 'time')}, {count(gap, 'step')} apart"
    if gap > widest_gap:
        return refuted(often, settled=False)
    return confirmed(often, settled=len(steps) >= enough(run))


def same_weights(call: ModelCall) -> Hashable:
    """A `subject` that tells models apart, and one model before a load of weights from the same one after it."""
    return call.model, call.loads


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def under(strategy: Strategy) -> str:
    """Like "2 replicas of a MirroredStrategy"."""
    return f"{count(strategy.replicas, 'replica')} of a {strategy.name}"
