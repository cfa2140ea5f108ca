"""Every use of TensorFlow's and Keras's private API.

Callers reach these inside `events.watching`, so a version that has moved one costs the observations that need it,
and their findings are "not reached" with the reason.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import operator
import sys
import traceback
from collections.abc import Iterator
from typing import Any

_PYTHON = "tensorflow.python."
_NAMES = {
    "autograph_call": "autograph.impl.api:converted_call",
    "autograph_convert": "autograph.impl.api:_convert_actual",
    "autograph_for": "autograph.operators:for_stmt",
    "context_start": "eager.context:Context.ensure_initialized",
    "concrete_call": "eager.polymorphic_function.concrete_function:ConcreteFunction._call_flat",
    "collective_ops": "distribute.cross_device_ops:CollectiveAllReduce.__init__",
    "create_op": "framework.ops:Graph._create_op_internal",
    "iterator_next": "data.ops.iterator_ops:OwnedIterator.__next__",
    "mirrored_iterator": "data.ops.multi_device_iterator_ops:OwnedMultiDeviceIterator.__init__",
    "old_profiler_start": "eager.profiler:start",
    "old_profiler_stop": "eager.profiler:stop",
    "local_devices": "client.device_lib:list_local_devices",
    "checkpoint_save": "checkpoint.checkpoint:TrackableSaver.save",
    "checkpoint_restore": "checkpoint.checkpoint:TrackableSaver.restore",
    "checkpoint_reader": "training.py_checkpoint_reader:NewCheckpointReader",
    "saved_model_folder": "saved_model.pywrap_saved_model:Save",
    "fingerprint_read": "saved_model.fingerprinting:read_fingerprint",
    "fingerprint_write": "saved_model.fingerprinting_utils:write_fingerprint",
    "event_writer": "summary.writer.event_file_writer:EventFileWriter.__init__",
    "summary_file_op": "ops.gen_summary_ops:create_summary_file_writer",
}

WRAPPER_FILES = (
    "/autograph/impl/",
    "/autograph/operators/",
    "/polymorphic_function/polymorphic_function.py",
    "/traceback_utils.py",
    "/util/deprecation.py",
    "/util/dispatch.py",
    "/utils/tracking.py",
    "/trackable/base.py",
    "/ops/weak_tensor_ops.py",
)
"""Files whose frames only pass a call along."""

ACTIVITIES = (
    ("/ops/script_ops.py", None, "loader"),
    ("/data_adapters/py_dataset_adapter.py", ("get_index",), "loader"),
    ("/utils/data_utils.py", ("get_index", "next_sample"), "loader"),
    ("/framework/func_graph.py", ("func_graph_from_py_func",), "tracing"),
    ("/data/ops/iterator_ops.py", ("__next__", "get_next", "get_next_as_optional"), "input"),
    ("/distribute/input_lib.py", ("__next__", "get_next", "get_next_as_optional"), "input"),
    ("/data/ops/dataset_ops.py", ("__next__",), "input"),
    ("/data/ops/dataset_ops.py", None, "pipeline"),
    ("/eager/context.py", ("call_function",), "graph"),
    ("/polymorphic_function/atomic_function.py", ("call_flat", "__call__", "call"), "graph"),
    ("/client/session.py", ("_call_tf_sessionrun", "__call__"), "graph"),
    ("/framework/ops.py", ("_numpy",), "read"),
    ("/tensorflow/python/framework/", ("__next__",), "library"),  # Iterating over a tensor waits for no input.
    ("/src/saving/saving_", None, "saving"),
    ("/python/saved_model/", ("save", "load"), "saving"),
    ("/python/checkpoint/", ("save", "write", "restore", "read"), "saving"),
    ("/training/saver.py", ("save", "restore"), "saving"),
    ("/ops/summary_ops_v2.py", None, "saving"),
    ("/tensorboard/", None, "saving"),
    ("/lib/io/file_io.py", None, "saving"),
)
"""What a frame shows a thread to be doing: part of its path, its functions (None for all), and the activity."""


def locate(key: str) -> tuple[Any, str]:
    """The module or class that holds a private function, and its name there."""
    module, _, attribute = _NAMES[key].partition(":")
    *owners, name = attribute.split(".")
    owner = functools.reduce(getattr, owners, importlib.import_module(_PYTHON + module))
    getattr(owner, name)
    return owner, name


def file_system() -> Any:
    """The native module behind `tf.io.gfile`."""
    return importlib.import_module(_PYTHON + "lib.io._pywrap_file_io")


def estimator_api() -> Any:
    """`tf.compat.v1.estimator`, which cannot be asked for while its own lazy loader is at work."""
    return importlib.import_module("tensorflow_estimator.python.estimator.api._v1.estimator")


def sequence_adapter(keras: Any) -> Any:
    """The class through which Keras 3 reads a `PyDataset`."""
    return importlib.import_module(f"{keras.__name__}.src.trainers.data_adapters.py_dataset_adapter").PyDatasetAdapter


def array_adapter(keras: Any) -> Any:
    """The class through which Keras 2 reads arrays."""
    return sys.modules[data_handler(keras).__module__].TensorLikeDataAdapter


def is_within_epoch(adapter: Any) -> bool:
    return bool(getattr(adapter, "_within_epoch", False))


def dataset_modules(keras: Any) -> list[Any]:
    """The modules that hold the code of `keras.datasets`."""
    prefixes = tuple(f"{keras.__name__}{inner}.datasets." for inner in (".src", ""))
    keras.datasets  # noqa: B018  It may be loaded on first use.
    return [module for name, module in list(sys.modules.items()) if name.startswith(prefixes)]


def graph_mode_model(keras: Any) -> Any:
    """The class that Keras 2 puts in place of `Model` once eager execution is disabled."""
    return importlib.import_module(keras.Model.__module__ + "_v1").Model


def hide_from_autograph(function: Any) -> None:
    """Unlike `do_not_convert`, this leaves AutoGraph on for the user's functions that it calls."""
    function.autograph_info__ = None


def converted_lines(function: Any) -> Iterator[tuple[tuple[str, int], tuple[str, int]]]:
    for generated, origin in function.ag_source_map.items():
        yield (generated.filename, generated.lineno), (origin.loc.filename, origin.loc.lineno)


def separate_collectives(strategy: Any, number: int) -> None:
    """Two MirroredStrategy objects on the same CPUs otherwise share collective keys, and clash."""
    strategy._collective_key_base = 100 * number


def accept_tensor_logs(callback: Any) -> None:
    """Keras 2 otherwise copies every step's logs to the host for this callback."""
    callback._supports_tf_logs = True


def is_in_initializer(frame: Any) -> bool:
    """Whether one of the nearest callers of this frame makes a variable's first value."""
    callers = itertools.islice(traceback.walk_stack(frame), 10)
    return any(name in each.f_code.co_filename for each, _ in callers for name in ("init_ops", "initializers"))


def is_assignment_result(variable_class: type) -> bool:
    """Every `assign` and sparse update returns a new object of this class, which is no new variable."""
    return variable_class.__name__ == "_UnreadVariable"


def is_branch(graph: Any) -> bool:
    return type(graph).__name__ == "CondBranchFuncGraph"


def outer_graph(graph: Any) -> Any:
    return graph.outer_graph if graph.building_function else None


def dataset_inputs(dataset: Any) -> list[Any]:
    return list(dataset._inputs())


def dataset_stage(dataset: Any) -> str:
    """For example "Repeat" or "Take"."""
    return type(dataset).__name__.lstrip("_").removesuffix("Dataset")


def repeat_count(dataset: Any) -> Any:
    return dataset._count


def autograph_cause(error: BaseException) -> tuple[str, str] | None:
    """The class name and message that an error had before AutoGraph raised it again with a traceback in its text."""
    cause = getattr(getattr(error, "ag_error_metadata", None), "cause_message", None)
    name, _, message = cause.partition(": ") if isinstance(cause, str) else ("", "", "")
    return (name, message) if name.isidentifier() else None


def is_taping() -> bool:
    """Whether a `GradientTape` is recording on this thread."""
    return bool(importlib.import_module(_PYTHON + "eager.record").could_possibly_record())


uses_xla = operator.attrgetter("_jit_compile")
"""Of a `tf.function`. Every call of one asks, so this takes no Python frame."""


def trace_of(serialized: bytes) -> Any:
    """The `XSpace` message that the profiler wrote."""
    return importlib.import_module("tensorflow.tsl.profiler.protobuf.xplane_pb2").XSpace.FromString(serialized)


def data_handler(keras: Any) -> Any:
    """The class that yields Keras 2's steps."""
    return importlib.import_module(keras.Model.__module__.rpartition(".")[0] + ".data_adapter").DataHandler


def layers_within(model: Any) -> list[Any]:
    return list(model._flatten_layers())


GRAPH_MODE_BATCH_HOOK = "_call_batch_hook"
"""The `CallbackList` method that Keras 2's graph-mode loops call in place of `on_train_batch_begin` and its kin."""
