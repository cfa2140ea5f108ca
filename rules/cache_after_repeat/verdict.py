"""Confirmed where the dataset given to `cache` never ends."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import CacheStage
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.verdicts import (
    RuntimeCheck,
    RuntimeFinding,
    Verdict,
    confirmed,
    confirmed_among,
    not_reached,
    refuted,
)


def judge(location: FindingLocation, run: Run) -> Verdict:
    caches = run.at(location, CacheStage)
    if any(cache.endless for cache in caches):
        return confirmed("the dataset that this `cache` stores is infinite, so the cache is never complete or reused")
    if any(cache.endless is False for cache in caches):
        return refuted("the dataset that this `cache` stores is finite", settled=False)
    return not_reached("the length of this dataset is unknown" if caches else "this `cache` was never called")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    return confirmed_among(run, run.of(CacheStage), judge)


CHECK = RuntimeCheck(judge, runtime_findings)
