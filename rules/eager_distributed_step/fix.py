"""Traces the function around `strategy.run`, or, where that does more than a graph can, the step alone."""

from __future__ import annotations

import ast

import libcst as cst

from tflint_perf.analysis.domain.context import Activation, Site
from tflint_perf.analysis.domain.events import ApplyGradients, StrategyRun
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, blocks, hoisting, names, owners, tracing
from tflint_perf.rewriting.effects import Code, calls, syntax
from tflint_perf.rewriting.tracing import Proposal
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, StrategyRun)
    runs = owners.sample(run for run in program.at_same_place(first) if run.context.tracer is None)
    steps = [activation for run in runs for activation in run.activations]
    if not all(run.activations for run in runs):
        return NoFix("the step's code cannot be seen, so it is not known whether it can be traced")
    code = Code(program, runs)
    around = _trace_the_caller(code, runs)
    if around and not around.concerns:
        return around.as_fix(code)
    alone = _trace_the_step(code, runs, steps)
    if around and (alone is None or alone.breaks or (not around.breaks and not alone.concerns < around.concerns)):
        return around.as_fix(code)
    if alone is None:
        return NoFix("no function holds just this step; move the call into one, outside the loop, and trace that")
    return alone.as_fix(code)


def _trace_the_caller(code: Code, runs: list[StrategyRun]) -> Proposal | None:
    holder = blocks.enclosing_scope(*runs[0].site)
    callers = [run.context.calls[-1] for run in runs if run.context.calls]
    if not isinstance(holder, cst.FunctionDef) or [caller.function.node for caller in callers] != [holder] * len(runs):
        return None
    if any(run.context.loops != caller.call.context.loops for run, caller in zip(runs, callers, strict=True)):
        return None
    return None if tracing.has_other_decorators(holder) else tracing.decorate(code, callers, distributed=True)


def _trace_the_step(code: Code, runs: list[StrategyRun], steps: list[Activation]) -> Proposal | None:
    if any(step.function.node is not steps[0].function.node for step in steps):
        return None
    decorated = tracing.decorate(code, steps, distributed=True) if _is_decorable(code, runs, steps) else None
    if decorated and not decorated.breaks:
        return decorated
    wrapped = _wrap_before_the_loop(code, runs, steps)
    return decorated if decorated and (wrapped is None or wrapped.breaks) else wrapped


def _is_decorable(code: Code, runs: list[StrategyRun], steps: list[Activation]) -> bool:
    """Whether the step is one plain function that only this `run` calls. Called in a replica, a traced one raises."""
    function, tree = steps[0].function, runs[0].site.tree
    if not isinstance(function.node, cst.FunctionDef) or function.node.decorators or function.tree is not tree:
        return False
    for update in code.program.of(ApplyGradients):
        if any(one.function.node is function.node and one.call.site != runs[0].site for one in update.context.calls):
            return False
    definition = code.node(function.site)
    assert isinstance(definition, syntax.Function)
    sites, others = code.inference.calls.uses(definition)
    if any(other is definition for other in others):
        return False
    given = calls.step_of(code.call(runs[0].site))
    return [*(calls.step_of(site.call) for site in sites), *others] == [given]


def _wrap_before_the_loop(code: Code, runs: list[StrategyRun], steps: list[Activation]) -> Proposal | None:
    """`traced = tf.function(step)` above the outermost loop, which must be in the same function as the call."""
    tree, call = site = runs[0].site
    loop = hoisting.outermost_loop(site, (loop for run in runs for loop in run.context.loops))
    given, callee = arguments.find(cst.ensure_type(call, cst.Call), 0, "fn"), syntax.argument(code.call(site), 0, "fn")
    if isinstance(loop, NoFix) or given is None or callee is None or "\n" in tree.text(step := given.value):
        return None
    if not isinstance(callee, ast.Lambda) and names.dotted(step) is None:
        return None
    paths = {path for path in names.paths_read(tree, step) if names.root(path) not in names.parameters(step)}
    if hoisting.varying(tree, loop, paths) or hoisting.unbound_above(tree, loop, paths):
        return None
    stem = (names.dotted(step) or "step").rpartition(".")[2].lstrip("_")
    name = names.unused_name(tree, f"traced_{stem}", f"replica_{stem}")
    return tracing.wrap(code, steps, callee, Site(tree, loop), name, distributed=True)
