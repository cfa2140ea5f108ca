"""Confirmed where one model object is compiled more than once from the line."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import Compile
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import RuntimeCheck, RuntimeFinding, Verdict, judge_repeats, repeats, same_weights


def judge(location: FindingLocation, run: Run) -> Verdict:
    otherwise = "each of the {n} calls from this line compiled a model of its own"
    return judge_repeats(run.at(location, Compile), run, lambda each: each.model, _evidence, otherwise)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    for calls in repeats((call for call in run.of(Compile) if call.direct), run, same_weights):
        if _is_unchanged(calls):
            yield RuntimeFinding(calls[0], _evidence(calls))


def _is_unchanged(calls: list[Compile]) -> bool:
    return len({call.settings for call in calls}) == 1


def _evidence(calls: list[Compile]) -> str:
    same = ", with equal optimizer settings, losses, metrics and `trainable` flags" if _is_unchanged(calls) else ""
    return f"one model was compiled {len(calls)} times from this line{same}"


CHECK = RuntimeCheck(judge, runtime_findings)
