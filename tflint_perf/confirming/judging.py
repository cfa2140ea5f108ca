"""Holds a run's observations against findings, through each rule's `verdict.py`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

from tflint_perf.confirming.protocol import Cut, Lines, LoopSpent, Message
from tflint_perf.confirming.session.listener import Relay, RunListener
from tflint_perf.confirming.session.run import FindingLocation, HookUnavailable, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, RuntimeFinding, Verdict
from tflint_perf.rule_api.rule import all_rules

_PATIENCE = 20.0
"""Seconds, in all, for which loops may run past their steps to reach a finding inside them."""
_WHY_NOT = {
    "finished": "the script ended",
    "stopped": "the script was not followed to its end",
    "endless": "the run was ended in a loop that it could not cut",
    "crashed": "the script crashed",
    "timed-out": "the time ran out",
    "interrupted": "the run was interrupted",
}


@functools.cache
def check_of(code: str) -> RuntimeCheck | None:
    module = next(rule for rule in all_rules() if rule.code == code).part("verdict")
    return module.CHECK if module else None


def judge(code: str, location: FindingLocation, run: Run) -> Verdict:
    check = check_of(code)
    if check is None:
        return Verdict("not-reached", "a run has nothing to say about this rule", settled=True)
    try:
        verdict = check.judge(location, run)
    except HookUnavailable as unavailable:
        return Verdict(
            "not-reached", f"this version of TensorFlow cannot be observed here ({unavailable})", settled=True
        )
    if verdict.outcome != "not-reached" or run.ending not in _WHY_NOT:
        return verdict
    why = _WHY_NOT[run.ending]
    if run.ending == "finished" and any(_concerns(cut.stack, location) for cut in run.of(Cut)):
        why = "a loop around it was cut short; a larger --steps may reach it"
    return dataclasses.replace(verdict, evidence=f"{verdict.evidence} ({why})")


def runtime_findings(code: str, run: Run) -> list[RuntimeFinding]:
    check = check_of(code)
    try:
        return list(check.runtime_findings(run)) if check else []
    except HookUnavailable:
        return []


def detects_tpu(codes: Sequence[str]) -> bool:
    """A script that falls back from a TPU to GPUs finds no TPU, if only its GPU branch has findings."""
    devices = {check.device for check in map(check_of, codes) if check}
    return "tpu" in devices or "gpu" not in devices


def _concerns(places: Sequence[Lines], location: FindingLocation) -> bool:
    return any(place.overlaps(site) for place in places for site in (location.span, *location.trail))


class JudgingListener(Relay):
    """Ends the run once every finding has a settled verdict, and keeps loops going that may still give one."""

    def __init__(self, locations: Sequence[tuple[str, FindingLocation]], progress: RunListener) -> None:
        super().__init__(progress)
        self._locations = locations
        self._open: list[tuple[FindingLocation, Verdict]] | None = None
        self._waited = 0.0
        self._waiting_since: float | None = None

    def hear(self, message: Message, run: Run) -> None:
        self._open = None
        super().hear(message, run)

    def _unsettled(self, run: Run) -> list[tuple[FindingLocation, Verdict]]:
        if self._open is None:
            verdicts = ((location, judge(code, location, run)) for code, location in self._locations)
            self._open = [(location, verdict) for location, verdict in verdicts if not verdict.settled]
        return self._open

    def has_seen_enough(self, run: Run) -> bool:
        # With no finding to judge, the whole script is watched for what the check missed.
        return any(check_of(code) for code, _ in self._locations) and not self._unsettled(run)

    def _is_open(self, verdict: Verdict) -> bool:
        return verdict.outcome != "refuted"

    def wants_more_of(self, spent: LoopSpent, run: Run) -> bool:
        if self._waiting_since is not None:
            self._waited += run.seconds - self._waiting_since
        unseen = (
            location
            for location, verdict in self._unsettled(run)
            if self._is_open(verdict) and (spent.is_outer or not verdict.awaits_next_epoch)
        )
        is_warming_up = spent.is_outer and not run.steps_trained  # An agent learns only once its memory is full.
        wanted = self._waited < _PATIENCE and any(is_warming_up or _concerns([spent.loop], each) for each in unseen)
        self._waiting_since = run.seconds if wanted else None
        return wanted


class ReachingListener(JudgingListener):
    """Lets the script run to its end, and keeps loops going only for findings that have not been reached."""

    def has_seen_enough(self, run: Run) -> bool:
        return False

    def _is_open(self, verdict: Verdict) -> bool:
        return verdict.outcome == "not-reached"
