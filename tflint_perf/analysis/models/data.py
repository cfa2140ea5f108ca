"""`tf.data` pipelines and their iterators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import keras_objects, library_names
from tflint_perf.analysis.domain.context import Call, Tracer
from tflint_perf.analysis.domain.events import Buffered, Created, DatasetMapped, ImageSized, IteratorAdvanced
from tflint_perf.analysis.domain.objects import Function, Instance, Kind, instances, underlying
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import Choice, Const, ListValue, Unknown, Value, either, whole_number
from tflint_perf.analysis.interpreter import calls, containers
from tflint_perf.analysis.models import opaque, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_STAGES = (
    "batch padded_batch ragged_batch unbatch shuffle repeat cache prefetch take skip shard window enumerate "
    "concatenate apply with_options snapshot bucket_by_sequence_length ignore_errors unique take_while "
    "rebatch scan group_by_window rejection_resample sparse_batch"
)
_SHORT_BUFFER = 16
_KEEPS_SIZE = frozenset({"map", "cache", "prefetch", "shuffle", "enumerate", "with_options", "distribute", "batch"})

registry.words(".get_next", IteratorAdvanced)
registry.words(".shuffle .prefetch", Buffered)


def stage(m: Machine, name: str, source: Value | None, call: Call) -> Instance:
    made = m.create(Kind.DATASET, name, call)
    if source is not None:
        m.set(made, Trait.INPUT, source)
        # The same recipe over the same data is the same data, wherever it is spelled out.
        made.varies_with = Unknown(Op.SYMBOL, (source, *call.values)).varies_with
        if name == "take" and whole_number(count := call.first("count")) not in (None, -1):
            m.set(made, Trait.SIZE, count)
        elif name in _KEEPS_SIZE and isinstance(source, Instance) and (size := source.get(Trait.SIZE)):
            m.set(made, Trait.SIZE, size)
    if name == "cache":
        m.emit(Created(call, made))
    return made


def merged(m: Machine, choice: Choice, method: str) -> Instance | None:
    """One stage that stands for a choice of datasets, or each optional stage would double the pipelines to follow."""
    datasets = instances(choice, Kind.DATASET)
    if not datasets or not registry.has_method(Kind.DATASET, method):
        return None
    if not all(option in datasets or isinstance(option, Unknown) for option in choice.possible()):
        return None
    either = stage(m, "either", choice, Call(datasets[0].origin.site, m.here()))
    either.varies_with = choice.varies_with
    return either


@registry.function(
    r"tf.*(Dataset(V[12])?\.[a-z]\w+|(TFRecord|TextLine|FixedLengthRecord|Csv)Dataset|make_\w+_dataset)"
    r"|keras.*\w+_dataset_from_\w+",
    emits=[Kind.DATASET],
)
def _source(m: Machine, name: str, call: Call) -> Value:
    made = stage(m, library_names.last(name), None, call)
    if name.endswith(("from_tensor_slices", "from_tensors")):
        made.varies_with = Unknown(Op.SYMBOL, call.values).varies_with
    return made


@registry.function(r"keras\.datasets\.\w+\.load_data")
def _arrays(m: Machine, name: str, call: Call) -> Value:
    return m.fresh(value_kind=ValueKind.ARRAY)


@registry.function(r"sklearn.*(train_test_split|shuffle)")
def _rearranged(m: Machine, name: str, call: Call) -> Value:
    result = opaque.library_call(m, name, call)
    if value_kind_of(call.first()) is ValueKind.ARRAY:
        result.value_kind = ValueKind.ARRAY
    return result


@registry.method(Kind.DATASET, _STAGES)
def _stage(m: Machine, dataset: Instance, name: str, call: Call) -> Value:
    made = stage(m, name, dataset, call)
    if name == "batch" and DatasetMapped in m.pruner.focus.signals:
        m.emit(Created(call, made))
    elif name in ("shuffle", "prefetch"):
        length = call.first("buffer_size")
        if ImageSized in m.pruner.focus.signals and (
            length.op is Op.LEN or (whole_number(length) or 0) > _SHORT_BUFFER
        ):
            _size_elements(m, dataset)
        m.emit(Buffered(call, made))
    return made


@registry.method(Kind.DATASET, "map interleave flat_map filter", emits=[DatasetMapped])
def _mapping_stage(m: Machine, dataset: Instance, name: str, call: Call) -> Value:
    made = stage(m, name, dataset, call)
    function = call.first("map_func", "predicate")
    if DatasetMapped not in m.pruner.focus.signals:
        # Preprocessing is long, and only the rules about `map` ask what it does.
        m.trace.called.update(f.identity for f in underlying(function) if isinstance(f, Function))
        return made
    operations = len(m.trace.operations)
    _trace(m, function, call)
    m.emit(DatasetMapped(call, made, frozenset(m.trace.operations[operations:])))
    del m.trace.operations[operations:]
    return made


def _trace(m: Machine, function: Value, call: Call) -> Value:
    with m.within(m.context._replace(tracer=Tracer.DATASET, traced_by=call, loops=(), replica=None, managers=())):
        return calls.call_with(m, function, call, [Unknown(value_kind=ValueKind.TENSOR)], open=True)


def _size_elements(m: Machine, dataset: Value) -> None:
    """Follow the `map` stages before a long buffer, last first, up to one that sets the size of its images."""
    for made in keras_objects.pipeline(dataset):
        if made.api == "cache" or made.get(Trait.PIXELS):
            return
        for part in keras_objects.zipped(made):
            _size_elements(m, part)
        if made.api == "map":
            events = len(m.trace.events)
            result = _trace(m, made.origin.first("map_func"), made.origin)
            sizes = [event.pixels for event in m.trace.events[events:] if isinstance(event, ImageSized)]
            sizes += [None for _ in instances(either(result.layers), Kind.MODEL)]
            if sizes:
                m.set(made, Trait.PIXELS, Const(sizes[-1]))
                return


@registry.function(
    r"tf\.image\.(resize(_images|_with_pad|_with_crop_or_pad)?|random_crop|central_crop|crop_to_bounding_box)"
    r"|tf\.(io|image)\.encode_(jpeg|png)",
    emits=[ImageSized],
)
def _size_image(m: Machine, name: str, call: Call) -> Value:
    if m.context.tracer is Tracer.DATASET:
        size = call.given(1, "size")
        sides: list[Value | None] = []
        if name.endswith("pad"):
            sides = [call.given(1, "target_height"), call.given(2, "target_width")]
        elif isinstance(size, ListValue) and size.exact and len(size.items) <= 3:
            sides = [*size.items[:2]]
        height, width = map(whole_number, sides) if len(sides) == 2 else (None, None)
        m.emit(ImageSized(call, height and width and height * width))
    return opaque.tensorflow_op(m, name, call)


@registry.method(Kind.DATASET, "as_numpy_iterator __iter__")
def _iterator(m: Machine, dataset: Instance, name: str, call: Call) -> Value:
    iterator = m.fresh(dataset, op=Op.ITER)
    iterator.made = call
    return iterator


def advance(m: Machine, iterator: Value, call: Call) -> Value:
    """`next(iterator)`."""
    if isinstance(iterator, Unknown) and iterator.op is Op.ITER and iterator.made:
        source = iterator.operands[0]
        source = source.role if isinstance(source, Unknown) and source.role else source
        for dataset in instances(source, Kind.DATASET, m.context.conditions):
            m.emit(IteratorAdvanced(call, dataset, iterator.made))
    return containers.next_element(m, iterator)
