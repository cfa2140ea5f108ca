"""Ops as they are added to graphs, and the sessions that run them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from .. import events, loops, patching, private, sites, state
from ..comparing import results
from ..protocol.observations import HostOp, MapStage, OpsAdded, TracedLoop

KINDS = (OpsAdded, HostOp, MapStage, TracedLoop)

ops_made = 0
_listeners: list[tuple[Callable[[Any], None], tuple[events.Kind, ...]]] = []
state.on_reset(_listeners.clear)
_updates: events.Notes[set[str]] = events.Notes()
"""For each graph, the names of the ops that apply gradients."""
_size_when_run: events.Notes[list[int]] = events.Notes()


def listen(listener: Callable[[Any], None], *kinds: events.Kind) -> None:
    _listeners.append((listener, kinds))


def note_update(op: Any) -> None:
    op = getattr(op, "op", op)
    if hasattr(op, "graph"):
        _updates.keep(op.graph, set()).add(op.name)


def install(tf: Any) -> None:
    def create_op(call: patching.Call) -> Any:
        global ops_made
        op = call.proceed()
        ops_made += 1
        for listener, kinds in _listeners if state.observing else ():
            try:
                listener(op)
            except Exception as error:
                events.hook_failed(kinds, error)
        return op

    sessions = _Sessions(tf)
    patching.watch(tf.compat.v1.Session, "run", sessions.run, OpsAdded)
    patching.watch(tf.compat.v1.Session, "close", sessions.close)
    results.graph_variables.append(sessions.values)
    listen(sessions.on_op, OpsAdded)
    patching.replace(*private.locate("create_op"), create_op)


def leaves(fetches: Any) -> list[Any]:
    """`tf.nest` would sort a dict's keys, and those of a session's hooks cannot be sorted."""
    if isinstance(fetches, (list, tuple, dict)):
        parts = fetches.values() if isinstance(fetches, dict) else fetches
        return [leaf for part in parts for leaf in leaves(part)]
    return [fetches]


class _Sessions:
    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._trains: dict[tuple[int, str], bool] = {}
        self._training: list[Any] = []
        self._last_values: dict[int, list[Any]] = {}
        self._last_added: object = None

    def on_op(self, op: Any) -> None:
        iterations = loops.iterations()
        if iterations and not op.graph.building_function and not state.library_call:
            place = sites.here()
            if self._last_added != (place.stack, iterations):
                self._last_added = (place.stack, iterations)
                events.observe(
                    OpsAdded(
                        has_run=bool(_size_when_run.get(op.graph)),
                        graph=events.serial(op.graph),
                        size=op.graph.version,
                    ),
                    place,
                )

    def run(self, call: patching.Call) -> patching.Watch:
        session, graph = call.receiver, call.receiver.graph
        trains = any(self._reaches_update(graph, fetch) for fetch in leaves(call["fetches"]))
        yield
        sizes = _size_when_run.keep(graph, [])
        sizes[:] = [*sizes[-2:], graph.version]
        if trains and state.request.comparable and session not in self._training:
            self._training.append(session)
        loops.ran_graph(training=trains, rebuilt=len(set(sizes)) == 3)

    def _reaches_update(self, graph: Any, fetch: Any) -> bool:
        updates = _updates.get(graph)
        if not updates or not (isinstance(fetch, (str, self._tf.Operation)) or self._tf.is_tensor(fetch)):
            return False
        try:
            element = graph.as_graph_element(fetch)
        except (TypeError, ValueError, KeyError):
            return False  # The session will say what is wrong with it.
        op = getattr(element, "op", element)
        key = (events.serial(graph), op.name)
        if key not in self._trains:
            seen, pending = {op.name}, [op]
            while pending and updates.isdisjoint(seen):
                step = pending.pop()
                fresh = [one for one in (*step.control_inputs, *(t.op for t in step.inputs)) if one.name not in seen]
                seen.update(one.name for one in fresh)
                pending += fresh
            self._trains[key] = not updates.isdisjoint(seen)
        return self._trains[key]

    def _read(self, session: Any) -> None:
        variables = session.graph.get_collection(self._tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES)
        with state.library_call.during(session), contextlib.suppress(RuntimeError):
            self._last_values[events.serial(session)] = session.run(variables)

    def close(self, call: patching.Call) -> None:
        """A graph's variables cannot be read once their session has closed."""
        if call.receiver in self._training:
            self._training.remove(call.receiver)
            self._read(call.receiver)

    def values(self) -> list[Any]:
        for session in self._training:
            self._read(session)
        return [value for values in self._last_values.values() for value in values]
