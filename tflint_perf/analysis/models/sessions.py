"""TensorFlow 1 graphs and sessions, and the calls that add ops to a graph."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call, Tracer
from tflint_perf.analysis.domain.events import GraphOp, GraphReset, SessionRun
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import NONE, Value, provenance
from tflint_perf.analysis.models import registry
from tflint_perf.analysis.naming import Guess

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_ADDS_OPS = re.compile(
    r"optimizer\.\w+|variable\.\w+|tf\.Variable|tf\.train\.(Saver|exponential_decay|batch|shuffle_batch)"
    r"|tf\.(nn|math|linalg|image|losses|random|strings|signal)\.(?!set_)[a-z]\w+|tf\.summary\.(merge\w*|scalar|histogram|image)"
    r"|tf\.(assign\w*|reduce_\w+|arg_?m(ax|in)|random_(normal|uniform|shuffle|crop)|truncated_normal|\w+_initializer"
    r"|initialize_\w+|constant|convert_to_tensor|placeholder|cast|to_float|reshape|concat|stack|unstack|split|slice"
    r"|gather|squeeze|expand_dims|transpose|tile|pad|one_hot|where|equal|greater|less|add|add_n|subtract|multiply"
    r"|divide|matmul|square|sqrt|exp|log|abs|pow|round|sigmoid|tanh|maximum|minimum|clip_by_\w+|zeros\w*|ones\w*"
    r"|group|gradients|shape|read_file|norm|multinomial)"
)

registry.declare_class(r"tf.*(Interactive|Monitored(Training)?|SingularMonitored)?Session", Kind.SESSION)
registry.declare_class(r"keras\.backend\.get_session|tf.*get_default_session", Kind.SESSION)
registry.declare_class(r"tf.*Graph", Kind.GRAPH)

registry.names(_ADDS_OPS.pattern, GraphOp)
registry.words(".assign .assign_add .assign_sub .minimize .apply_gradients", GraphOp)
registry.words(".eval", SessionRun)


@functools.lru_cache(maxsize=5000)
def _adds_ops(name: str) -> bool:
    is_value_initializer = name.endswith("_initializer") and "variables" not in name and "tables" not in name
    return bool(_ADDS_OPS.fullmatch(name)) and not is_value_initializer


def note_op(m: Machine, name: str, call: Call) -> None:
    if m.context.loops and m.context.tracer in (None, Tracer.GRAPH) and _adds_ops(name):
        # Not `emit`: one sighting in a loop is enough, so it need not stop a call being remembered.
        m.trace.events.append(GraphOp(call, name))


@registry.method(Kind.GRAPH, "as_default")
def _as_default(m: Machine, graph: Instance, name: str, call: Call) -> Value:
    return graph


@registry.method(Kind.SESSION, "as_default")
def _session_as_default(m: Machine, session: Instance, name: str, call: Call) -> Value:
    return session


@registry.method(Kind.SESSION, "run", emits=[SessionRun])
def _run(m: Machine, session: Instance | None, name: str, call: Call) -> Value:
    m.emit(SessionRun(call, session))
    return m.fresh(value_kind=ValueKind.ARRAY)


@registry.function(r"tf.*reset_default_graph|keras.*clear_session", emits=[GraphReset])
def _reset(m: Machine, name: str, call: Call) -> Value:
    m.emit(GraphReset(call))
    return NONE


def call_method(m: Machine, receiver: Value, name: str, call: Call) -> Value | None:
    """The graph-mode methods of a tensor or an op, if this is one."""
    if name in ("as_default", "set_as_default") and Guess.SUMMARY_WRITER.fits(receiver.name):
        return registry.call_method(m, m.create(Kind.WRITER, "", call), name, call)
    if name == "as_default" and any(Guess.GRAPH.fits(part.name) for part in provenance(receiver, 3)):
        graph = m.create(Kind.GRAPH, "", call)
        graph.varies_with = receiver.varies_with
        return graph
    if value_kind_of(receiver) is not ValueKind.TENSOR:
        return None
    if name in ("eval", "run"):
        return _run(m, None, name, call)
    if name in ("assign", "assign_add", "assign_sub"):
        note_op(m, f"variable.{name}", Call(call.site, call.context, [receiver, *call.args]))
    return None
