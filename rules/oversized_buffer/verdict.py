"""Confirmed where the buffer's length times the size of an element is hundreds of megabytes."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import BufferMade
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
)

_LARGE = 2e8
_LARGE_ENOUGH_UNASKED = 2e9


def judge(location: FindingLocation, run: Run) -> Verdict:
    buffers = run.at(location, BufferMade)
    known = [buffer for buffer in buffers if buffer.element_bytes is not None]
    if not known:
        return not_reached("the size of this dataset's elements is unknown" if buffers else "this call never ran")
    buffer = max(known, key=_bytes)
    evidence = f"the buffer holds up to {count(buffer.length, 'element')}, which take {_bytes(buffer) / 1e6:,.0f} MB"
    return confirmed(evidence) if _bytes(buffer) >= _LARGE else refuted(evidence, settled=False)


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    large = (buffer for buffer in run.of(BufferMade) if buffer.computed and _bytes(buffer) >= _LARGE_ENOUGH_UNASKED)
    return confirmed_among(run, large, judge)


def _bytes(buffer: BufferMade) -> int:
    return buffer.length * (buffer.element_bytes or 0)


CHECK = RuntimeCheck(judge, runtime_findings)
