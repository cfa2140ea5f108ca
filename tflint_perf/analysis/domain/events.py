"""What the analysis reports to the rules. Each event has the call that caused it, and so its place and context."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from tflint_perf.analysis.domain.context import Activation, Call, Context, Loop, Scope, Site
from tflint_perf.analysis.domain.objects import Instance, Traced
from tflint_perf.analysis.domain.values import Value


@dataclass(eq=False, repr=False)
class Event:
    call: Call
    is_frequent: ClassVar[bool] = False
    """So much code may emit it that a call is followed for its sake only where a rule names it."""

    @property
    def inputs(self) -> Sequence[Value]:
        """The values that a rule may ask about, and that must therefore not come from a skipped call."""
        return [*self.call.values, *(field for field in vars(self).values() if isinstance(field, Value))]

    @property
    def context(self) -> Context:
        return self.call.context

    @property
    def site(self) -> Site:
        return self.call.site


@dataclass(eq=False, repr=False)
class Created(Event):
    """An object that some rule asks about is made: a model, optimizer, strategy, Embedding, `cache` stage and so on."""

    instance: Instance


@dataclass(eq=False, repr=False)
class ModelUse(Event):
    """A Keras method is called. `method` is its name as spelled."""

    model: Instance
    method: str


@dataclass(eq=False, repr=False)
class Compile(ModelUse):
    optimizer: Value


@dataclass(eq=False, repr=False)
class Fit(ModelUse):
    """`fit` or `fit_generator`, with the arguments that the two place differently."""

    data: Value | None
    epochs: Value | None
    initial_epoch: Value | None
    callbacks: Value | None
    scopes: tuple[Scope, ...]
    """The strategies that it may train under."""


class TrainOnBatch(ModelUse):
    pass


@dataclass(eq=False, repr=False)
class Predict(ModelUse):
    scopes: tuple[Scope, ...]


class Evaluate(ModelUse):
    pass


@dataclass(eq=False, repr=False)
class RunEagerlySet(Event):
    """A model's `run_eagerly` attribute is assigned. `call.site` is the target."""

    model: Instance
    value: Value


class WeightsLoaded(ModelUse):
    """`load_weights`, `set_weights`, `restore`, or `add` in a loop: from here on it is in effect another model."""


@dataclass(eq=False, repr=False)
class Built(Event):
    """A layer or model makes its weights, if it has not already."""

    is_frequent = True
    layer: Instance


@dataclass(eq=False, repr=False)
class TrainableSet(Event):
    is_frequent = True
    layer: Instance
    trainable: Value


@dataclass(eq=False, repr=False)
class Lookup(Event):
    """Rows are gathered from `table`, an Embedding layer or a variable."""

    is_frequent = True
    table: Instance


@dataclass(eq=False, repr=False)
class DenseUse(Event):
    """A table is used whole, as when it is tied to an output projection."""

    is_frequent = True
    table: Instance


@dataclass(eq=False, repr=False)
class ApplyGradients(Event):
    optimizer: Instance
    gradients: Value
    by_keras: bool = False
    """It is the update inside Keras's own training step, and `call` is the `fit`."""


@dataclass(eq=False, repr=False)
class StrategyRun(Event):
    is_frequent = True
    strategy: Instance
    step: Value
    activations: list[Activation]
    """The calls of `step` that the analysis followed."""


@dataclass(eq=False, repr=False)
class TracedCall(Event):
    """A `tf.function` is called."""

    function: Traced
    activations: list[Activation]


class EagerForced(Event):
    """`run_functions_eagerly` is called."""


@dataclass(eq=False, repr=False)
class EagerModeSet(Event):
    """TensorFlow 1 graph mode is switched on or off for the process."""

    eager: bool


@dataclass(eq=False, repr=False)
class EstimatorSpec(Event):
    on_tpu: bool
    mode: Value | None
    train_op: Value | None
    host_call: Value | None

    @property
    def inputs(self) -> Sequence[Value]:
        return [value for value in (self.mode, self.train_op, self.host_call) if value]


@dataclass(eq=False, repr=False)
class HostOp(Event):
    """An op that runs on the host, made inside a graph. `name` is how a message should spell it."""

    is_frequent = True
    name: str
    is_summary: bool


@dataclass(eq=False, repr=False)
class ClockRead(Event):
    """A Python clock is read while a graph is being built."""

    is_frequent = True
    name: str


class ProfilerStart(Event):
    pass


class ProfilerStop(Event):
    pass


@dataclass(eq=False, repr=False)
class DatasetMapped(Event):
    """A dataset stage that calls a function. `operations` names what that function uses, as `Trace` logs it."""

    is_frequent = True
    stage: Instance
    operations: frozenset[str]


@dataclass(eq=False, repr=False)
class IteratorAdvanced(Event):
    """`next` or `get_next` on an iterator over `dataset`, which the call `made` returned."""

    is_frequent = True
    dataset: Instance
    made: Call


@dataclass(eq=False, repr=False)
class GraphOp(Event):
    """A call, inside a loop and outside any `tf.function`, that adds ops to the graph in TensorFlow 1 graph mode."""

    is_frequent = True
    name: str


@dataclass(eq=False, repr=False)
class SessionRun(Event):
    is_frequent = True
    session: Instance | None


class GraphReset(Event):
    """The default graph is thrown away."""


@dataclass(eq=False, repr=False)
class TracedLoop(Event):
    """A `for` statement runs while a graph is being traced. `call.site` is the statement."""

    is_frequent = True
    loop: Loop
    operations: frozenset[str]


@dataclass(eq=False, repr=False)
class RowLoop(Event):
    """A `for` statement runs in a layer's traced `call`, where it may go over rows. `call.site` is the statement."""

    is_frequent = True
    loop: Loop


@dataclass(eq=False, repr=False)
class ModelLoaded(Event):
    """Weights are read from a file. `model` is None for a SavedModel, which has no Keras methods."""

    is_frequent = True
    name: str
    model: Instance | None


@dataclass(eq=False, repr=False)
class ModelAssembled(Event):
    """A model is made in a loop, from the `parts` that its constructor is given."""

    is_frequent = True
    model: Instance
    parts: list[Value]


@dataclass(eq=False, repr=False)
class EagerModelCall(Event):
    """A loop calls a model directly: not in a graph, under a tape or from another layer."""

    is_frequent = True
    model: Instance
    ingredients: list[Value]
    """What the model is made of, as far as that can be seen."""


@dataclass(eq=False, repr=False)
class OutputRead(Event):
    """Python takes the result of an `EagerModelCall`, as `.numpy()` and `argmax` do."""

    is_frequent = True
    source: EagerModelCall

    @property
    def inputs(self) -> Sequence[Value]:
        return [*self.source.inputs, *self.source.ingredients]


class OneStepFit(Event):
    """The arguments of a `fit` spell out that an epoch is one step."""

    is_frequent = True


@dataclass(eq=False, repr=False)
class ImageSized(Event):
    """An op in a dataset's `map` sets an image's size. `pixels` is None where that is not known."""

    is_frequent = True
    pixels: int | None


@dataclass(eq=False, repr=False)
class Buffered(Event):
    """A `shuffle` or `prefetch` stage is made."""

    is_frequent = True
    stage: Instance


@dataclass(eq=False, repr=False)
class WeightsCopied(Event):
    """A loop calls `set_weights`. `read` is the `get_weights` call that its argument comes from, if there is one."""

    is_frequent = True
    read: Call | None


@dataclass(eq=False, repr=False)
class HeavyCall(Event):
    """A save, a checkpoint or a garbage collection. `name` is how a message should spell it."""

    is_frequent = True
    name: str

    @property
    def inputs(self) -> Sequence[Value]:
        return ()
