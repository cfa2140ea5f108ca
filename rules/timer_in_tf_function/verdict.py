"""Confirmed where the clock is read while a graph is traced."""

from tflint_perf.confirming.protocol import ClockRead, FunctionCall
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, Verdict, confirmed, count, enough, not_reached, refuted


def judge(location: FindingLocation, run: Run) -> Verdict:
    reads = run.at(location, ClockRead)
    traced = [read for read in reads if read.tracing]
    if not traced:
        if reads:
            return refuted(f"this clock was read {count(len(reads), 'time')}, always outside tracing", settled=False)
        return not_reached("this clock was never read")
    evidence = f"this clock was read {count(len(traced), 'time')} while a graph was traced"
    if traced[0].function is None:
        return confirmed(evidence)
    untimed = sum(call.function == traced[0].function and not call.traced for call in run.of(FunctionCall))
    later = f", and not at all in {count(untimed, 'later call')}" if untimed else ""
    return confirmed(evidence + later, settled=untimed + 1 >= enough(run))


CHECK = RuntimeCheck(judge)
