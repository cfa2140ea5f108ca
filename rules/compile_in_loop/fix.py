"""Moves `compile` above the loop."""

from __future__ import annotations

import ast
from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import Compile, ModelUse, TrainableSet
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import blocks, edits, hoisting, invariance, keras_calls, layout, names, tracing
from tflint_perf.rewriting.effects import Code, facts, risks, syntax
from tflint_perf.rewriting.effects.changes import Changes
from tflint_perf.rewriting.effects.facts import Frame, Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.survey import Place
from tflint_perf.rewriting.effects.timeline import Timeline
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

from . import recompiling_loops


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    compiles = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, Compile)]
    tree, call = site = compiles[0].site
    loops = {loop for compiled in compiles for loop in recompiling_loops(program, compiled)}
    if any(not loops.isdisjoint(toggle.context.loops) for toggle in program.of(TrainableSet)):
        return NoFix("the loop changes `trainable`, which takes effect only when the model is compiled again")
    loop = hoisting.outermost_loop(site, loops)
    if isinstance(loop, NoFix):
        return loop
    line = blocks.call_statement(tree, call)
    holders = [s for s in blocks.enclosing_statements(tree, call) if s is not line and blocks.contains(tree, loop, s)]
    if line is None or not all(isinstance(s, cst.For | cst.While) for s in holders):
        return NoFix("`compile` is not a statement of its own that runs on every iteration")
    models = {compiled.model for compiled in compiles}
    uses = [use for use in program.of(ModelUse) if use.model in models and not loops.isdisjoint(use.context.loops)]
    if any(isinstance(use, Compile) and use.site != site for use in uses):
        return NoFix("the loop compiles the model in more than one way")
    moved = [*_own_inputs(tree, line, loop), line]
    wanted = {path for path in names.paths_read(tree, *moved) if names.root(path) not in names.bound(tree, *moved)}
    if name := hoisting.varying(tree, loop, wanted):
        return NoFix(f"the loop changes `{name}`, which `compile` uses")
    text = "".join(layout.lifted(tree, [statement], layout.indent_of(tree, loop)) for statement in moved)
    changes = [layout.insert_lines(tree, layout.first_comment_line(tree, loop), text), *layout.delete_all(tree, moved)]
    keeps_optimizer = all(
        isinstance(c.optimizer, Instance) and loops.isdisjoint(c.optimizer.context.loops) for c in compiles
    )
    code = Code(program, compiles)
    own = names.bound(tree, *moved)
    found = [risk for risk in _risks(code, code.call(site), code.node(Site(tree, loop))) if risk.subject not in own]
    if risks.breaks(found):
        return tracing.refusal(code, "the model depends on being compiled again:", found[0])
    if not keeps_optimizer:
        doubt = "The optimizer's state is then no longer reset on each iteration."
    elif len(moved) > 1 or uses[0].site != site:
        doubt = "What the loop does before `compile` then finds the model compiled."
    elif _reads_metrics(code):
        doubt = "On some releases of Keras 3, the loss and metrics of `train_on_batch` then become running means."
    else:
        doubt = tracing.warning(code, found)
    return edits.make_fix(
        "unsafe" if doubt else "safe", f"Compile once, above the loop. {doubt}".strip(), changes, tree
    )


def _risks(code: Code, call: ast.Call, loop: ast.AST) -> list[Risk]:
    """Each `compile` leads to a new trace of the model and the loss, which sees what Python has changed since."""
    given = [keras_calls.receiver(call), *syntax.arguments(call)]
    survey = invariance.survey_of(code, given)
    for node in given:
        survey.use(code.of(node), node, Place(Frame(syntax.body_of(call))))
    changes = Changes(survey, Timeline.over(code.inference, [loop]))
    # Keras traces this code already, so only what it does on each trace can differ.
    found = [risk._replace(weight=max(risk.weight, Weight.MAY_CHANGE)) for risk in survey.risks] + changes.risks()
    if code.float_dtype is None:
        found.append(Risk("keeps its loss scale, which each `compile` now resets", Weight.MAY_CHANGE))
    return risks.ranked(found or (risk for risk in changes.unproven() if risk.node is not call))


def _reads_metrics(code: Code) -> bool:
    """Keras 3.13 resets the metrics in `compile`, but not in `train_on_batch`."""
    steps = (each for name in ("train_on_batch", "test_on_batch") for each in code.sources.method_calls(name))
    readers = (each for name in ("metrics", "get_metrics_result", "result") for each in code.sources.references(name))
    owners = (code.of(each.value) for each in readers if isinstance(each, ast.Attribute))
    is_kept = any(not isinstance(syntax.parent(step), ast.Expr) for step in steps)
    return is_kept or any(not facts.must_be(found, Sort.LIBRARY) for found in owners)


def _own_inputs(tree: SourceTree, line: cst.CSTNode, loop: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The assignments just above `compile`, such as its optimizer's, that the loop makes for it."""
    block = blocks.siblings(tree, line)
    needed, found = names.read(tree, line), list[cst.CSTNode]()
    for statement in reversed(block[: block.index(line)]):
        name = blocks.assigned_name(statement)
        if name is not None and name in needed and hoisting.is_bound_once(tree, name, loop):
            found.insert(0, statement)
            needed |= names.read(tree, statement)
    return found
