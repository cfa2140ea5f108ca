"""Keras models: the ways to make one, and `compile`, `fit` and their relatives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call, Scope, Tracer
from tflint_perf.analysis.domain.events import (
    ApplyGradients,
    Compile,
    Created,
    Evaluate,
    Fit,
    ModelAssembled,
    ModelLoaded,
    OneStepFit,
    Predict,
    TrainableSet,
    TrainOnBatch,
    WeightsLoaded,
)
from tflint_perf.analysis.domain.objects import Bound, Function, Instance, Kind, instances, leaves
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import NONE, TRUE, Const, ListValue, Unknown, Value, provenance
from tflint_perf.analysis.interpreter import attributes, calls, containers
from tflint_perf.analysis.models import callbacks, layers, registry, training

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_SHAPE_KEYWORDS = {"input_shape", "input_dim", "batch_input_shape", "input_length"}
_PRETRAINED = r"keras.*load_model|keras\.applications.*[A-Z]\w+|transformers.*TF(?!\w*Tokenizer)\w+\.from_pretrained"

registry.declare_class(r"keras.*(Model|Sequential|Functional)|tensorflow_recommenders(\.models)?\.Model", Kind.MODEL)

registry.words(".trainable", TrainableSet)
registry.words("steps_per_epoch:1= batch_size:len=", OneStepFit)
registry.names(r"keras.*(Model|Sequential)", ModelAssembled)
registry.names(_PRETRAINED, ModelLoaded)


@registry.method(Kind.MODEL, "__init__")
def _init(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(Created(call, model))
    if trainable := call.given(None, "trainable"):
        m.emit(TrainableSet(call, model, trainable))
    if model.api == "Sequential":
        m.set(model, Trait.LAYERS, m.new_list("list"))
        for given in (call.given(0, "layers") or NONE).possible():
            for layer in given.items if isinstance(given, ListValue) else []:
                _add(m, model, "add", Call(call.site, call.context, [layer]))
    elif outputs := call.given(1, "outputs", "output"):
        inner = sorted((layer for layer in outputs.layers if isinstance(layer, Instance)), key=lambda i: i.serial)
        m.set(model, Trait.LAYERS, ListValue("list", inner))
        # Its weights were made as its layers were called, which may have been in another scope.
        last_call = next((value.made for value in provenance(outputs, limit=4) if isinstance(value, Unknown)), None)
        layers.mark_built(m, model, last_call or call)
    parts = [call.given(0, "layers", "inputs", "input"), call.given(1, "outputs", "output")]
    if call.context.loops and model.cls is None and any(parts):
        m.emit(ModelAssembled(call, model, list(filter(None, parts))))
    return NONE


@registry.method(Kind.MODEL, "add")
def _add(m: Machine, model: Instance, name: str, call: Call) -> Value:
    layer, held = call.first("layer"), model.get(Trait.LAYERS)
    if len(call.context.loops) > len(model.context.loops):
        m.emit(WeightsLoaded(call, model, name))
    if isinstance(held, ListValue):
        if not held.items and any(map(_states_input_shape, layer.possible())):
            layers.mark_built(m, model, model.origin if call.context.scopes == model.context.scopes else call)
        if held.items and isinstance(layer, Instance) and layer.api == "Embedding":
            layers.note_input_length(m, layer, held.items[-1])
        containers.append(held, layer)
    return NONE


def _states_input_shape(layer: Value) -> bool:
    if isinstance(layer, Instance):
        shapes = _SHAPE_KEYWORDS - ({"input_dim", "input_length"} if layer.api == "Embedding" else set())
        return layer.api == "InputLayer" or not shapes.isdisjoint(layer.arguments.keywords)
    return isinstance(layer, Unknown) and layer.op is Op.INPUT


@registry.function(
    r"keras.*(clone_model|model_from_(json|yaml|config)|multi_gpu_model)"
    rf"|keras.*(Model|Sequential)\.from_config|{_PRETRAINED}",
    emits=[Kind.MODEL],
)
def _ready_made(m: Machine, name: str, call: Call) -> Value:
    model = m.announce(Kind.MODEL, library_names.last(name), call)
    m.set(model, Trait.OPAQUE, TRUE)
    layers.mark_built(m, model, call)
    has_weights = name.startswith("keras.applications") and (call.given(None, "weights") or TRUE).literal is not None
    if has_weights or name.endswith(("load_model", "from_pretrained")):
        m.emit(ModelLoaded(call, model.api, model))
    return model


@registry.method(Kind.MODEL, "compile", emits=[Compile])
def _compile(m: Machine, model: Instance, name: str, call: Call) -> Value:
    def optimizer_for(given: Value) -> Value:
        return m.create(Kind.OPTIMIZER, "compile", call) if isinstance(given.literal, str) else given

    # A model with its own training step that names no optimizer does not use the default one.
    given = call.argument(0, "optimizer") or (Unknown() if model.overrides("train_step") else Const("rmsprop"))
    optimizer = m.map(given, optimizer_for)
    m.set(model, "optimizer", optimizer)
    m.set(model, Trait.COMPILED, m.create(Kind.PLAIN, "compile", call))
    m.emit(Compile(call, model, name, optimizer))
    return NONE


def _training_scopes(m: Machine, model: Instance) -> tuple[Scope, ...]:
    """Keras trains under the strategy that the model was made in, else the one that it was compiled in."""
    if model.context.scopes:
        return model.context.scopes
    compiled = [
        scope._replace(guard=scope.guard | guard | record.context.branches)
        for record, guard in m.live(model.get(Trait.COMPILED) or NONE)
        if isinstance(record, Instance)
        for scope in record.context.scopes
    ]
    return tuple(compiled) or m.here().scopes


@registry.method(Kind.MODEL, "fit fit_generator", emits=[Fit])
def _fit(m: Machine, model: Instance, name: str, call: Call) -> Value:
    epochs, hooks, initial_epoch = (3, 5, 11) if name == "fit" else (2, 4, 13)
    event = Fit(
        call,
        model,
        name,
        data=call.given(0, "x", "generator"),
        epochs=call.argument(epochs, "epochs", "nb_epoch"),
        initial_epoch=call.given(initial_epoch, "initial_epoch"),
        callbacks=call.argument(hooks, "callbacks"),
        scopes=_training_scopes(m, model),
    )
    given = callbacks.listed(m, event.callbacks)
    callbacks.run_hooks(m, given, model, call, "on_train_begin", "on_epoch_begin")
    m.emit(event)
    if _spells_one_step(call):
        m.emit(OneStepFit(call))
    _train(m, model, call, callbacks.summary_writers(m, given))
    callbacks.run_hooks(m, given, model, call, "on_epoch_end", "on_train_end")
    return m.fresh()


def _spells_one_step(call: Call) -> bool:
    """`steps_per_epoch=1`, or a `batch_size` that is the length of the inputs or the targets."""
    tree, node = call.site
    written = getattr(node, "args", ())
    given = [(each.keyword and each.keyword.value, tree.bare_text(each.value)) for each in written]
    data = [text for keyword, text in given[:2] if keyword in (None, "x", "y")]
    lengths = [("batch_size", length) for text in data for length in (f"len({text})", f"{text}.shape[0]")]
    if "steps_per_epoch" in call.keywords:
        return ("steps_per_epoch", "1") in given
    return any(length in given for length in lengths)


@registry.method(Kind.MODEL, "train_on_batch", emits=[TrainOnBatch])
def _train_on_batch(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(TrainOnBatch(call, model, name))
    _train(m, model, call, ())
    return m.fresh()


def _train(m: Machine, model: Instance, call: Call, managers: tuple[Instance, ...]) -> None:
    scopes, outer = _training_scopes(m, model), m.context
    if scopes and model.api and not model.context.scopes and not call.context.scopes:
        # Compiling in a scope does not give the model a strategy, so a first call outside one builds it outside.
        layers.mark_built(m, model, call)
    inside = outer._replace(
        scopes=scopes,
        replica=call if scopes else None,
        tracer=Tracer.KERAS,
        traced_by=call,
        managers=(*outer.managers, *managers),
    )
    with m.within(inside):
        step = attributes.load(m, model, "train_step", call.site.node)
        calls.call_with(m, step, call, [Unknown(value_kind=ValueKind.TENSOR)])


@registry.method(Kind.MODEL, "train_step")
def _train_step(m: Machine, model: Instance, name: str, call: Call) -> Value:
    tape = m.create(Kind.TAPE, "fit", call)
    with m.within(m.context._replace(managers=(*m.context.managers, tape))):
        # TensorFlow Recommenders' models have `compute_loss` in place of `call`.
        if not model.spelling.startswith("tensorflow_recommenders"):
            calls.call_with(m, model, call, [Unknown(value_kind=ValueKind.TENSOR)])
        if model.overrides("compute_loss"):
            own_loss = attributes.load(m, model, "compute_loss", call.site.node)
            calls.call_with(m, own_loss, call, [Unknown(value_kind=ValueKind.TENSOR)], open=True)
        _score(m, model, call)
    gradients = training.gradients(m, tape, model, call)

    def update(optimizer: Value) -> Value:
        at = call.at(m.here())
        known = optimizer if isinstance(optimizer, Instance) else m.create(Kind.OPTIMIZER, "", at)
        applied: Value = gradients
        if known.overrides("apply_gradients"):
            # What reaches the replicas is whatever the subclass hands on to Keras.
            pairs = Unknown(Op.ZIP, (gradients, Unknown()))
            calls.call_with(m, attributes.load(m, known, "apply_gradients", at.site.node), at, [pairs])
            applied = training.gradients(m, NONE, model, call)
        m.emit(ApplyGradients(at, known, applied, by_keras=True))
        return NONE

    m.each(model.get("optimizer") or Unknown(), update)
    return m.fresh()


def _score(m: Machine, model: Instance, call: Call) -> None:
    """Run the project's own losses and metrics, of those that `compile` was given."""
    for record in instances(model.get(Trait.COMPILED), Kind.PLAIN, m.context.conditions):
        given = filter(None, (record.origin.given(1, "loss"), record.origin.given(None, "metrics")))
        for scorer in (leaf for value in given for leaf in leaves(value)):
            if isinstance(scorer, Instance) and scorer.cls:
                method = scorer.cls.find("call") or scorer.cls.find("update_state") or scorer.cls.find("__call__")
                scorer = Bound(method, (scorer,)) if method else NONE
            if isinstance(scorer, Function | Bound):
                calls.call_with(
                    m, scorer, call, [Unknown(value_kind=ValueKind.TENSOR), Unknown(value_kind=ValueKind.TENSOR)]
                )


@registry.method(
    Kind.MODEL, "predict predict_generator predict_on_batch predict_classes predict_proba", emits=[Predict]
)
def _predict(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(Predict(call, model, name, _training_scopes(m, model)))
    return m.fresh(value_kind=ValueKind.ARRAY)


@registry.method(Kind.MODEL, "evaluate evaluate_generator test_on_batch", emits=[Evaluate])
def _evaluate(m: Machine, model: Instance, name: str, call: Call) -> Value:
    m.emit(Evaluate(call, model, name))
    return m.fresh()


@registry.method(Kind.MODEL, "summary export")
def _eager_method(m: Machine, model: Instance, name: str, call: Call) -> Value:
    return m.fresh()
