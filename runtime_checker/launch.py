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
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import (
    channel,
    crashes,
    datasets,
    devices,
    importing,
    instrument,
    loops,
    patching,
    probing,
    scripts,
    sites,
    state,
    tpu,
    watch,
)
from .comparing import results, seeds
from .cutting.policy import Counting
from .cutting.timed import Following, Leading, Timed
from .guard import kernel, libraries, python_io, tensorflow_io
from .guard.overlay import Overlay
from .profiling import plugin as profiling
from .protocol.comparison import Results
from .protocol.messages import CannotRun, Ended, Library, Message, Position, Ready, Stage
from .protocol.records import decode
from .protocol.request import RunRequest


def main(request_file: str) -> None:
    request = _read(request_file)
    # Before any thread starts: the kernel's restriction covers only later ones.
    unguarded: str | None = "it was switched off"
    if request.kernel_guard:
        unguarded = kernel.deny_writes_outside(str(request.scratch), map(str, request.writable))
    kernel.adopt_orphans()
    channel.connect(_say_where)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: setattr(state, "observing", False))
    scripts.set_path(request)
    if importlib.util.find_spec("tensorflow") is None:
        channel.end(CannotRun("has no TensorFlow; name the environment that does with --python"))
    channel.ask(Ready(unguarded))

    # Python's children find `startup/sitecustomize.py`, which calls `join`.
    startup = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH"))))
    os.environ["TFLINT_PERF_RUN"] = request_file
    _install(request, unguarded)
    _choose_policy(request)
    atexit.register(_end, Ended())  # Runs last, after the script's own threads and exit handlers.
    channel.send(Stage("running the script"))
    profiling.start(request)
    try:
        if request.probes:
            probing.run()
        else:
            scripts.run(request)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            _end(Ended(crashes.describe(error)))


def join(request_file: str) -> None:
    """In a Python child of the run: the same files, devices and stand-ins, but nothing is observed or cut."""
    state.observing = False
    _install(_read(request_file), None)


def _read(request_file: str) -> RunRequest:
    request = decode(Path(request_file).read_bytes())
    assert isinstance(request, RunRequest)
    state.request = request
    sys.dont_write_bytecode = True
    return request


def _install(request: RunRequest, unguarded: str | None) -> None:
    overlay = Overlay(str(request.scratch), map(str, request.writable))
    python_io.install(overlay)
    instrument.install()
    actions: dict[str, Callable[[Any], None]] = {
        **libraries.hooks(overlay),
        "tensorflow": lambda tf: _prepare_tensorflow(tf, overlay, unguarded),
        "keras": _prepare_keras,
        "tf_keras": _prepare_keras,
        "tensorflow_estimator": _prepare_estimator,
    }
    if request.comparable:
        actions["gym.utils.seeding"] = seeds.seed_old_gym
    importing.Finder(actions, overlay).install()


def _choose_policy(request: RunRequest) -> None:
    def now() -> int:
        return loops.training_steps

    if request.comparable:
        timed = Leading(now) if request.stops is None else Following(now, request.stops, request.last_step)
        loops.policy = timed
        channel.last_words.append(lambda: _send_results(timed))
    elif request.shorten and not request.probes:
        loops.policy = Counting()


def _send_results(timed: Timed) -> None:
    loops.end_all()
    steps = loops.training_steps
    if "numpy" in sys.modules:
        results.read_weights(steps)
    computed = results.updates(), tuple(results.weights), results.readings(), tuple(results.optimizers)
    channel.send(Results(steps, *computed, tuple(timed.phases), tuple(timed.stops), tuple(timed.training_loops)))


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
        seeds.seed_tensorflow(tf)
    patching.update_aliases()
    channel.send(Stage("running the script"))


def _prepare_keras(keras: Any) -> None:
    datasets.install(keras)
    if (backend := keras.backend.backend()) != "tensorflow":
        # Not at the import: TensorFlow brings Keras in for scripts that never use it.
        refusal = CannotRun(f"runs Keras on {backend}, which cannot be observed; set KERAS_BACKEND=tensorflow")
        patching.watch(keras.layers.Layer, "__init__", lambda call: channel.end(refusal))
    elif "tensorflow" in sys.modules:
        version = getattr(keras, "__version__", None) or importlib.metadata.version(keras.__name__)
        channel.send(Library("tf-keras" if keras.__name__ == "tf_keras" else "Keras", version))
        watch.install_keras(sys.modules["tensorflow"], keras)
        profiling.install_keras(keras)
        if state.request.comparable:
            seeds.seed_keras(keras)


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
    channel.end(message)


def _unsupported(why: str) -> None:
    channel.end(CannotRun(f"has a TensorFlow that is not supported: {why}"))
