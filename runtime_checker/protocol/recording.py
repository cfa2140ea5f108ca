"""What a profiled run hands over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .messages import Message
from .records import Record

Part = Literal["call", "retrace", "between", "setup", "epoch", "loop", "callbacks"]
"""What a segment of time is to its call site.

`call` runs the model once, and `retrace` is such a call that traced or compiled. `between` is the user's code from the
end of the call to the next model call. The rest lie inside `fit`, `evaluate` or `predict`: its fixed `setup`, the turn
of an `epoch`, Keras's `loop` from batch to batch, which takes in the hooks that begin one, and the other `callbacks`.
"""

Activity = Literal["graph", "tensorflow", "tracing", "input", "pipeline", "release", "saving", "read", "python", "own"]
"""What a thread was doing when it was sampled.

It ran a `graph`, was elsewhere in `tensorflow` or Keras, was `tracing`, fetched `input`, built a `pipeline`, waited for
an iterator's `release`, was `saving`, loading or logging, `read` a tensor's value, ran other `python`, or ran our `own`
hooks.
"""


@dataclass(frozen=True)
class Frame(Record):
    """A line of the user's. In a notebook it counts through the joined cells."""

    path: Path
    line: int
    function: str


@dataclass
class CallSite(Record):
    """A place from which a model is run. Counts leave out the warm-up."""

    api: str
    """A Keras method, or "validation", "function", "session", "strategy", "layer", "gradient" or "update"."""
    name: str
    stack: Sequence[Frame]
    """The user's frames, innermost first."""
    trains: bool
    eager: bool
    """Its ops are dispatched one by one."""
    calls: int
    """In `fit`, `evaluate` and `predict`, each batch is a call."""
    projected_calls: float
    """With the loops that were cut scaled to their full length."""
    starts: int
    """How often the Keras method itself was called."""
    first: float
    last: float
    """When its first call began, warm-up and all, and when its last ended."""
    intervals: Sequence[float]
    """An even selection of the seconds from each call to the next."""
    retraces: int
    retrace_cause: str
    """One of "value", "shape", "object", "xla", "function" and "graph", or empty."""
    retrace_detail: str
    feed: str
    """What a Keras method was given: "arrays", a "dataset" or "python". Empty for other calls."""
    pipeline: Sequence[tuple[str, Frame | None]]
    """The stages of that dataset."""
    discards_gradients: bool = False
    """Its tape watches variables whose gradients it does not ask for, as a GAN's or an actor's does."""


@dataclass
class Slice(Record):
    """Steady-state time in which the same thing was seen."""

    site: int
    part: Part
    seconds: float
    activity: Activity | None
    """None where the segments were too short for any sample."""
    stack: Sequence[Frame]
    detail: str
    """The library function that the user's code had called, as "package.function"."""
    hook: str
    """The callback's hook that was running, as "Class.method"."""
    generator: str
    """The user's generator or `__getitem__` that was running on this thread."""
    loader: Sequence[Frame] | None
    """The user's frames in a Python function that a graph or `tf.data` was running at that moment, if any was."""


@dataclass
class OpTimes(Record):
    """What TensorFlow's profiler saw during `seconds` of one site's segments."""

    site: int
    part: Part
    seconds: float = 0.0
    waiting: float = 0.0
    """For the next batch."""
    kernels: float = 0.0
    """In which some op was doing arithmetic."""
    compiling: float = 0.0
    python_ops: float = 0.0
    layers: dict[str, float] = field(default_factory=dict)
    stages: dict[str, float] = field(default_factory=dict)
    """The time of each `tf.data` stage itself, by its path from the consumer, like "Prefetch::Batch::Map"."""


@dataclass
class Interval(Record):
    """A stretch of the steady state, as it really ran."""

    calls: Sequence[tuple[int, int]]
    seconds: Sequence[tuple[int, Part, float]]
    resident_bytes: int


@dataclass
class CutLoop(Record):
    """A loop that did not run to its end."""

    place: Frame | None
    planned: int | None


@dataclass
class Growth(Record):
    """A container of the user's that kept getting longer."""

    name: str
    path: Path
    items: int
    item_bytes: int


@dataclass
class Recording(Message):
    sites: Sequence[CallSite]
    slices: Sequence[Slice]
    op_times: Sequence[OpTimes]
    timeline: Sequence[Interval]
    cuts: Sequence[CutLoop]
    pipelines: Sequence[Sequence[tuple[str, Frame | None]]]
    """Each dataset's stages from the consumer to the source, with the lines that made them."""
    growing: Sequence[Growth]
    free_bytes: int | None
    setup_seconds: float
    setup_lines: Sequence[tuple[Frame, float]]
    warmup_seconds: float
    measured_seconds: float
    paced: bool
    """Loops were cut on purpose. Otherwise only the program or Ctrl-C ended them."""
    first_epoch_only: bool
    """No dataset was seen to be read to its end, so a `cache` was still being filled."""
    problems: Sequence[str]
    """What could not be measured, and why."""
