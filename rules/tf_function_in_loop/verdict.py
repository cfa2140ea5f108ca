"""Confirmed where the line makes several tf.function objects, each traced for only a few calls."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import FunctionCall, FunctionMade
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    count,
    enough,
    grouped,
    not_reached,
    refuted,
    repeats,
)

_WELL_USED = 3
"""Calls. A wrapper for each fold or model, which an inner loop reuses, is no mistake."""


def judge(location: FindingLocation, run: Run) -> Verdict:
    made = run.at(location, FunctionMade)
    if not made:
        return not_reached("no tf.function was made here")
    uses = _uses(made, run)
    if len(uses) < 2:
        if run.saw_all_of(made[0]):
            return refuted(f"{count(len(uses), 'tf.function')} from this line was traced in the whole run")
        return not_reached("fewer than two tf.function objects from this line had been traced")
    if uses[0] > _WELL_USED and sum(uses) > _WELL_USED * (len(uses) - 1):
        return refuted(f"the {len(uses)} tf.function objects made here served {sum(uses)} calls", settled=False)
    return confirmed(_evidence(uses), settled=len(uses) >= enough(run))


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for made in repeats(run.of(FunctionMade), run, type):
        uses = _uses(made, run)
        if len(uses) >= enough(run) and uses[0] == 1:
            yield RuntimeFinding(made[0], _evidence(uses))


def _uses(made: list[FunctionMade], run: Run) -> list[int]:
    """The number of calls of each function that was traced, largest first."""
    functions = {event.function for event in made}
    calls = grouped((call for call in run.of(FunctionCall) if call.function in functions), lambda call: call.function)
    return [len(group) for group in calls if any(call.traced for call in group)]


def _evidence(uses: list[int]) -> str:
    return f"this line made {len(uses)} tf.function objects, and each was traced anew, for {sum(uses)} calls in all"


CHECK = RuntimeCheck(judge, runtime_findings)
