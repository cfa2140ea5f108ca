"""Moves `compile` above the loop."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis.domain.events import Compile, ModelUse, TrainableSet
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import blocks, edits, hoisting, layout, names
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

from . import recompiling_loops


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    compiles = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, Compile)]
    tree, call = site = compiles[0].site
    trip_count = {loop for compiled in compiles for loop in recompiling_loops(program, compiled)}
    if any(not trip_count.isdisjoint(toggle.context.loops) for toggle in program.of(TrainableSet)):
        return NoFix("the loop changes `trainable`, which takes effect only when the model is compiled again")
    loop = hoisting.outermost_loop(site, trip_count)
    if isinstance(loop, NoFix):
        return loop
    line = blocks.call_statement(tree, call)
    holders = [s for s in blocks.enclosing_statements(tree, call) if s is not line and blocks.contains(tree, loop, s)]
    if line is None or not all(isinstance(s, cst.For | cst.While) for s in holders):
        return NoFix("`compile` is not a statement of its own that runs on every iteration")
    models = {compiled.model for compiled in compiles}
    uses = [use for use in program.of(ModelUse) if use.model in models and not trip_count.isdisjoint(use.context.loops)]
    if any(isinstance(use, Compile) and use.site != site for use in uses):
        return NoFix("the loop compiles the model in more than one way")
    moved = [*_own_inputs(tree, line, loop), line]
    wanted = {path for path in names.paths_read(tree, *moved) if names.root(path) not in names.bound(tree, *moved)}
    if name := hoisting.varying(tree, loop, wanted):
        return NoFix(f"the loop changes `{name}`, which `compile` uses")
    text = "".join(layout.lifted(tree, [statement], layout.indent_of(tree, loop)) for statement in moved)
    changes = [layout.insert_lines(tree, layout.first_comment_line(tree, loop), text), *layout.delete_all(tree, moved)]
    keeps_optimizer = all(
        isinstance(c.optimizer, Instance) and trip_count.isdisjoint(c.optimizer.context.loops) for c in compiles
    )
    if keeps_optimizer and len(moved) == 1 and uses[0].site == site:
        return edits.make_fix("safe", "Compile once, above the loop.", changes, tree)
    description = "Compile once, above the loop. The optimizer's state is then no longer reset on each iteration."
    return edits.make_fix("unsafe", description, changes, tree)


def _own_inputs(tree: SourceTree, line: cst.CSTNode, loop: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The assignments just above `compile`, such as its optimizer's, that the loop makes for it."""
    block = blocks.siblings(tree, line)
    needed, found = names.read(tree, line), list[cst.CSTNode]()
    for statement in reversed(block[: block.index(line)]):
        match blocks.only_statement(statement):
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))]) if name in needed:
                if hoisting.is_bound_once(tree, name, loop):
                    found.insert(0, statement)
                    needed |= names.read(tree, statement)
    return found
