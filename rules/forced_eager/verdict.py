"""Confirmed where steps run eagerly because of the switch on the line."""

from tflint_perf.confirming.protocol import Compile, EagerSwitch, Fit, FunctionCall, TrainOnBatch
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, count, enough, not_reached, refuted


def judge(location: FindingLocation, run: Run) -> Verdict:
    if location.facts.get("by_attribute"):
        return _judge_attribute(run)
    compiled, switched = run.at(location, Compile), run.at(location, EagerSwitch)
    if not compiled and not switched:
        return not_reached("this call never ran")
    models = {call.model for call in compiled if call.eager}
    is_on = any(call.on for call in switched)
    if not models and not is_on:
        return refuted("this call left tracing on", settled=False)
    fits = [fit for fit in _trainings(run) if is_on or fit.model in models]
    if steps := sum(fit.steps for fit in fits if fit.eager):
        return confirmed(f"Keras ran {count(steps, 'training step')} eagerly")
    if is_on and (calls := sum(call.forced for call in run.of(FunctionCall))):
        return confirmed(f"{count(calls, 'call')} of a tf.function ran its Python body", settled=calls >= enough(run))
    if fits or (is_on and any(call.trains for call in run.of(FunctionCall))):
        return refuted("tracing was on again when training ran", settled=False)
    return not_reached("no step ran after this call")


def _trainings(run: Run) -> list[Fit | TrainOnBatch]:
    return [*run.of(Fit), *run.of(TrainOnBatch)]


def _judge_attribute(run: Run) -> Verdict:
    """An assignment is not observed, so it is known by a model that is eager for no other reason."""
    explained = {call.model for call in run.of(Compile) if call.eager}
    fits = [fit for fit in _trainings(run) if fit.model not in explained]
    if any(call.on for call in run.of(EagerSwitch)) or not fits:
        return not_reached("no step ran that only this line could have made eager")
    if steps := sum(fit.steps for fit in fits if fit.eager):
        return confirmed(f"Keras ran {count(steps, 'training step')} eagerly")
    return refuted("tracing was on when training ran", settled=False)


CHECK = RuntimeCheck(judge)
