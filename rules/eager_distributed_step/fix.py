"""Traces the function around `strategy.run`, or, where that does more than a graph can, the step alone."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import Activation
from tflint_perf.analysis.domain.events import ApplyGradients, StrategyRun
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, edits, hoisting, imports, layout, names, tracing
from tflint_perf.rewriting.tracing import Risk
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, StrategyRun)
    runs = [run for run in program.at_same_place(first) if run.context.tracer is None]
    steps = [activation for run in runs for activation in run.activations]
    if not all(run.activations for run in runs):
        return NoFix("the step's code cannot be seen, so it is not known whether it can be traced")
    of_step = tracing.risks(program, steps)
    around = _trace_the_caller(program, runs, steps, of_step)
    if around is not None:
        return around
    return _trace_the_step(program, runs, steps, of_step)


def _trace_the_caller(
    program: Program, runs: list[StrategyRun], steps: list[Activation], of_step: list[Risk]
) -> Fix | NoFix | None:
    """The choice when the caller is a small wrapper, or the only one when it defines the step."""
    tree, call = runs[0].site
    holder = blocks.enclosing_scope(tree, call)
    callers = [run.context.calls[-1] for run in runs if run.context.calls]
    if not isinstance(holder, cst.FunctionDef) or [caller.function.node for caller in callers] != [holder] * len(runs):
        return None
    if any(run.context.loops != caller.call.context.loops for run, caller in zip(runs, callers, strict=True)):
        return None
    if holder.asynchronous or tracing.has_other_decorators(holder):
        return None
    found = tracing.risks(program, callers, steps)
    defines_step = any(blocks.contains(tree, holder, s.function.node) for s in steps if s.function.tree is tree)
    adds_risk = any(risk not in of_step for risk in found if risk.breaks or not of_step)
    has_logging = any(caller.hazards.items() - _hazards(steps) for caller in callers)
    if (adds_risk or has_logging) and not defines_step and _decorable(program, runs, steps):
        return None
    return tracing.fix_unless_it_breaks(f"`{holder.name.value}`", found, tracing.decorate(tree, holder), tree)


def _hazards(steps: list[Activation]) -> set[object]:
    return {hazard for step in steps for hazard in step.hazards.items()}


def _trace_the_step(
    program: Program, runs: list[StrategyRun], steps: list[Activation], found: list[Risk]
) -> Fix | NoFix:
    tree = runs[0].site.tree
    function = _decorable(program, runs, steps)
    if function is not None and isinstance(function.node, cst.FunctionDef):
        changes = tracing.decorate(function.tree, function.node)
        return tracing.fix_unless_it_breaks(f"`{function.name}`", found, changes, function.tree)
    wrapped = _wrap_before_the_loop(runs)
    found = [risk for risk in found if risk != tracing.DEFINED_IN_THE_LOOP]
    if wrapped is None and not any(risk.breaks for risk in found):
        return NoFix("no function holds just this step; move the call into one, outside the loop, and trace that")
    return tracing.fix_unless_it_breaks("the step", found, wrapped or [], tree)


def _decorable(program: Program, runs: list[StrategyRun], steps: list[Activation]) -> Function | None:
    """The step, if it is one plain function that only `run` calls. Called inside a replica, a traced one raises."""
    function, (tree, call) = steps[0].function, runs[0].site
    node = function.node
    if any(step.function.node is not node for step in steps) or function.tree is not tree:
        return None
    given = arguments.find(cst.ensure_type(call, cst.Call), 0, "fn")
    if not isinstance(node, cst.FunctionDef) or node.decorators or given is None:
        return None
    if (names.dotted(given.value) or "").rpartition(".")[2] != function.name:
        return None
    if function.method_of and function.method_of.foreign_bases and function.name in ("train_step", "test_step", "call"):
        return None
    for update in program.of(ApplyGradients):
        if any(one.function.node is node and one not in steps for one in update.context.calls):
            return None
    mentions = [path for _, path in names.reads(tree, tree.module) if path.rpartition(".")[2] == function.name]
    return function if len(mentions) == 1 else None


def _wrap_before_the_loop(runs: list[StrategyRun]) -> list[Edit] | None:
    """`traced = tf.function(step)` above the outermost loop, which must be in the same function as the call."""
    tree, call = site = runs[0].site
    loop = hoisting.outermost_loop(site, (loop for run in runs for loop in run.context.loops))
    given = arguments.find(cst.ensure_type(call, cst.Call), 0, "fn")
    if isinstance(loop, NoFix) or given is None or "\n" in tree.text(step := given.value):
        return None
    if not isinstance(step, cst.Lambda) and names.dotted(step) is None:
        return None
    paths = {path for path in names.paths_read(tree, step) if names.root(path) not in names.parameters(step)}
    if hoisting.varying(tree, loop, paths) or hoisting.unbound_above(tree, loop, paths):
        return None
    name = names.unused_name(tree, "traced_" + (names.dotted(step) or "step").rpartition(".")[2].lstrip("_"))
    spelling = imports.spell(tree, loop, "tf.function")
    made = layout.insert_before(tree, loop, f"{name} = {spelling.text}({tree.text(step)})")
    return [*spelling.edits, made, edits.replace(tree, step, name)]
