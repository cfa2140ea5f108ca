"""Confirmed where `run` executes eagerly, more than once, on a plain Python function."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import StrategyRun
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    enough,
    not_reached,
    refuted,
    repeats,
    under,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    calls = run.at(location, StrategyRun)
    distributed = [call for call in calls if call.strategy.name not in (None, "OneDeviceStrategy")]
    eager = [call for call in distributed if _is_eager(call)]
    if len(eager) > 1:
        return confirmed(_evidence(eager), settled=len(eager) >= enough(run))
    if eager and run.saw_all_of(eager[0]):
        return refuted("`run` executed eagerly only once")
    if eager:
        return not_reached("`run` had executed only once")
    if distributed and distributed[0].eager:
        return refuted("`run` was given a tf.function, which the strategy runs as one graph", settled=False)
    if distributed:
        return refuted("`run` was reached only while a graph was traced", settled=False)
    return not_reached(
        "`run` was called only on a strategy that mirrors nothing" if calls else "`run` was never called"
    )


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    # Where tracing is switched off altogether, that switch is the cause.
    eager = (call for call in run.of(StrategyRun) if _is_eager(call) and not call.forced and call.direct)
    for calls in repeats(
        (call for call in eager if "Mirrored" in (call.strategy.name or "")), run, lambda each: each.strategy
    ):
        yield RuntimeFinding(calls[0], _evidence(calls))


def _is_eager(call: StrategyRun) -> bool:
    return bool(call.eager and not call.traced_step)


def _evidence(calls: list[StrategyRun]) -> str:
    return f"`run` executed eagerly {len(calls)} times, on {under(calls[0].strategy)}"


CHECK = RuntimeCheck(judge, runtime_findings)
