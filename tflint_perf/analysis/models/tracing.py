"""`tf.function`, graph control flow, ops that run on the host, summaries and the profiler."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call, Loop, Tracer
from tflint_perf.analysis.domain.events import (
    EagerForced,
    EagerModeSet,
    HostOp,
    ProfilerStart,
    ProfilerStop,
    TracedCall,
    TracedLoop,
)
from tflint_perf.analysis.domain.objects import Instance, Kind, Traced
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import ALWAYS, NONE, ListValue, Unknown, Value
from tflint_perf.analysis.interpreter import calls, containers
from tflint_perf.analysis.models import opaque, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine


registry.words("for", TracedLoop)


@registry.function(r"tf(\.python\.eager\.(def_)?function)?\.(function|defun)", emits=[TracedCall])
def _function(m: Machine, name: str, call: Call) -> Value:
    return Traced(call.given(0, "func"), call)


def call_traced(m: Machine, function: Traced, call: Call) -> Value:
    if function.callee is None:
        return Traced(call.first(), function.origin)
    event = TracedCall(call, function, [])
    m.emit(event)
    outer = m.context
    with m.within(outer if outer.tracer else outer._replace(tracer=Tracer.FUNCTION, traced_by=function.origin)):
        # Inside the graph, arrays have become tensors.
        args = [_as_traced(value) for value in call.args]
        inner = Call(call.site, m.here(), args, call.keywords, open=call.open)
        result, event.activations = calls.followed(m, function.callee, inner)
    return m.fresh(result, value_kind=ValueKind.TENSOR) if isinstance(result, Unknown) else result


def _as_traced(value: Value) -> Value:
    is_array = isinstance(value, Unknown) and value.value_kind is ValueKind.ARRAY
    return Unknown(Op.CALL, (value,), value_kind=ValueKind.TENSOR) if is_array else value


def call_traced_method(m: Machine, function: Traced, name: str, call: Call) -> Value:
    if name == "__call__":
        return call_traced(m, function, call)
    with m.within(m.context._replace(loops=())):
        call_traced(m, function, Call(call.site, m.here(), call.args, call.keywords, open=True))
    concrete = Traced(function.callee, function.origin)
    concrete.concrete = True
    return concrete


@registry.function(r"tf.*(experimental_)?run_functions_eagerly", emits=[EagerForced])
def _force_eager(m: Machine, name: str, call: Call) -> Value:
    m.emit(EagerForced(call))
    return NONE


@registry.function(r"tf.*(enable|disable)_(eager_execution|v2_behavior)", emits=[EagerModeSet])
def _set_eager_mode(m: Machine, name: str, call: Call) -> Value:
    m.emit(EagerModeSet(call, eager="enable" in name))
    return NONE


@registry.function(r"tf.*(cond|smart_cond)")
def _cond(m: Machine, name: str, call: Call) -> Value:
    def side(function: Value | None) -> Value:
        return calls.call_with(m, function, call) if function else NONE

    true, false = call.given(1, "true_fn"), call.given(2, "false_fn")
    m.branch(Unknown(Op.GRAPH_TEST, (call.first("pred"),)), lambda: side(true), lambda: side(false))
    return opaque.tensorflow_op(m, name, call)


@registry.function(r"tf.*(while_loop|map_fn|scan|vectorized_map)")
def _graph_loop(m: Machine, name: str, call: Call) -> Value:
    body = call.given(1, "body") if name.endswith("while_loop") else call.given(0, "fn")
    loop = Loop(call.site, call.context, None, None, ())
    loop.continues_under.append(ALWAYS)
    if body is not None:
        with m.within(m.context._replace(loops=(*m.context.loops, loop))):
            calls.call_with(m, body, call, open=True)
    return opaque.tensorflow_op(m, name, call)


@registry.function(r"tf.*(py_function|numpy_function|py_func|eager_py_func|outside_compilation)", emits=[HostOp])
def _on_host(m: Machine, name: str, call: Call) -> Value:
    function = call.given(0, "func", "computation")
    if function is None or (len(call.values) == 1 and not name.endswith("outside_compilation")):
        return Unknown()
    if m.context.tracer or m.context.replica:
        m.emit(HostOp(call, library_names.last(name), is_summary=False))
    inputs = call.given(1, "inp")
    args = [Unknown() for _ in inputs.items] if isinstance(inputs, ListValue) else []
    # The body runs in Python, each time, whatever graph it is called from.
    with m.within(m.context._replace(tracer=None, traced_by=None, replica=None, scopes=(), managers=(), loops=())):
        calls.call_with(m, function, call, args, open=True)
    return opaque.tensorflow_op(m, name, call)


@registry.function(
    r"tf\.(print|Print)|tf\.(contrib\.)?summary\.(scalar|histogram|image|audio|text|write)", emits=[HostOp]
)
def _host_op(m: Machine, name: str, call: Call) -> Value:
    if m.context.replica:
        writer = m.process.values.get(Trait.DEFAULT_WRITER)
        context = call.context
        if isinstance(writer, Instance):
            context = context._replace(managers=(writer, *context.managers))
        m.emit(HostOp(call.at(context), name.replace(".contrib", ""), is_summary=".summary." in name))
    return opaque.tensorflow_op(m, name, call)


registry.declare_class(r"tf.*create_file_writer(_v2)?", Kind.WRITER)


@registry.method(Kind.WRITER, "as_default")
def _as_default(m: Machine, writer: Instance, name: str, call: Call) -> Value:
    return writer


@registry.method(Kind.WRITER, "set_as_default", emits=[Kind.WRITER])
def _set_as_default(m: Machine, writer: Instance, name: str, call: Call) -> Value:
    m.process.values[Trait.DEFAULT_WRITER] = writer
    return NONE


@registry.function(
    r"tf.*(record_if|record_summaries_every_n_global_steps|never_record_summaries)", emits=[Kind.RECORD_IF]
)
def _record_if(m: Machine, name: str, call: Call) -> Value:
    always = name.endswith("record_if") and call.first("condition").key == (bool, True)
    return m.create(Kind.PLAIN if always else Kind.RECORD_IF, "record_if", call)


registry.declare_class(r"tf.*profiler(_v2|\.experimental)\.Profile|tf\.python\.eager\.profiler\.Profiler", Kind.PROFILE)


@registry.function(r"tf.*profiler(_v2)?(\.experimental)?\.start|tf.*trace_on", emits=[ProfilerStart])
def _start_profiler(m: Machine, name: str, call: Call) -> Value:
    if name.endswith("start") or (call.given(1, "profiler") or NONE).literal is True:
        m.emit(ProfilerStart(call))
    return NONE


@registry.function(r"tf.*profiler(_v2)?(\.experimental)?\.stop|tf.*trace_(export|off)", emits=[ProfilerStop])
def _stop_profiler(m: Machine, name: str, call: Call) -> Value:
    m.emit(ProfilerStop(call))
    return m.fresh()


@registry.function(r"tf.*nest\.map_structure")
def _map_structure(m: Machine, name: str, call: Call) -> Value:
    leaves = [containers.element(m, structure) for structure in call.args[1:]]
    return m.fresh(calls.call_with(m, call.first("func"), call, leaves), value_kind=ValueKind.TENSOR)
