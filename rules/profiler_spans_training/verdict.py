"""Confirmed where more steps run under the profiler than TensorFlow's guide advises."""

from tflint_perf.confirming.protocol import ProfilerSpan
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, count, not_reached, refuted


def judge(location: FindingLocation, run: Run) -> Verdict:
    spans = run.at(location, ProfilerSpan)
    if not spans:
        return not_reached("no step ran with a profiler started here")
    # Only up to here: how much later it stopped depends on where the run cut the loop.
    if over := next((span for span in spans if span.steps > span.advised), None):
        advice = f"TensorFlow's guide advises {over.advised} at most"
        return confirmed(f"the profiler was still on after {over.steps} steps; {advice}")
    steps = count(max(span.steps for span in spans), "step")
    if spans[-1].stopped:
        return refuted(f"the profiler was stopped after {steps}", settled=False)
    if run.saw_all_of(spans[-1]):
        return refuted(f"the script ended after {steps} under the profiler")
    return not_reached(f"only {steps} had run under the profiler")


CHECK = RuntimeCheck(judge)
