"""Divides the steady state into pieces, each of one kind and on one line, with no moment counted twice.

Samples say what Python was doing. Where that was "running a graph" or "dispatching ops", the proportions that
TensorFlow's profiler saw divide the time further.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflint_perf.confirming.profile.results import Kind
from tflint_perf.confirming.profile.stages import slowest_stage
from tflint_perf.confirming.protocol import Frame, OpTimes, Part, Recording, Slice

KERAS_LOOPS = ("fit", "evaluate", "predict", "validation")

_HAND_OVER = {"arrays": 1e-3, "dataset": 2e-4}
"""Seconds for which a call may wait on a pipeline that keeps up. Passing a batch between threads takes that long."""
_BUSY_LOADER = 0.8
"""With no trace to go by, a loader that runs for this much of the time is taken to be what the graph waits for."""
_NOT_OPS = {
    *("__init__", "__new__", "add", "build", "clear_session", "clone_model", "compile", "from_config", "summary"),
    *("get_weights", "set_weights", "load_weights", "load_model", "save", "save_weights", "weights"),
    *("array_to_img", "img_to_array", "load_img", "pad_sequences", "texts_to_sequences", "to_categorical", "update"),
}
"""Functions of TensorFlow and Keras whose time tracing would not remove."""


@dataclass(frozen=True)
class Piece:
    kind: Kind
    cause: str
    seconds: float
    """With the loops that were cut at their full length."""
    stack: Sequence[Frame]
    """The frames that cause it, innermost first."""
    site: int
    part: Part
    detail: str = ""
    waiter: Sequence[Frame] = ()
    """For input, the frames that waited."""


def attribute(recording: Recording, *, gpu: bool) -> list[Piece]:
    segments: dict[tuple[int, Part], list[Slice]] = defaultdict(list)
    for each in recording.slices:
        segments[each.site, each.part].append(each)
    pieces = (piece for key, slices in segments.items() for piece in _Segments(recording, *key, slices, gpu))
    return [piece for piece in pieces if piece.seconds > 0]


def _seconds(slices: Sequence[Slice]) -> float:
    return sum(each.seconds for each in slices)


class _Segments:
    """All the time of one part of one call site."""

    def __init__(self, recording: Recording, site: int, part: Part, slices: Sequence[Slice], gpu: bool) -> None:
        self._gpu = gpu
        self._recording, self._index, self._part, self._slices = recording, site, part, slices
        self._site = recording.sites[site]
        self._times = next((t for t in recording.op_times if (t.site, t.part) == (site, part) and t.seconds), None)
        self._total = _seconds(slices)

    def __iter__(self) -> Iterator[Piece]:
        if self._part == "retrace":
            yield self._piece("tracing", self._site.retrace_cause, self._total, detail=self._site.retrace_detail)
            return
        groups: dict[str, list[Slice]] = defaultdict(list)
        for each in self._slices:
            role = self._role(each)
            if isinstance(role, Piece):
                yield role
            else:
                groups[role].append(each)
        yield from self._waits(groups["waiting"], _seconds(groups["waiting"]))
        yield from self._graphs(groups["graph"], already_waited=_seconds(groups["waiting"]))
        yield from self._eager(groups["eager"], in_graphs=_seconds(groups["graph"]))

    def _piece(self, kind: Kind, cause: str, seconds: float, stack: Sequence[Frame] = (), detail: str = "") -> Piece:
        return Piece(kind, cause, seconds, stack or self._site.stack, self._index, self._part, detail)

    def _traced(self, field: str) -> float:
        """A field of the trace, scaled to all of these segments."""
        return float(getattr(self._times, field) / self._times.seconds * self._total) if self._times else 0.0

    def _role(self, each: Slice) -> Piece | str:
        """A piece, or the group of slices that must be divided together."""
        part, activity = self._part, each.activity
        if activity == "read" and self._gpu:  # A GPU's ops return early, and whoever reads a value waits.
            return self._piece("compute", "graph", each.seconds)
        if each.hook and part in ("callbacks", "loop"):
            return self._piece("callback", "hook", each.seconds, each.stack, each.hook)
        if activity == "release" and (part == "between" or self._reads_a_dataset_at_length()):
            # With a loader at work, the iterator waits for a batch that was being prefetched.
            return "waiting" if each.loader else self._piece("input", "release", each.seconds, each.stack)
        if part == "between":
            return self._between(each)
        if part == "call":
            if activity == "tracing":
                return self._piece("tracing", "function", each.seconds, each.stack)
            if activity in ("input", "graph"):
                return "waiting" if activity == "input" else "graph"
            if self._site.eager:
                return "eager"
            return "graph" if activity is None else self._overhead(each.seconds)
        if activity == "input" and (each.loader or each.generator or part == "loop"):
            return "waiting"
        return self._overhead(each.seconds)

    def _has_short_calls(self) -> bool:
        return self._site.starts > 1 and self._site.calls <= 2 * self._site.starts

    def _reads_a_dataset_at_length(self) -> bool:
        """Keras then frees an iterator after each epoch, whether the epochs are one call or many."""
        return self._site.feed == "dataset" and not self._has_short_calls()

    def _overhead(self, seconds: float) -> Piece:
        """The fixed cost of a call, an epoch or a batch."""
        site = self._site
        if site.api not in KERAS_LOOPS:
            cause = "call"
        elif self._part == "setup" or self._has_short_calls():
            cause = "setup"
        else:
            cause = "epoch" if self._part == "epoch" else "batch"
        return self._piece("call-setup", cause, seconds)

    def _between(self, each: Slice) -> Piece | str:
        def piece(kind: Kind, cause: str) -> Piece:
            return self._piece(kind, cause, each.seconds, each.stack, each.detail)

        match each.activity:
            case "input":
                return "waiting"
            case "graph":
                return "graph"
            case "pipeline":
                return piece("input", "pipeline")
            case "tracing":
                return piece("tracing", "function")
            case "saving" | "read":
                return piece("host", each.activity)
            case "tensorflow" if each.detail.rpartition(".")[2] in _NOT_OPS:
                return piece("host", "keras")
            case "tensorflow" if self._site.api == "session":
                return piece("tracing", "graph") if self._site.retraces else piece("host", "keras")
            case "tensorflow":
                return "eager"
        return piece("host", "python")

    def _graphs(self, slices: Sequence[Slice], already_waited: float) -> Iterator[Piece]:
        left = total = _seconds(slices)
        loading = [each for each in slices if each.loader is not None]
        if self._times:
            waited = min(max(self._traced("waiting") - already_waited, 0.0), left)
        else:
            waited = _seconds(loading) if _seconds(loading) > _BUSY_LOADER * total else 0.0
        yield from self._waits(slices, waited)
        left -= waited
        # A pipeline's Python runs in the graph's own thread too, where nothing is prefetched.
        in_python = min(max(self._traced("python_ops") - self._traced("waiting"), 0.0), left, _seconds(loading))
        for each in loading:
            yield self._piece("host", "python-op", in_python * each.seconds / _seconds(loading), each.loader or ())
        compiling = min(self._traced("compiling"), left - in_python)
        yield self._piece("tracing", "xla", compiling)
        for each in slices:
            stack = each.stack if self._part == "between" else ()
            yield self._piece("compute", "graph", (left - in_python - compiling) * each.seconds / total, stack)

    def _eager(self, slices: Sequence[Slice], in_graphs: float) -> Iterator[Piece]:
        total = _seconds(slices)
        if not total:
            return
        if self._times:
            arithmetic = min(max(self._traced("kernels") - in_graphs, 0.0) / total, 1.0)
        else:
            arithmetic = self._arithmetic_elsewhere()
        for each in slices:
            yield self._piece("compute", "ops", each.seconds * arithmetic, each.stack)
            yield self._piece("eager", "ops", each.seconds * (1 - arithmetic), each.stack)

    def _arithmetic_elsewhere(self) -> float:
        seen = [t for t in self._recording.op_times if t.part == "call" and self._recording.sites[t.site].eager]
        return min(sum(t.kernels for t in seen) / (sum(t.seconds for t in seen) or 1), 1.0)

    def _waits(self, slices: Sequence[Slice], waited: float) -> Iterator[Piece]:
        """Puts `waited` seconds of these slices on whatever was making the batch."""
        if not waited:
            return
        loading = _seconds([each for each in slices if each.loader])
        on_loaders = waited if loading > waited / 2 else loading
        elsewhere = _seconds(slices) - loading
        stage, made_at = self._stage(in_python=on_loaders == waited)
        feed = self._site.feed
        is_hand_over = self._part == "call" and waited < _HAND_OVER.get(feed, 0) * self._site.projected_calls
        stack: Sequence[Frame]
        for each in slices:
            seconds = each.seconds * (on_loaders / loading if each.loader else (waited - on_loaders) / elsewhere)
            if each.loader:
                cause, stack, detail = "loader", (*each.loader, *filter(None, [made_at])), each.loader[-1].function
            elif each.generator:
                cause, stack, detail = "generator", each.stack, each.generator
            elif is_hand_over or (feed == "arrays" and self._site.calls <= 2 * self._site.starts):
                yield self._overhead(seconds)
                continue
            elif made_at:
                cause, stack, detail = "stage", (made_at,), stage
            else:
                cause, stack, detail = ("arrays" if feed == "arrays" else "wait"), each.stack, stage
            yield Piece("input", cause, seconds, stack or self._site.stack, self._index, self._part, detail, each.stack)

    def _stage(self, *, in_python: bool) -> tuple[str, Frame | None]:
        times = self._times or OpTimes(self._index, self._part)
        if self._part != "between" and self._site.feed in ("arrays", "python"):
            return "", None  # The pipeline is Keras's own.
        working = sum(seconds for path, seconds in times.stages.items() if not path.endswith("Prefetch"))
        if working < times.waiting / 10:
            return "", None  # The trace was too short to hold the slow stage's events.
        own = [self._site.pipeline] if self._site.pipeline and self._part != "between" else self._recording.pipelines
        return slowest_stage(times.stages, own, in_python=in_python)
