"""`for` loops that run while a graph is traced, and how many ops each leaves in it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import events, loops, patching, private, sites, state
from ..protocol.observations import TracedLoop
from ..protocol.records import Lines
from . import graphs

KINDS = (TracedLoop,)


def install(tf: Any) -> None:
    def converted_loop(call: patching.Call) -> patching.Watch:
        place, body, ops_before = sites.here(), call["body"], graphs.ops_made
        graph = tf.compat.v1.get_default_graph()
        body_graphs = []

        def counted(item: Any) -> Any:
            body_graphs.append(tf.compat.v1.get_default_graph())
            return body(item)

        call["body"] = counted
        yield
        if place.direct and tf.inside_function():
            in_graph = any(inner is not graph for inner in body_graphs)
            ops = graphs.ops_made - ops_before
            events.observe(TracedLoop(copies=len(body_graphs), ops=ops, in_graph=in_graph), place)

    def plain_loop(loop: loops.Loop) -> Callable[[], object] | None:
        """For code that is traced without AutoGraph, as under Keras 3's `fit`."""
        if not (state.observing and state.function_call and tf.inside_function()):
            return None
        ops_before = graphs.ops_made
        place = sites.Place((Lines(loop.site.path, loop.site.line, loop.site.line), *sites.here().stack[1:]), True)
        return lambda: events.observe(
            TracedLoop(copies=loop.iterations, ops=graphs.ops_made - ops_before, in_graph=False), place
        )

    loops.tracers.append(plain_loop)
    patching.watch(*private.locate("autograph_for"), converted_loop, *KINDS)
