"""Confirmed where an optimizer made with no strategy is used under one, or crashes there."""

import dataclasses
from collections.abc import Iterator

from tflint_perf.confirming.protocol import OptimizerUsed
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    not_reached,
    refuted,
    under,
)

_CRASHES = ("Mixing different tf.distribute.Strategy objects", "colocate_vars_with", "with strategy.scope()")


def judge(location: FindingLocation, run: Run) -> Verdict:
    uses = run.at(location, OptimizerUsed)
    distributed = [use for use in uses if use.strategy.name]
    unscoped = [use for use in distributed if not use.scoped]
    if unscoped:
        use = unscoped[-1]
        made = f"this {use.name} was made with no strategy"
        if run.crash and any(text in run.crash.message for text in _CRASHES):
            crash = run.crash.brief
            return confirmed(f"{made}, and training on {under(use.strategy)} crashed: {crash}", explains_crash=True)
        if any(use.action == "applied" for use in unscoped):
            miscounts = use.keras_3 and use.strategy.replicas > 1  # So a schedule runs too fast.
            effect = "which Keras 3 does not support" if use.keras_3 else "which only Keras 2 tolerates"
            effect = "so Keras 3 counts each step once per replica" if miscounts else effect
            verdict = confirmed(f"{made} and applied on {under(use.strategy)}, {effect}")
            return dataclasses.replace(verdict, spoils_training=miscounts)
        return not_reached(f"{made}, but had applied no update")
    if distributed:
        return refuted(f"this {distributed[0].name} was made in the scope of its strategy", settled=False)
    return not_reached("this optimizer was used only without a strategy" if uses else "no optimizer made here was used")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # Where the weights are outside the scope too, the model is the cause. Legacy optimizers make no variable early.
    uses = (use for use in run.of(OptimizerUsed) if use.owns_weights and not use.legacy)
    return confirmed_among(run, uses, judge)


CHECK = RuntimeCheck(judge, runtime_findings)
