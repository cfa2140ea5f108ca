"""Hooks around single runs of a model: traced functions, sessions, and the parts of an eager step."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import events, patching, private, state
from ..watch import graphs
from . import sampler
from .recorder import Recorder, Stages, TimedSite, never_fails
from .retracing import Retracing
from .routine import Routine

_GRADIENT = re.compile(r"(^|/)(gradient_tape|gradients(_\d+)?)/")
_MOST_PIPELINES = 50
_MOST_LAYERS = 5000


class Calls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.routine = Routine(recorder)
        self._graph_sizes: events.Notes[list[int]] = events.Notes()
        self._made_at: events.Notes[sampler.Position] = events.Notes()
        self._graph_timers: list[tuple[type, str, patching.Function, patching.Function]] = []

    def install(self, tf: Any) -> None:
        self.tf, self._retracing = tf, Retracing(tf)
        private.uses_xla(tf.function(lambda: None))  # If this has moved, fail here and not in the program's call.
        function_class = type(tf.function(lambda: None))
        patching.decorate(function_class, "__call__", self._noting_traces)
        self._hook_graph(function_class, "__call__", self._function)
        patching.decorate(tf.compat.v1.Session, "run", self._noting_growth)
        self.hook(tf.compat.v1.Session, "run", self._session)
        self.hook(tf.GradientTape, "gradient", self._gradient)
        self.hook(tf.distribute.Strategy, "run", self._strategy)
        patching.replace(tf.data.Dataset, "__init__", self._dataset)
        patching.replace(tf.data.Dataset, "__iter__", self._iterate)
        with contextlib.suppress(ImportError, AttributeError):
            patching.replace(*private.locate("mirrored_iterator"), self._iterate_over_devices)
        with contextlib.suppress(ImportError, AttributeError):
            self._hook_graph(*private.locate("concrete_call"), self._concrete_function, always=False)

    def hook(self, owner: type, name: str, timing: patching.Replacement, *, always: bool = True) -> None:
        """Puts `timing` around a method that runs a model, with the shortcut for routine calls around that."""

        def decorator(plain: patching.Function) -> patching.Function:
            return self.routine.around(plain, patching.wrap(plain, timing, always=always), self._end)

        patching.decorate(owner, name, decorator)

    def _hook_graph(self, owner: type, name: str, timing: patching.Replacement, *, always: bool = True) -> None:
        plain = getattr(owner, name)
        self.hook(owner, name, timing, always=always)
        self._graph_timers.append((owner, name, getattr(owner, name), plain))

    @contextlib.contextmanager
    def without_graph_timers(self) -> Iterator[None]:
        """For a Keras loop, whose batches are timed from outside. These hooks would only cost each a little time."""
        with contextlib.ExitStack() as stack:
            for timer in self._graph_timers:
                stack.enter_context(patching.lifted(*timer))
            yield

    def timed(self, api: str, name: str, run: Callable[[], Any], *, eager: bool, trains: bool | None = None) -> Any:
        site = self._begin(api, name, eager, trains) if self.recorder.is_free() else None
        if site is None:
            return run()
        try:
            return run()
        finally:
            self._end(site)

    @never_fails
    def _begin(self, api: str, name: str, eager: bool, trains: bool | None) -> TimedSite | None:
        recorder = self.recorder
        site = recorder.site(api, name) if api == "session" or self.tf.executing_eagerly() else None
        if site is not None:
            site.eager, site.trains = eager, site.trains or trains
            self.routine.learn(site)
            recorder.enter(site, is_new=not site.visits)
            recorder.begin_call(site)
        return site

    @never_fails
    def _end(self, site: TimedSite) -> None:
        self.recorder.end_call(site)
        self.recorder.leave(site)
        self.recorder.after_call(site)

    @never_fails
    def note_layers(self, model: Any) -> None:
        if len(self.recorder.trace.layers) < _MOST_LAYERS:
            self.recorder.trace.layers.update(layer.name for layer in private.layers_within(model))

    def training(self, api: str, call: patching.Call, run: Callable[[], Any] | None = None) -> Any:
        if self.recorder.busy is not None and self.recorder.busy.api in ("function", "strategy"):
            self.recorder.busy.trains = True
        return self.timed(api, "", run or call.proceed, eager=True, trains=True)

    def _gradient(self, call: patching.Call) -> Any:
        def run() -> Any:
            site = self.recorder.busy
            if site is not None and site.api == "gradient" and not site.visits:
                with contextlib.suppress(Exception):  # TensorFlow will say what is wrong with the call.
                    wanted = self.tf.nest.flatten(call["sources"])
                    site.discards_gradients = len(call.receiver.watched_variables()) > len(wanted)
            return call.proceed()

        return self.training("gradient", call, run)

    def _strategy(self, call: patching.Call) -> Any:
        return self.timed("strategy", "", call.proceed, eager=True)

    def _function(self, call: patching.Call) -> Any:
        if self.recorder.busy is not None:
            return call.proceed()
        name, eager = getattr(call.receiver, "__name__", ""), self.tf.config.functions_run_eagerly()
        return self.timed("function", name, call.proceed, eager=eager)

    def _noting_traces(self, original: patching.Function) -> patching.Function:
        bare = patching.unobserved(original)

        def wrapper(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            traces = function.experimental_get_tracing_count()
            result = (original if state.observing else bare)(function, *args, **kwargs)
            if private.uses_xla(function) or function.experimental_get_tracing_count() > traces:
                self._note_tracing(function, args, kwargs, traces)
            return result

        return patching.disguise(wrapper, original)

    @never_fails
    def _note_tracing(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any], traces_before: int) -> None:
        if self.recorder.busy is None or not self.tf.executing_eagerly():
            return
        if cause := self._retracing.cause(function, args, kwargs, traces_before):
            self.recorder.note_retrace(*cause)

    def _concrete_function(self, call: patching.Call) -> Any:
        """Also how a SavedModel's signatures run, and how a function that was traced before we came shows its graph."""
        if self.recorder.busy is not None and self.recorder.busy.trains is not None:
            return call.proceed()

        def run() -> Any:
            site = self.recorder.busy
            if site is not None and site.trains is None and self.tf.executing_eagerly():
                site.trains = self._takes_gradients(call.receiver.graph)
            return call.proceed()

        return self.timed("function", "", run, eager=False)

    @never_fails
    def _takes_gradients(self, graph: Any) -> bool:
        if any(_GRADIENT.search(op.name) for op in graph.get_operations()):
            return True
        with contextlib.suppress(ValueError):  # Too large to serialise.
            inner = graph.as_graph_def().library.function
            return any(_GRADIENT.search(node.name) for function in inner for node in function.node_def)
        return False

    def _session(self, call: patching.Call) -> Any:
        return self.timed("session", "", call.proceed, eager=False)

    def _noting_growth(self, original: patching.Function) -> patching.Function:
        bare = patching.unobserved(original)

        def wrapper(session: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = (original if state.observing else bare)(session, *args, **kwargs)
            self._note_session(session.graph, args[0] if args else kwargs["fetches"])
            return result

        return patching.disguise(wrapper, original)

    @never_fails
    def _note_session(self, graph: Any, fetches: Any) -> None:
        site = self.recorder.busy
        if site is None or site.api != "session":
            return
        size = self._graph_sizes.keep(graph, [graph.version])
        if graph.version > size[0]:
            self.recorder.note_retrace("graph", f"it grew from {size[0]:,} to {graph.version:,} ops")
            size[0] = graph.version
        if not site.trains and site.visits < 3:  # A monitored session's first run only initialises.
            site.trains = _reaches_gradients(graph, fetches)

    def _dataset(self, call: patching.Call) -> Any:
        result = call.proceed()
        self._note_stage(call.receiver)
        return result

    @never_fails
    def _note_stage(self, dataset: Any) -> None:
        stack = sampler.user_stack()
        if not stack or self.recorder.busy is not None:
            return
        self._made_at.keep(dataset, stack[0])
        self.note_pipeline(dataset)

    @never_fails
    def note_pipeline(self, dataset: Any) -> Stages:
        stages: list[tuple[str, sampler.Position | None]] = []
        pending = [dataset]
        while pending and len(stages) < _MOST_PIPELINES:
            stage = pending.pop()
            stages.append((private.dataset_stage(stage), self._made_at.get(stage)))
            with contextlib.suppress(AttributeError):  # A stage that is still being made.
                pending += reversed(private.dataset_inputs(stage))
        with self.recorder.lock:
            pipelines = self.recorder.pipelines
            pipelines.pop(tuple(stages[1:]), None)
            pipelines.pop(tuple(stages), None)
            pipelines[tuple(stages)] = None
            if len(pipelines) > _MOST_PIPELINES:
                del pipelines[next(iter(pipelines))]
        return tuple(stages)

    def _iterate(self, call: patching.Call) -> Any:
        iterator, site = call.proceed(), self.recorder.busy
        if site is None and self.tf.executing_eagerly():
            self.note_pipeline(call.receiver)
        if site is None or site.feed == "dataset":
            self._note_iterator(iterator)
        return iterator

    def _iterate_over_devices(self, call: patching.Call) -> None:
        call.proceed()
        self._note_iterator(call.receiver)

    @never_fails
    def _note_iterator(self, iterator: Any) -> None:
        if self.tf.executing_eagerly():
            # A new dict frees its values in order. An instance's own follows the order of its class's first.
            iterator.__dict__ = {**vars(iterator), "_tflint_perf_release": sampler.Release(vars(iterator).values())}


def _reaches_gradients(graph: Any, fetches: Any) -> bool:
    pending = []
    for fetch in graphs.leaves(fetches):
        with contextlib.suppress(TypeError, ValueError, KeyError):
            element = graph.as_graph_element(fetch)
            pending.append(getattr(element, "op", element))
    seen = set(pending)
    while pending:
        op = pending.pop()
        if _GRADIENT.search(op.name):
            return True
        fresh = {*op.control_inputs, *(tensor.op for tensor in op.inputs)} - seen
        seen |= fresh
        pending += fresh
    return False
