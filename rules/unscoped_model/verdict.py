"""Confirmed where weights that the strategy does not own are trained under it, or crash there."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import WeightsUsed
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    count,
    not_reached,
    refuted,
    under,
)

_CRASHES = ("strategy.scope()", "strategy scope", "colocate_vars_with", "tf.distribute.Strategy", "replica context")


def judge(location: FindingLocation, run: Run) -> Verdict:
    uses = run.at(location, WeightsUsed)
    distributed = [use for use in uses if use.strategy.name]
    plain = [use for use in distributed if use.plain]
    if plain:
        use = plain[-1]
        made = f"{use.plain} of its {count(use.weights, 'variable')} belonged to no strategy"
        trained = any(use.action == "trained" for use in plain)
        # With an optimizer that has no slots, Keras 3 fails in a bare `assert` as it applies the update.
        bare = trained and run.crash is not None and run.crash.error == "AssertionError"
        if run.crash and (bare or any(text in run.crash.message for text in _CRASHES)):
            crash = run.crash.brief
            return confirmed(f"{made}, and using it on {under(use.strategy)} crashed: {crash}", explains_crash=True)
        if trained:
            return confirmed(f"{made} when it was trained on {under(use.strategy)}")
        if run.ending == "finished" and any(use.action != "compiled" for use in uses):
            return confirmed(f"{made}, so it trained on one device and not on {under(use.strategy)}")
        return not_reached(f"{made}, but it had not been trained")
    if distributed:
        return refuted(f"its weights were made under the {distributed[0].strategy.name} that trained it", settled=False)
    return not_reached("it was trained only without a strategy" if uses else "nothing made on this line was trained")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    plain = (use for use in run.of(WeightsUsed) if use.strategy.name and use.plain and use.strategy.replicas > 1)
    return confirmed_among(run, plain, judge)


CHECK = RuntimeCheck(judge, runtime_findings)
