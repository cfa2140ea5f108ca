"""Confirmed where a table's IndexedSlices are gathered on one device, or outweigh the table itself."""

from collections.abc import Iterator

from tflint_perf.confirming.protocol import SparseReduce, TableGradient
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

_ALL_GATHER = "CollectiveAllReduce"
_CHOSEN_FOR_DENSE = ("NcclAllReduce", "HierarchicalCopyAllReduce")


def judge(location: FindingLocation, run: Run) -> Verdict:
    gradients = run.at(location, TableGradient)
    reduces = [each for each in run.at(location, SparseReduce) if _is_mirrored(each)]
    sparse = [each for each in reduces if each.ops]
    if sparse:
        worst = max(sparse, key=lambda each: (each.ops != _ALL_GATHER, each.rows))
        sizes = f"{worst.rows * worst.width:,} values, against {worst.table_rows * worst.width:,} if dense"
        reached = (
            f"this table's IndexedSlices ({sizes}) reached {worst.ops} on {count(worst.strategy.replicas, 'replica')}"
        )
        if worst.ops != _ALL_GATHER:
            return confirmed(f"{reached}, which gathers them on one device")
        if worst.rows > worst.table_rows:
            return confirmed(f"{reached}, so a dense gradient would move less")
        return refuted(f"{reached}, the default since TensorFlow 2.13, which all-gathers the slices and so moves less")
    if reduces:
        return refuted("this table's gradient was sparse, but no IndexedSlices reached a cross-device op")
    if any(_is_mirrored(each) and not each.sparse for each in gradients):
        return refuted("this table's gradient was dense", settled=False)
    if any(each.strategy.tpu for each in gradients):
        return not_reached("this table was trained only under the TPU stand-in")
    if gradients:
        return not_reached("this table's gradient was not reduced across the replicas of a MirroredStrategy")
    return not_reached("no gradient was taken for a table from this line")


def runtime_findings(run: Run) -> Iterator[RuntimeFinding]:
    def is_clear(each: SparseReduce) -> bool:
        return each.ops in _CHOSEN_FOR_DENSE or (each.ops == _ALL_GATHER and each.rows > 2 * each.table_rows)

    return confirmed_among(run, [each for each in run.of(SparseReduce) if is_clear(each)], judge)


def _is_mirrored(event: SparseReduce | TableGradient) -> bool:
    return bool(event.strategy.name == "MirroredStrategy" and event.strategy.replicas > 1)


CHECK = RuntimeCheck(judge, runtime_findings, device="gpu")
