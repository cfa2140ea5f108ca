"""Reads a trace by TensorFlow's profiler: the wait for input, the `tf.data` stages, and the ops of each layer."""

from __future__ import annotations

import bisect
import collections
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..protocol.recording import OpTimes, Part

MARK = "tflint-perf"
"""An event of ours, made at a known moment, which ties the trace's clock to the recorder's."""

Segment = tuple[float, float, int, Part]
"""A start and an end in seconds since the mark, and the call site and part that this time belongs to."""
_Span = tuple[float, float]

_WAIT = re.compile(r"Iterator(GetNext|GetNextAsOptional)Op::DoCompute|\S+:QueueDequeue\w*$")
_COMPILE = re.compile(r"\w+Compiler::(RunBackend|RunHloPasses|Compile)\b")
_EAGER_OP = "EagerLocalExecute: "
_EAGER_KERNEL = re.compile(r"KernelAndDevice(Func|Op)::Run")
"""An eager op has no event of its own. This one follows the event that names it."""
_LONGEST_LAUNCH = 50e-6
_OP = re.compile(r"([\w./>-]+):(\w+)$")
_PYTHON_OPS = ("PyFunc", "EagerPyFunc", "PyFuncStateless")
_NOT_ARITHMETIC = re.compile(r".*(Iterator|Dataset|PartitionedCall)|(Stateless)?(While|If)$")
_WRAPPER_SCOPE = re.compile(r"(gradient_tape|gradients|(Stateful)?PartitionedCall|replica|while|body|cond|)(_\d+)?$")
_OPTIMIZER_SCOPE = re.compile(r"(adam\w*|sgd|rmsprop|ada(grad|delta|factor)|nadam|ftrl|lion|lamb)(_\d+)?$", re.I)
_SUFFIX = re.compile(r"_\d+$")
_MOST_NAMES = 200


def read(space: Any, segments: Sequence[Segment], layers: Collection[str], into: dict[Any, OpTimes]) -> None:
    """Adds an `XSpace` to the times kept for each site and part."""
    plane = next(plane for plane in space.planes if plane.name == "/host:CPU")
    kinds = {key: _kind_of(each.name.partition("#")[0], layers) for key, each in plane.event_metadata.items()}
    spans: dict[tuple[str, str], list[_Span]] = collections.defaultdict(list)
    eager: list[tuple[str, _Span]] = []
    for line in plane.lines:
        in_pipeline = line.name.startswith("tf_data")
        origin, eager_op = line.timestamp_ns / 1e9, ""
        for event in line.events:
            kind = kinds[event.metadata_id]
            if kind is None or (in_pipeline and kind[0] in ("layers", "python_ops", "kernel")):
                continue
            start = origin + event.offset_ps / 1e12
            span = (start, start + event.duration_ps / 1e12)
            if kind[0] == "eager":
                eager_op = kind[1]
            elif kind[0] != "kernel":
                spans[kind].append(span)
            elif eager_op:
                eager.append((eager_op, span))
    for name, span in _without_launches(eager):
        spans["layers", name].append(span)
    zero = spans.pop(("mark", ""))[0][0]
    spans["kernels", ""] = [span for (field, _), found in spans.items() if field == "layers" for span in found]

    for start, end, site, part in segments:
        into.setdefault((site, part), OpTimes(site, part)).seconds += end - start
    ends = [segment[1] for segment in segments]
    stages: dict[Any, dict[str, float]] = collections.defaultdict(lambda: collections.defaultdict(float))
    for (field, name), found in spans.items():
        for start, end in found if field == "layers" else _union(found):
            for key, seconds in _overlaps(start - zero, end - zero, segments, ends):
                times = into[key]
                if field == "stages":
                    stages[key][name] += seconds
                elif field != "layers":
                    setattr(times, field, getattr(times, field) + seconds)
                elif name in times.layers or len(times.layers) < _MOST_NAMES:
                    times.layers[name] = times.layers.get(name, 0.0) + seconds
    for key, totals in stages.items():
        for path, seconds in totals.items():
            upstream = sum(spent for other, spent in totals.items() if other.rpartition("::")[0] == path)
            into[key].stages[path] = into[key].stages.get(path, 0.0) + max(seconds - upstream, 0.0)


def _kind_of(event: str, layers: Collection[str]) -> tuple[str, str] | None:
    """The field of `OpTimes` that an event counts towards, or its role in finding one, and its name there."""
    if event == MARK:
        return "mark", ""
    if event.startswith(_EAGER_OP):
        op_type = event.removeprefix(_EAGER_OP)
        is_arithmetic = not (op_type.startswith("__") or op_type in _PYTHON_OPS or _NOT_ARITHMETIC.match(op_type))
        return "eager", layer_of("", op_type, layers) if is_arithmetic else ""
    if event.startswith("Iterator::"):
        # What follows an index is the pipeline inside an `interleave` or `flat_map`, or one input of a `zip`.
        return "stages", re.sub(r"\[\d+\]", "", event.removeprefix("Iterator::"))
    for pattern, field in ((_WAIT, "waiting"), (_COMPILE, "compiling"), (_EAGER_KERNEL, "kernel")):
        if pattern.match(event):
            return field, ""
    op = _OP.match(event)
    if op is None or _NOT_ARITHMETIC.match(op[2]):
        return None
    return ("python_ops", "") if op[2] in _PYTHON_OPS else ("layers", layer_of(op[1], op[2], layers))


def layer_of(op: str, op_type: str, layers: Collection[str]) -> str:
    """The innermost layer in an op's name, or else the op's type."""
    scopes = [scope for scope in op.split("/")[:-1] if not _WRAPPER_SCOPE.match(scope)]
    if scopes and _OPTIMIZER_SCOPE.match(scopes[0]):
        return "the optimizer"
    # Some releases of Keras 3 open each scope twice, so that `dense` appears as `dense_1`.
    doubled = bool(scopes) and scopes[0] not in layers and _SUFFIX.sub("", scopes[0]) in layers
    for scope in reversed(scopes):
        stripped = _SUFFIX.sub("", scope)
        for name in (stripped, scope) if doubled else (scope, stripped):
            if name in layers:
                return f"`{name}`"
    if op_type.startswith(("__inference", "_Xla", "Xla")):
        return "code that XLA compiled"
    return f"{re.sub(r'^_(MklNative|Mkl)?(Fused)?', '', op_type)} ops"


def _without_launches(kernels: list[tuple[str, _Span]]) -> list[tuple[str, _Span]]:
    """Even a trivial op takes a fixed time to launch, which tracing removes. The quicker ops show how long."""
    durations = sorted(end - start for _, (start, end) in kernels)
    launch = min(durations[len(durations) // 2], _LONGEST_LAUNCH) if durations else 0.0
    return [(name, (start + launch, end)) for name, (start, end) in kernels if end - start > launch]


def _union(spans: list[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _overlaps(start: float, end: float, segments: Sequence[Segment], ends: list[float]) -> Iterator[tuple[Any, float]]:
    for index in range(bisect.bisect_right(ends, start), len(segments)):
        begin, finish, site, part = segments[index]
        if begin >= end:
            break
        yield (site, part), min(end, finish) - max(start, begin)
