"""What the hooks see a script do. Objects are named by serial numbers, which no later object gets."""

from __future__ import annotations

from dataclasses import dataclass, field

from .messages import Message
from .records import Lines, Record


@dataclass(frozen=True)
class Iteration(Record):
    loop: int
    """The serial number of one execution of a loop."""
    number: int


@dataclass(frozen=True)
class Strategy(Record):
    name: str | None
    """None for the default strategy, which distributes nothing."""
    replicas: int
    tpu: bool


@dataclass
class Observation(Message):
    """`events.observe` fills in these three fields."""

    stack: tuple[Lines, ...] = field(default=(), init=False)
    """The user's frames, innermost first."""
    direct: bool = field(default=False, init=False)
    """The user's code made the call itself, with no library between."""
    iterations: tuple[Iteration, ...] = field(default=(), init=False)
    """Those of the user's running loops, outermost first."""


@dataclass
class Step(Observation):
    """One batch of `fit`, or one iteration of an innermost loop that ran a model. It has no stack."""

    trained: bool
    """The script had begun to train."""


@dataclass
class Cut(Observation):
    """The loop, `fit` or `train` at `stack[0]` was ended early."""

    loop: int | None


@dataclass
class ModelCall(Observation):
    model: int
    loads: int
    """How often weights had been loaded into it. After a load, the same object may stand for another model."""


@dataclass
class Compile(ModelCall):
    eager: bool
    settings: int
    """A hash of the optimizer's settings, losses, loss weights and metrics, and which weights are trainable."""


@dataclass
class Fit(ModelCall):
    steps: int
    planned: int | None
    """The steps that it would have made uncut, where that is known."""
    epochs: int
    eager: bool
    array_bytes: int
    data: str
    """The name of the class of `x`."""
    strategy: Strategy


@dataclass
class TrainOnBatch(ModelCall):
    eager: bool
    steps: int = 1


@dataclass
class Predict(ModelCall):
    rows: int | None
    batches: int | None


@dataclass
class WeightsUsed(Observation):
    """Placed where the model or variable was made."""

    weights: int
    plain: int
    """How many of them the strategy does not own."""
    action: str
    strategy: Strategy


@dataclass
class OptimizerUsed(Observation):
    """Placed where the optimizer was made."""

    name: str
    scoped: bool
    keras_3: bool
    legacy: bool
    action: str
    owns_weights: bool
    strategy: Strategy


@dataclass
class Update(Observation):
    """An optimizer applied gradients, or was traced doing so."""

    optimizer: int
    eager: bool
    forced: bool
    """`run_functions_eagerly` was on."""
    managed: bool
    """Inside `fit` or `Strategy.run`."""
    variables: int


@dataclass
class FunctionMade(Observation):
    function: int


@dataclass
class FunctionCall(Observation):
    """A call of a tf.function from eager code."""

    function: int
    traced: bool
    trains: bool
    forced: bool
    by_keras: bool
    values: tuple[str, ...]
    """Its Python numbers and strings."""


@dataclass
class EagerSwitch(Observation):
    on: bool


@dataclass
class ClockRead(Observation):
    tracing: bool
    function: int | None


@dataclass
class MapStage(Observation):
    method: str
    parallel: bool
    stateful: tuple[str, ...]


@dataclass
class BatchAfterMap(Observation):
    """Placed at the `map`."""

    ops: tuple[str, ...]
    size: int | None


@dataclass
class CacheStage(Observation):
    endless: bool | None


@dataclass
class IteratorMade(Observation):
    dataset: int
    iterator: int


@dataclass
class IteratorDraw(Observation):
    """Placed where the iterator was made."""

    iterator: int


@dataclass
class EstimatorTrained(Observation):
    """A call of `Estimator.train` has returned."""


@dataclass
class SpecMade(Observation):
    mode: str
    host_call: bool


@dataclass
class HostCall(Observation):
    runs: int
    steps: int
    every: int


@dataclass
class HostOp(Observation):
    """An op in a TPU step that needs the host."""

    op: str
    conditional: bool
    function: int | None


@dataclass
class OpsAdded(Observation):
    """A line added ops to a TensorFlow 1 graph inside a loop."""

    graph: int
    size: int
    has_run: bool


@dataclass
class StrategyRun(Observation):
    eager: bool
    traced_step: bool
    forced: bool
    strategy: Strategy


@dataclass
class TableGradient(Observation):
    """Placed where the table was made or looked up."""

    sparse: bool
    strategy: Strategy


@dataclass
class SparseReduce(Observation):
    ops: str | None
    """The cross-device ops that the slices reached, if they reached any."""
    strategy: Strategy
    rows: int = 0
    table_rows: int = 0
    width: int = 0


@dataclass
class TracedLoop(Observation):
    copies: int
    ops: int
    in_graph: bool


@dataclass
class RecurrentLayer(Observation):
    layer: str
    obstacles: tuple[str, ...]
    declined: bool
    strategy: Strategy


@dataclass
class ProfilerSpan(Observation):
    steps: int
    stopped: bool
    advised: int


@dataclass
class ModelRead(Observation):
    """A model or its weights were loaded."""

    path: str
    modified: float | None


@dataclass
class WrapperTraced(Observation):
    """A model made its first Keras step. Placed where the model was made."""

    layers: tuple[int, ...]


@dataclass
class DirectCall(Observation):
    """A model was called eagerly, with no tape open."""

    model: int


@dataclass
class ShapesGiven(Observation):
    """The tensors of a call of a tf.function, or of one of the first batches of a `fit` under XLA."""

    function: int
    shapes: str
    traced: bool
    xla: bool


@dataclass
class BufferMade(Observation):
    length: int
    """The elements that it can come to hold."""
    element_bytes: int | None
    computed: bool
    """A `map` makes the elements, and no `cache` keeps them anyway."""


@dataclass
class Chore(Observation):
    """A save, an evaluation, a collection or a `set_weights`. A checkpoint callback's is placed where that was made."""

    name: str
    steps_before: int
