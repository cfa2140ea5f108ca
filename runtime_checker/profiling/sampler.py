"""A thread that looks at the Python stacks a hundred times a second."""

from __future__ import annotations

import contextlib
import gc
import inspect
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import NamedTuple

from .. import private, sites, state
from ..protocol.recording import Activity

Position = tuple[str, int, str]
"""A frame's file name, line and function."""

_PERIOD = 0.01
_LONGEST_PERIOD = 0.4
_SWITCH_INTERVAL = 0.0002
"""The sampler needs the GIL. At Python's usual 5 ms it would nearly always get it during the next TensorFlow op."""
_DEEPEST = 12
_MOST_SAMPLES = 5000
_CHECKER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "tensorflow_probability", "tensorflow_addons", "sonnet"}
_PRECEDENCE: tuple[Activity, ...] = ("release", "saving", "pipeline", "tracing", "input", "graph", "read")


class Sample(NamedTuple):
    activity: Activity
    stack: tuple[Position, ...]
    detail: str = ""
    hook: str = ""
    generator: str = ""
    loader: tuple[Position, ...] | None = None


class Release:
    """Gives a frame to the freeing of a dataset's iterator, which can block for seconds in native code.

    As the iterator's last attribute, it holds the last references to the others.
    """

    def __init__(self, attributes: Iterable[object]) -> None:
        self._attributes = list(attributes)

    def __del__(self) -> None:
        self._attributes = []  # After a call such as `clear()`, Python would raise a pending Ctrl-C here, and drop it.


_roles: dict[int, str] = {}
"""By the id of each function's code, since hashing code reads all of it."""
_classified: list[CodeType] = []
"""Keeps those ids in use."""


def _forget_roles() -> None:
    _roles.clear()
    _classified.clear()


state.on_reset(_forget_roles)


def _classify(code: CodeType) -> str:
    """Whether it is the "user"'s, our "own", a "wrapper", a sign of an activity, or plain "library" code."""
    if len(_classified) > 10 * _MOST_SAMPLES:
        _forget_roles()  # Each trace of a function generates new code.
    _classified.append(code)
    role = _roles[id(code)] = (
        "release" if code is Release.__del__.__code__ else _role_of(code.co_filename, code.co_name)
    )
    return role


def _role_of(filename: str, function: str) -> str:
    if filename.startswith(_CHECKER):
        passes_on = function == "wrapper" or filename.endswith("patching.py") or f"{os.sep}guard{os.sep}" in filename
        return "wrapper" if passes_on else "own"
    if "__autograph_generated" not in filename and sites.user_path(filename):
        return "user"
    path = filename.replace(os.sep, "/")
    for part, functions, activity in private.ACTIVITIES:
        if part in path and (functions is None or function in functions):
            return activity
    if function == "__next__" or (function == "__getitem__" and "keras/" in path):
        return "input"
    return "wrapper" if any(part in path for part in private.WRAPPER_FILES) else "library"


def user_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if (_roles.get(id(frame.f_code)) or _classify(frame.f_code)) == "user":
            yield frame
        frame = frame.f_back


def _named(frame: FrameType) -> Position:
    code = frame.f_code
    return code.co_filename, frame.f_lineno or code.co_firstlineno, _name_of(code)


def _name_of(code: CodeType) -> str:
    """With its class, from Python 3.11."""
    return getattr(code, "co_qualname", code.co_name).replace("<locals>.", "")


def user_stack() -> tuple[Position, ...]:
    """The caller's, innermost first."""
    return tuple([_named(frame) for frame in user_frames(sys._getframe(1))][:_DEEPEST])


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Python 3.11 may collect garbage halfway through `f_back`. A finaliser then lets the frame's own thread run on
    and free the frame, which crashes the process.

    Not `gc.disable`, which the program may be using itself at the same moment.
    """
    threshold = gc.get_threshold()[0]
    if sys.version_info < (3, 12):
        gc.set_threshold(0)
    try:
        yield
    finally:
        if not gc.get_threshold()[0]:
            gc.set_threshold(threshold)


class Sampler:
    def __init__(self, watched: Callable[[], int], deliver: Callable[[Sample, float], None]) -> None:
        self.period = _PERIOD
        self.callback_hooks: dict[int, str] = {}
        """By the id of their code."""
        self.model_runners: set[tuple[str, str]] = set()
        """The files and names of functions that run a model. A generator among them is no loader."""
        self._watched, self._deliver = watched, deliver
        self._known: set[Sample] = set()
        self._stopping = threading.Event()
        self._usual_interval = self._interval = sys.getswitchinterval()
        self._thread: threading.Thread | None = None

    def start(self, tick: Callable[[], None], fail: Callable[[Exception], None]) -> None:
        self._thread = threading.Thread(target=self._run, args=(tick, fail), daemon=True, name="tflint-perf sampler")
        self._thread.start()

    def ease_off(self, measured: float) -> None:
        """A look holds the program up for half a millisecond. The more that is `measured`, the fewer are needed."""
        self.period = min(max(measured / 15, _PERIOD), _LONGEST_PERIOD)

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(5)

    def _run(self, tick: Callable[[], None], fail: Callable[[Exception], None]) -> None:
        jitter = random.Random(0)  # So as not to keep time with the program, nor to draw from its generator.
        last = time.perf_counter()
        contended_until = 0.0
        try:
            while not self._stopping.wait(self.period * jitter.uniform(0.5, 1.5)):
                now = time.perf_counter()
                with _no_collection():
                    sample = self._look()
                if sample is not None:
                    self._deliver(sample, now - last)
                    contended_until = now + 1 if sample.loader is not None else contended_until
                # Quick switching would slow Python threads of the program's own that compete for the GIL.
                self._switch_every(self._usual_interval if now < contended_until else _SWITCH_INTERVAL)
                tick()
                last = now
        except Exception as error:
            fail(error)
        finally:
            self._switch_every(self._usual_interval)

    def _switch_every(self, seconds: float) -> None:
        # An interval that the program has set in the meantime stays.
        if seconds != self._interval and abs(sys.getswitchinterval() - self._interval) < 2e-6:
            self._interval = seconds
            sys.setswitchinterval(seconds + 1e-7)  # It is rounded down to microseconds.

    def _look(self) -> Sample | None:
        frames = sys._current_frames()
        del frames[threading.get_ident()]  # It would hold itself, and so the program's frames, until a collection.
        watched = frames.pop(self._watched(), None)
        if watched is None:
            return None
        sample = self._describe(watched)
        if sample.loader is None:
            others = (self._describe(frame).loader for frame in frames.values())
            loaders = [loader for loader in others if loader is not None]
            sample = sample._replace(loader=max(loaders, key=len, default=None))
        if len(self._known) < _MOST_SAMPLES:
            self._known.add(sample)
        elif sample not in self._known:
            sample = sample._replace(stack=sample.stack[:1], detail="", loader=sample.loader and sample.loader[:1])
        return sample

    def _describe(self, innermost: FrameType) -> Sample:
        stack: list[Position] = []
        roles: set[str] = set()
        loader = callee = None
        hook = generator = ""
        passed_on = False
        frame: FrameType | None = innermost
        while frame is not None:
            code = frame.f_code
            role = _roles.get(id(code)) or _classify(code)
            hook = self.callback_hooks.get(id(code), hook)
            if role == "user":
                stack.append(_named(frame))
                if _yields_input(code) and (code.co_filename, _name_of(code)) not in self.model_runners:
                    roles.add("input")
                    generator = _name_of(code)
            elif role == "loader":
                loader = (*(loader or ()), *stack)[:_DEEPEST]
                callee, stack, roles, generator = None, [], set(), ""
            elif role == "own":
                if not (stack or passed_on or loader is not None):
                    return Sample("own", ())
            elif role == "wrapper":
                passed_on = passed_on or code.co_filename.startswith(_CHECKER)
            else:
                roles.add(role)
                callee = callee if stack else frame
            frame = frame.f_back
        package = str(callee.f_globals.get("__name__", "")).partition(".")[0] if callee else ""
        otherwise: Activity = "tensorflow" if package in _FRAMEWORKS else "python"
        activity = next((each for each in _PRECEDENCE if each in roles), otherwise)
        detail = f"{package}.{callee.f_code.co_name}" if callee else ""
        return Sample(activity, tuple(stack[:_DEEPEST]), detail, hook, generator, loader)


def _yields_input(code: CodeType) -> bool:
    is_generator = code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>"
    return bool(is_generator) or code.co_name in ("__getitem__", "__next__")
