"""The observers and the recorder inside the user's own process, which goes on afterwards."""

from __future__ import annotations

import contextlib
import platform
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import channel, devices, importing, patching, state, watch
from .profiling.hooks import Hooks
from .profiling.op_trace import OpTrace
from .profiling.summary import summarise
from .protocol.messages import Devices, Library, Message
from .protocol.recording import Recording
from .protocol.request import RunRequest

_TRACE_SECONDS = 0.15
_TRACE_OVERHEAD = 0.003


@contextlib.contextmanager
def observing(sink: Callable[[Message], None], hooks: Hooks | None = None) -> Iterator[None]:
    """Sends observations to `sink`, and then takes out every hook that `patching` has put in.

    Nothing is cut, guarded or simulated. The user's loops are not instrumented, so observations name no iterations.
    A library that is not loaded yet is hooked when the program imports it, so that the program's settings come first.
    """
    if channel.sink is not None:
        raise RuntimeError("this process is being observed already")
    channel.sink, state.request = sink, RunRequest(shorten=False)
    installers = _Installers(hooks)
    awaited = {name: action for name, action in installers.by_library.items() if name not in sys.modules}
    present = [name for name in installers.by_library if name not in awaited]
    finder = importing.Finder(awaited, instruments=False)
    try:
        for name in present:
            installers.by_library[name](sys.modules[name])
        sys.meta_path.insert(0, finder)
        yield
    finally:
        awaited.clear()
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(finder)
        patching.undo()
        state.reset()
        state.observing, channel.sink = True, None


@contextlib.contextmanager
def recording(sink: Callable[[Message], None]) -> Iterator[Callable[[bool], Recording]]:
    """Observes and records. What it yields gives the recording so far, or ends it first if it is passed True."""
    hooks = Hooks(OpTrace(_TRACE_SECONDS, _TRACE_OVERHEAD))
    recorder = hooks.recorder
    recorder.allows_routine = True

    def so_far(stop: bool) -> Recording:
        if stop:
            recorder.stop()
        elif recorder.busy is None:
            recorder.book_routine_calls()
        if recorder.sites:  # Before a model has run, asking might fix the devices before the program has chosen them.
            _send_devices(sys.modules["tensorflow"])
        return summarise(recorder, paced=False)

    with observing(sink, hooks):
        try:
            recorder.start(lambda: recorder.sampler.ease_off(recorder.measured))
            yield so_far
        finally:
            recorder.stop()


def _send_devices(tf: Any) -> None:
    details = tf.config.experimental.get_device_details
    names = [details(gpu).get("device_name", gpu.name) for gpu in tf.config.get_visible_devices("GPU")]
    channel.send(Devices(tuple(names), devices.usable_cores()))


class _Installers:
    """An error of theirs would surface in the program's `import`, so each only ends the recording."""

    def __init__(self, hooks: Hooks | None) -> None:
        self._hooks = hooks
        self.by_library = {
            "tensorflow": self._guarded(self._tensorflow),
            "keras": self._guarded(self._keras),
            "tf_keras": self._guarded(self._keras),
            "tensorflow_estimator": self._guarded(lambda _: watch.install_estimator(sys.modules["tensorflow"])),
        }

    def _guarded(self, install: Callable[[Any], None]) -> Callable[[Any], None]:
        def guarded(library: Any) -> None:
            try:
                install(library)
                patching.update_aliases()
            except Exception as error:
                if self._hooks is None:
                    raise
                self._hooks.recorder.fail(error)

        return guarded

    def _tensorflow(self, tf: Any) -> None:
        channel.send(Library("TensorFlow", getattr(tf, "__version__", "unknown")))
        channel.send(Library("Python", platform.python_version()))
        watch.install_tensorflow(tf)
        if self._hooks is not None:
            self._hooks.install_tensorflow(tf)

    def _keras(self, keras: Any) -> None:
        if "tensorflow" in sys.modules and keras.backend.backend() == "tensorflow":
            name = "tf-keras" if keras.__name__ == "tf_keras" else "Keras"
            channel.send(Library(name, getattr(keras, "__version__", "unknown")))
            watch.install_keras(sys.modules["tensorflow"], keras)
            if self._hooks is not None:
                self._hooks.install_keras(keras)
