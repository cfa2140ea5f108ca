"""A loop that runs a TensorFlow 1 session also adds ops to its graph.

## What it does

Reports a call that makes an op inside a training or evaluation loop that also calls `Session.run` or `eval`. Where a
helper builds several ops, it reports the first.

It is quiet for loops that only build a graph, a new graph on each iteration, loops over variables that load their
weights once, and eager code. A new session on each iteration does not help while it runs the default graph.

It is opt-in: what it finds in real code is mostly a few ops every so many steps, which cost too little to mend.

## Why it matters

The graph never forgets an op. It grows with every iteration, each `run` has to prepare it again, and steps get slower
until memory runs out. `graph.finalize()` before the loop turns this mistake into an error.

## Symptoms

TensorFlow or Keras may say:

- "Graph is finalized and cannot be modified"
- "GraphDef cannot be larger than 2GB"
- "exceeded maximum protobuf size"

Keywords: session, `sess.run`, slower and slower, memory leak, out of memory, OOM.

## Example

```python
for step in range(steps):
    sess.run(tf.assign(rate, schedule(step)))
    sess.run(train_op)
```

## Use instead

```python
new_rate = tf.placeholder(tf.float32, ())
set_rate = tf.assign(rate, new_rate)
for step in range(steps):
    sess.run(set_rate, {new_rate: schedule(step)})
    sess.run(train_op)
```

## Fix

An op whose inputs do not change is built once, above the loop. This is safe for plain arithmetic on constants or parts
of the graph, and unsafe for other ops, an array or a `Saver`. Running an assignment of a changing value becomes
`Variable.load`, which is unsafe because the value must not be a tensor. There is no fix for random ops, variables,
optimizers or summaries.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Loop, Site, many_iterations
from tflint_perf.analysis.domain.events import GraphOp, GraphReset, SessionRun
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.signals import InLoop, Trigger
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import Unknown, Value, is_none, provenance
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.costs import PerCall
from tflint_perf.rule_api.diagnosis import Diagnosis, loop_steps
from tflint_perf.rule_api.rule import Rule


def check(program: Program) -> Iterator[Diagnosis]:
    runs = _runs_by_loop(program)
    causes: dict[object, Diagnosis] = {}
    for op in program.of(GraphOp) if runs else ():
        loops = [
            loop for loop in op.context.repeating_loops() if loop in runs and _grows_in(program, op, loop, runs[loop])
        ]
        if not many_iterations(loops):
            continue
        run = runs[loops[-1]][0]
        message = (
            "This call adds ops to the graph each time that a loop which also runs the session reaches it, so steps "
            "keep getting slower. Build the op once before the loop, and feed what changes through a placeholder."
        )
        trail = [*loop_steps(loops[-1], op.context), (run.site, "the session runs here")]
        diagnosis = Diagnosis(op.call, message, trail, [op, run])
        if helper := _builder(op, runs[loops[-1]]):
            causes.setdefault(helper, diagnosis)
        else:
            # Of the calls nested in one statement, the outermost comes last.
            causes[_statement(op.site)] = diagnosis
    yield from causes.values()


def _runs_by_loop(program: Program) -> dict[Loop, list[SessionRun]]:
    """The loops of steps that run one graph throughout."""
    runs: dict[Loop, list[SessionRun]] = {}
    for run in program.of(SessionRun):
        for loop in run.context.loops:
            keeps_the_graph = _reopens_the_default_graph(run) and not loop.sounds_like(Guess.FOLDS)
            if keeps_the_graph if loop in _session_varies(run) else _counts_steps(loop):
                runs.setdefault(loop, []).append(run)
    restarted = {loop for reset in program.of(GraphReset) for loop in reset.context.loops}
    lasting = {loop: [run for run in found if loop not in _session_varies(run)] for loop, found in runs.items()}
    return {loop: lasting[loop] or found for loop, found in runs.items() if loop not in restarted}


def _session_varies(run: SessionRun) -> frozenset[Value]:
    sessions = [run.session] if run.session else keras_objects.open_managers(run.context, Kind.SESSION)
    return frozenset(loop for session in sessions for loop in session.varies_with)


def _reopens_the_default_graph(run: SessionRun) -> bool:
    session = run.session
    if session is None or session.api != "Session" or keras_objects.open_managers(session.context, Kind.GRAPH):
        return False
    return is_none(session.origin.argument(1, "graph"))


def _counts_steps(loop: Loop) -> bool:
    counted = loop.source is None or (isinstance(loop.source, Unknown) and loop.source.op in (Op.RANGE, Op.ARANGE))
    return (counted or Guess.STEPS.fits(*loop.names)) and not loop.sounds_like(Guess.MODEL_PARTS)


def _grows_in(program: Program, op: GraphOp, loop: Loop, runs: list[SessionRun]) -> bool:
    new_graph = any(loop in graph.varies_with for graph in keras_objects.open_managers(op.context, Kind.GRAPH))
    own_variable = "assign" in op.name and loop in op.call.first("ref").varies_with
    in_estimator = keras_objects.open_managers(op.context, Kind.ESTIMATOR)
    shared = (run.context.compatible(op.context) and _may_share_a_graph(op, run.session, loop) for run in runs)
    return not (new_graph or own_variable or in_estimator or _may_be_eager(program, op, runs)) and any(shared)


def _may_be_eager(program: Program, op: GraphOp, runs: list[SessionRun]) -> bool:
    """An eager program may keep a session in another module, as for a frozen graph."""
    if program.in_graph_mode(op.site) or any(
        manager.kind in (Kind.GRAPH, Kind.SESSION) for manager in op.context.managers
    ):
        return False
    fetched = (part for run in runs for part in provenance(run.call.first("fetches"), limit=20))
    is_fetched = any(isinstance(part, Unknown) and part.made is op.call for part in fetched)
    return not is_fetched and all(run.site.tree is not op.site.tree for run in runs)


def _may_share_a_graph(op: GraphOp, session: Instance | None, loop: Loop) -> bool:
    """An op joins a session's own graph only inside its `with`, or by taking a tensor from before the loop."""
    if session is None or not session.api:
        return True
    if is_none(session.origin.given(1, "graph")) and not keras_objects.open_managers(session.context, Kind.GRAPH):
        return True
    if session in op.context.managers or keras_objects.open_managers(op.context, Kind.GRAPH):
        return True
    sources = (source for value in op.call.values for source in provenance(value, limit=8))
    return any(value_kind_of(source) is ValueKind.TENSOR and _is_older(source, loop) for source in sources)


def _is_older(value: Value, loop: Loop) -> bool:
    made = value.origin if isinstance(value, Instance) else getattr(value, "made", None)
    return made is None or loop not in made.context.loops


def _builder(op: GraphOp, runs: list[SessionRun]) -> Site | None:
    """The outermost call on the way to `op` that does not run the loop's session itself."""
    running = {activation for run in runs for activation in run.context.calls}
    return next((activation.call.site for activation in op.context.calls if activation not in running), None)


def _statement(site: Site) -> object:
    return next(
        (node for node in site.tree.ancestors(site.node) if type(node).__name__.startswith("SimpleStatement")), site
    )


RULE = Rule(
    "TFP014",
    "graph-growth-in-loop",
    check,
    [Trigger(InLoop(SessionRun), InLoop(GraphOp), Kind.SESSION)],
    default=False,
    cost=PerCall(0.05),
)
