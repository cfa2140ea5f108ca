"""Sets up the guards and hooks, then runs the script as `python SCRIPT` would."""

from __future__ import annotations

import atexit
import importlib.metadata
import importlib.util
import os
import platform
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from . import (
    channel,
    comparing,
    crashes,
    devices,
    events,
    importing,
    instrument,
    patching,
    probing,
    sites,
    state,
    tpu,
    watch,
)
from .guard import kernel, python_io, tensorflow_io
from .guard.overlay import Overlay
from .profiling import plugin as profiling
from .protocol.messages import CannotRun, Ended, Library, Message, Position, Ready, Stage
from .protocol.records import decode
from .protocol.request import RunRequest


def main(request_file: str) -> None:
    request = decode(Path(request_file).read_bytes())
    assert isinstance(request, RunRequest)
    state.request, scratch = request, str(request.scratch)
    sys.dont_write_bytecode = True
    # Before any thread starts: the kernel's restriction covers only later ones.
    unguarded = kernel.deny_writes_outside(scratch) if request.kernel_guard else "it was switched off"
    kernel.adopt_orphans()
    channel.connect(_say_where)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: setattr(state, "observing", False))
    if request.script:
        sys.path.insert(0, os.path.dirname(request.script))
    if importlib.util.find_spec("tensorflow") is None:
        channel.end(CannotRun("has no TensorFlow; name the environment that does with --python"))
    channel.ask(Ready(unguarded))

    overlay = Overlay(scratch)
    python_io.install(overlay)
    instrument.install()
    actions = {
        "h5py": lambda h5py: python_io.install_h5py(h5py, overlay),
        "tensorflow": lambda tf: _prepare_tensorflow(tf, overlay, unguarded),
        "keras": _prepare_keras,
        "tf_keras": _prepare_keras,
        "tensorflow_estimator": _prepare_estimator,
    }
    sys.meta_path.insert(0, importing.Finder(actions))
    atexit.register(_end, Ended())  # Runs last, after the script's own threads and exit handlers.
    channel.send(Stage("running the script"))
    profiling.start(request)
    try:
        if request.probes:
            probing.run()
        else:
            _run_script(request)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            _end(Ended(crashes.describe(error)))


def _run_script(request: RunRequest) -> None:
    assert request.script is not None
    script = ModuleType("__main__")
    script.__file__ = str(request.script)
    if request.script.suffix.lower() == ".ipynb":
        vars(script)["display"] = print  # Notebooks have it without an import.
    sys.modules["__main__"] = script
    sys.argv = [str(request.script), *request.args]
    if request.comparable:
        comparing.seed_python()
    exec(importing.user_code(request.script), vars(script))


def _prepare_tensorflow(tf: Any, overlay: Overlay, unguarded: str | None) -> None:
    channel.send(Library("TensorFlow", getattr(tf, "__version__", "unknown")))
    channel.send(Library("Python", platform.python_version()))
    try:
        tpu.install(tf)
        devices.install(tf)
        missing = tensorflow_io.install(tf, overlay)
    except Exception as error:
        # A script that went on could reach a real TPU, or hang on a GPU that is not there.
        _unsupported(f"its devices or files cannot be redirected ({type(error).__name__}: {error})")
    if missing and unguarded:
        _unsupported(f"neither the kernel nor a hook would stop writes by {', '.join(missing)}")
    watch.install_tensorflow(tf)
    profiling.install_tensorflow(tf)
    if state.request.comparable:
        comparing.seed_tensorflow(tf)
    patching.update_aliases()
    channel.send(Stage("running the script"))


def _prepare_keras(keras: Any) -> None:
    if "tensorflow" in sys.modules and keras.backend.backend() == "tensorflow":
        version = getattr(keras, "__version__", None) or importlib.metadata.version(keras.__name__)
        channel.send(Library("tf-keras" if keras.__name__ == "tf_keras" else "Keras", version))
        watch.install_keras(sys.modules["tensorflow"], keras)
        profiling.install_keras(keras)
        if state.request.comparable:
            comparing.seed_keras(keras)


def _prepare_estimator(_: Any) -> None:
    try:
        tpu.install_estimator()
    except Exception as error:
        _unsupported(f"TPUEstimator cannot be kept off the TPU ({type(error).__name__}: {error})")
    watch.install_estimator(sys.modules["tensorflow"])


def _say_where() -> None:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    channel.send(Position(sites.place_of(traceback.walk_stack(frame)).stack if frame else ()))


def _end(message: Message) -> None:
    profiling.finish()
    if state.request.comparable:
        with events.watching():
            comparing.send_weights()
    channel.end(message)


def _unsupported(why: str) -> None:
    channel.end(CannotRun(f"has a TensorFlow that is not supported: {why}"))
