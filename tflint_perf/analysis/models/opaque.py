"""Calls into code that the analysis cannot see, and what their use reveals about an unknown object."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import WeightsLoaded
from tflint_perf.analysis.domain.objects import Bound, Function, Instance, Kind, Traced, instances
from tflint_perf.analysis.domain.signals import Revealed
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import (
    Choice,
    Const,
    External,
    Unknown,
    Value,
    provenance,
    whole_number,
)
from tflint_perf.analysis.interpreter import attributes, loops
from tflint_perf.analysis.models import data, inference, registry, sessions, storage, weights
from tflint_perf.analysis.naming import Guess

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_KERAS_FIT_KEYWORDS = {"epochs", "nb_epoch", "steps_per_epoch", "validation_data", "validation_split", "initial_epoch"}
_KERAS_METHODS = {"fit_generator", "train_on_batch", "predict_on_batch", "test_on_batch"}
_STRATEGY_METHODS = {"experimental_run_v2", "experimental_distribute_dataset", "distribute_datasets_from_function"}
_OPTIMIZER_NAMES = {"adam", "adamw", "sgd", "rmsprop", "adagrad", "adadelta", "adamax", "nadam", "ftrl", "lion"}
# Their objects have a `fit` that takes Keras's keywords, but they are not Keras models, or build a new one each time.
_OTHER_FRAMEWORKS = re.compile(
    r"(sklearn|scikeras|xgboost|lightgbm|catboost|torch\w*|pytorch\w*|lightning|skorch|fastai|poutyne|paddle|mxnet"
    r"|ultralytics|tflearn|autokeras|keras_tuner|kerastuner|lightfm|darts|neuralprophet|sdv|ctgan|rl"
    r"|keras\.wrappers)\b"
)
_ROW_BY_ROW = {"apply", "progress_apply", "applymap"}
_STRING_METHODS = {"lower", "upper"}
_PURE_METHODS = {"reshape", "astype", "copy", "transpose", "flatten", "ravel", "squeeze", "tolist", "to_numpy"}
_PATH_FUNCTIONS = {
    *(f"os.path.{name}" for name in ("join", "abspath", "realpath", "dirname", "basename", "expanduser")),
    *("os.getcwd", "os.getenv", "os.environ.get", "pathlib.Path"),
}
_BATCH_AXIS = ("numpy.newaxis", "numpy.expand_dims")
_SETTINGS_APIS = r"tf\.(config|io\.gfile|gfile|test|logging|sysconfig)\..+|tf.*(HParams|\w*ClusterResolver)"

registry.words(" ".join(f"{name}=" for name in (*_KERAS_FIT_KEYWORDS, "verbose")), Revealed(Kind.MODEL))
registry.words(" ".join(f".{name}" for name in (*_KERAS_METHODS, "compile")), Revealed(Kind.MODEL))
registry.words(" ".join(f".{name}" for name in _STRATEGY_METHODS), Revealed(Kind.STRATEGY))
registry.words(".prefetch .batch .padded_batch .interleave .repeat .cache", Revealed(Kind.DATASET))
registry.names("|".join(_BATCH_AXIS), Revealed(Kind.MODEL))
registry.words(".restore", WeightsLoaded)
registry.names(r"tensorflow_datasets\.load", Revealed(Kind.DATASET))
# `getattr` on these modules gives a class.
registry.names(r"keras\.optimizers", Kind.OPTIMIZER)
registry.names(r"keras\.applications", Kind.MODEL)


def call(m: Machine, callee: Value, call: Call) -> Value:
    if isinstance(callee, Unknown) and callee.role and registry.has_method(callee.role.kind, "__call__"):
        return registry.call_method(m, callee.role, "__call__", call)
    if isinstance(callee, Unknown) and callee.op is Op.ATTRIBUTE:
        return call_method(m, callee.operands[0], callee.name, call)
    return _result(m, callee, "call", call)


@registry.method(Kind.PLAIN, "<other>")
def call_method(m: Machine, receiver: Value, name: str, call: Call) -> Value:
    """A method that neither the project nor the model defines."""
    if (kind := _revealed_kind(m, receiver, name, call)) and (role := take_role(m, receiver, kind, call)):
        return registry.call_method(m, role, name, call)
    if name in _STRING_METHODS and not call.args:
        return m.symbols.apply(Op(name), receiver)
    if name == "get" and call.args and isinstance(key := call.args[0].literal, str):
        return m.symbols.derive(Op.SUBSCRIPT, receiver, Const(key), name=key)
    if name == "format" and isinstance(receiver.literal, str):
        return Unknown(Op.FORMAT, call.values)
    if name in ("numpy", "item"):
        inference.note_read(m, name, receiver, call)
        return Unknown(Op.NUMPY, (receiver,), value_kind=ValueKind.ARRAY)
    if name == "restore":
        for model in (found for part in provenance(receiver, limit=12) for found in instances(part, Kind.MODEL)):
            m.emit(WeightsLoaded(call, model, name))
    if name in _ROW_BY_ROW and isinstance(call.first("func"), Function | Bound) and _uses_pandas(m):
        return m.fresh(loops.call_for_each(m, call.first("func"), [receiver], call))
    if name == "get_next":
        return data.advance(m, receiver, call)
    if handled := sessions.call_method(m, receiver, name, call) or storage.call_method(m, receiver, name, call):
        return handled
    result = _result(m, receiver, name, call)
    if name in _PURE_METHODS:
        result.varies_with = Unknown(Op.SYMBOL, result.operands).varies_with
    if name in ("get_shape", "as_list"):
        result.value_kind = ValueKind.OPAQUE
    return result


def _uses_pandas(m: Machine) -> bool:
    return "pandas" in m.sources.packages(m.frame.tree.path)


def take_role(m: Machine, value: Value, kind: Kind, call: Call) -> Instance | None:
    """Treat `value` as a TensorFlow object of `kind` from now on."""
    if isinstance(value, Instance):
        if value.kind is not Kind.PLAIN or value.cls is None or not value.cls.foreign_bases:
            return None
        value.kind = kind
        return value
    if not isinstance(value, Unknown):
        return None
    if value.role is None:
        m.trace.revealed.append(value)
        value.role = m.create(kind, "", value.made or call)
        value.role.varies_with = value.varies_with
    return value.role if value.role.kind is kind else None


def _revealed_kind(m: Machine, receiver: Value, name: str, call: Call) -> Kind | None:
    keywords = call.keywords.keys()
    if name == "compile":
        optimizer = call.given(0)
        named = optimizer is not None and str(optimizer.literal).lower() in _OPTIMIZER_NAMES
        is_model = bool(named or keywords & {"optimizer", "loss", "metrics"} or instances(optimizer, Kind.OPTIMIZER))
    elif name == "fit":
        is_model = bool(keywords & _KERAS_FIT_KEYWORDS) or keywords >= {"batch_size", "verbose"}
    elif name == "predict":
        is_model = _has_keras_verbosity(call) or _is_given_one_row(m, receiver, call)
    else:
        is_model = name in _KERAS_METHODS
    if is_model:
        return None if _from_another_framework(m, receiver) else Kind.MODEL
    if name in ("apply_gradients", "compute_gradients"):
        return Kind.OPTIMIZER
    if _is_a_dataset_method(receiver, name, call):
        return Kind.DATASET if m.sources.uses_tensorflow(m.frame.tree.path) else None
    if name in _STRATEGY_METHODS or (name == "scope" and not call.values and _sounds_like_a_strategy(receiver)):
        return Kind.STRATEGY
    if name in ("run", "experimental_run") and _sounds_like_a_strategy(receiver):
        step = call.first("fn").possible()
        takes_step = "args" in keywords or all(isinstance(option, Function | Bound | Traced) for option in step)
        return Kind.STRATEGY if takes_step and m.sources.uses_tensorflow(m.frame.tree.path) else None
    if name == "run" and Guess.SESSION.heads(receiver.name):
        return Kind.SESSION if m.sources.uses_tensorflow(m.frame.tree.path) else None
    return None


def _has_keras_verbosity(call: Call) -> bool:
    verbose = call.keywords.get("verbose", Unknown())
    return verbose.literal is False or whole_number(verbose) is not None


def _is_given_one_row(m: Machine, receiver: Value, call: Call) -> bool:
    """A parameter's `predict`, for an input with a new batch axis, in a file that imports no other framework."""
    packages = m.sources.packages(m.frame.tree.path)
    if receiver.op is not Op.PARAMETER or len(call.values) != 1 or any(map(_OTHER_FRAMEWORKS.fullmatch, packages)):
        return False
    sources = (source.name for source in provenance(call.first("x"), limit=10) if isinstance(source, External))
    return not library_names.TENSORFLOW_PACKAGES.isdisjoint(packages) and any(name in _BATCH_AXIS for name in sources)


def note_look_alikes(m: Machine, choice: Choice, name: str) -> None:
    """Beside an object of the project's own class with this method, an unknown is one too, as when unpickled."""
    if name in ("fit", "compile", "predict"):
        own = instances(choice, Kind.PLAIN)
        if any(each.cls and each.overrides(name) and not each.cls.foreign_bases for each in own):
            for option in choice.possible():
                if isinstance(option, Unknown) and option.role is None:
                    option.role = m.create(Kind.PLAIN, "", own[0].origin)


def _is_a_dataset_method(receiver: Value, name: str, call: Call) -> bool:
    if name in ("prefetch", "batch", "padded_batch", "interleave") or (name in ("repeat", "cache") and not call.values):
        return True
    sources = provenance(receiver, limit=8) if name in ("map", "shuffle", "take") else ()
    return any(isinstance(source, External) and source.name == "tensorflow_datasets.load" for source in sources)


def _sounds_like_a_strategy(value: Value) -> bool:
    return isinstance(value, Unknown) and Guess.STRATEGY.fits(value.name)


def _from_another_framework(m: Machine, receiver: Value) -> bool:
    if isinstance(receiver, Instance) and receiver.cls:
        sources = receiver.cls.foreign_bases
    else:
        sources = []
        while isinstance(receiver, Unknown) and receiver.operands and receiver.op is not Op.EITHER:
            receiver = receiver.operands[0]
        sources += provenance(receiver, limit=20)
    if any(isinstance(source, External) and _OTHER_FRAMEWORKS.match(source.name) for source in sources):
        return True
    path = m.frame.tree.path
    return not m.sources.uses_tensorflow(path) and any(map(_OTHER_FRAMEWORKS.fullmatch, m.sources.packages(path)))


def _result(m: Machine, source: Value, name: str, call: Call) -> Unknown:
    value_kind = value_kind_of(source)
    if isinstance(source, Instance) and source.api:
        value_kind = ValueKind.TENSOR
    if value_kind is ValueKind.TENSOR:
        m.trace.operations.append(f"method.{name}")
    elif not isinstance(source.literal, str):
        m.trace.operations.append("unseen")
    weights.use_whole(m, call.values, call.site)
    result = m.fresh(
        source, *call.values, value_kind=ValueKind.OPAQUE if value_kind is ValueKind.COUNTER else value_kind
    )
    result.made = call
    return result


@registry.function(_SETTINGS_APIS, rank=2)
def _tensorflow_setting(m: Machine, name: str, call: Call) -> Value:
    return Unknown(Op.CALL, (External(name), *call.values))


@registry.function(r"(tf|keras|tfa)\..+", rank=3)
def tensorflow_op(m: Machine, name: str, call: Call) -> Unknown:
    short = library_names.last(name)
    is_random = "random" in name.lower() or short == "dropout"
    m.trace.operations.append(name)
    weights.use_whole(m, call.values, call.site)
    sessions.note_op(m, name, call)
    result = Unknown(Op.CALL, (External(name), *call.values), value_kind=ValueKind.TENSOR)
    if is_random or short[0].isupper() or (short.startswith(("get_", "load", "read")) and short != "get_collection"):
        result.varies_with |= frozenset(m.context.loops)
    result.made = call
    return result


@registry.function(r".+", rank=4)
def library_call(m: Machine, name: str, call: Call) -> Unknown:
    package = name.partition(".")[0]
    result = Unknown(Op.CALL, (External(name), *call.values))
    result.made = call
    m.trace.operations.append("numpy" if package == "numpy" else "unseen")
    if package == "numpy":
        result.value_kind = ValueKind.ARRAY
        if call.args:
            inference.note_read(m, name, call.args[0], call)
    if name in _PATH_FUNCTIONS:
        return result
    if package not in ("numpy", "math") or re.search(r"random|load|from", name):
        result.varies_with |= frozenset(m.context.loops)
    return result


def attribute_by_name(m: Machine, owner: Value, name: Value, call: Call) -> Value:
    """`getattr`. Where the name is a setting, the result is what it gives as the code stands."""
    if isinstance(name.literal, str) and name.literal.isidentifier():
        return attributes.load(m, owner, name.literal, call.site.node)
    if isinstance(owner, External) and owner.name == "keras.optimizers":
        return External("keras.optimizers.Optimizer")
    if isinstance(owner, External) and owner.name.startswith("keras.applications"):
        return External("keras.applications.Model")
    return Unknown(Op.CALL, (owner, name))
