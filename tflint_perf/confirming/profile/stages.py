"""Finds the `tf.data` stage that a wait comes from, and the line that made it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence

from tflint_perf.confirming.protocol import Frame

Pipeline = Sequence[tuple[str, Frame | None]]

_DECORATION = re.compile(r"^(Legacy|Parallel|Forever|Finite|Memory|File|Empty)+(?=[A-Z])|(V\d+|Impl|Reader|Writer)+$")
_ADDED_BY_TENSORFLOW = {"Root", "Model", "Options", "MaxIntraOpParallelism", "PrivateThreadPool", "Rebatch"}
_ONLY_WAITS = "Prefetch"
_CALL_FUNCTIONS = {"Map", "FlatMap", "Interleave", "Filter", "Generator"}


def slowest_stage(
    times: Mapping[str, float], pipelines: Sequence[Pipeline], *, in_python: bool
) -> tuple[str, Frame | None]:
    """Its name, such as "Map", and its line. `in_python` says that it is known to call a Python function.

    The profiler names stages after TensorFlow has fused some and added others, so the two lists are aligned.
    """
    paths = [(steps, seconds) for path, seconds in times.items() if (steps := _steps(path))]
    working = [(steps, seconds) for steps, seconds in paths if steps[-1] != _ONLY_WAITS]
    working = [(steps, seconds) for steps, seconds in working if steps[-1] in _CALL_FUNCTIONS or not in_python]
    if not working:
        return "", None
    slowest = max(working, key=lambda path: path[1])[0]
    whole = max((steps for steps, _ in paths if steps[: len(slowest)] == slowest), key=len)
    best, frame = 0.0, None
    for pipeline in pipelines:  # The latest wins a tie.
        names = [_plain(name) for name, _ in pipeline]
        matcher = difflib.SequenceMatcher(None, whole, names, autojunk=False)
        pairs = [(a + n, b + n) for a, b, size in matcher.get_matching_blocks() for n in range(size)]
        # A stage inside an `interleave` has no line of its own, so the nearest towards the consumer stands for it.
        made = [pipeline[b][1] for a, b in pairs if a < len(slowest) and pipeline[b][1] and names[b] != _ONLY_WAITS]
        if made and matcher.ratio() >= best:
            best, frame = matcher.ratio(), made[-1]
    return slowest[-1], frame


def _steps(path: str) -> list[str]:
    """From the consumer towards the source. Of a fused stage such as "MapAndBatch", the first half does the work."""
    halves = (half for stage in path.split("::") for half in reversed(re.split(r"(?<=[a-z])And(?=[A-Z])", stage)))
    return [name for name in map(_plain, halves) if name not in _ADDED_BY_TENSORFLOW]


def _plain(stage: str) -> str:
    return _DECORATION.sub("", stage.replace("DatasetV", "V"))
