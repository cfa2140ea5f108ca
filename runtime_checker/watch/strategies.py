"""`Strategy.run`, and the host-bound work that a TPU step holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .. import events, loops, patching, private, sites, state, tpu
from ..protocol.observations import HostOp, StrategyRun
from . import functions, graphs, origins

KINDS = (StrategyRun, HostOp)
_HOST_BOUND = {"PrintV2", "Print", "EagerPyFunc", "PyFunc", "PyFuncStateless"}


@dataclass
class RunningStep:
    """A call of `Strategy.run`."""

    place: sites.Place
    on_tpu: bool
    trains: bool = False


def install(tf: Any) -> None:
    function_class = type(tf.function(lambda: None))

    def run(call: patching.Call) -> patching.Watch:
        running = RunningStep(sites.here(), tpu.is_stand_in(call.receiver))
        eager = tf.executing_eagerly()
        if not state.library_call:
            events.observe(
                StrategyRun(
                    eager=eager,
                    traced_step=isinstance(call["fn"], function_class),
                    forced=tf.config.functions_run_eagerly(),
                    strategy=origins.describe(call.receiver),
                ),
                running.place,
            )
        with state.strategy_run.during(running):
            yield
        if eager:
            loops.ran_model(training=running.trains)

    def note_host_work(name: str, graph: Any) -> None:
        if state.strategy_run and state.strategy_run.outermost.on_tpu:
            conditional = False
            while graph is not None:
                conditional, graph = conditional or private.is_branch(graph), private.outer_graph(graph)
            events.observe(HostOp(op=name, conditional=conditional, function=functions.current()))

    def on_op(op: Any) -> None:
        if op.type in _HOST_BOUND or (op.type.startswith("Write") and op.type.endswith("Summary")):
            note_host_work(op.type, op.graph)

    def outside_compilation(call: patching.Call) -> None:
        # Without a TPU it leaves no mark in the graph.
        note_host_work("outside_compilation", tf.compat.v1.get_default_graph())

    patching.watch(tf.distribute.Strategy, "run", run, *KINDS)
    patching.watch(tf.compat.v1.tpu, "outside_compilation", outside_compilation, HostOp)
    graphs.listen(on_op, HostOp)
