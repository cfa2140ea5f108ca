"""Finds the place above a nest of loops to which work can move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Loop, Site
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import blocks, edits, layout, motion, names
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree


def outermost_loop(site: Site, loops: Iterable[Loop]) -> cst.CSTNode | NoFix:
    """The statement that holds all of `loops`, if they are in the same function as `site`."""
    tree, node = site
    around = {loop.site for loop in loops}
    scope = blocks.enclosing_scope(tree, node)
    if any(loop.tree is not tree or blocks.enclosing_scope(*loop) is not scope for loop in around) or not around:
        return NoFix("the loop is in a caller, so there is no place above it in this function")
    first = min(around, key=lambda loop: tree.span(loop.node).start)
    return blocks.enclosing_statement(tree, first.node)


def varying(tree: SourceTree, loop: cst.CSTNode, paths: Iterable[str]) -> str | None:
    """One of `paths` that the loop rebinds, or whose owner it does."""
    changed = names.paths_changed(tree, loop)
    clauses = (part.target for part in blocks.walk_scope(tree, loop) if isinstance(part, cst.CompFor))
    return min(names.overlap(paths, changed | names.read(tree, *clauses)), default=None)


def is_inside_a_with(tree: SourceTree, node: cst.CSTNode, loop: cst.CSTNode) -> bool:
    """Whether moving `node` above the loop would take it out of a `with` or a `try`."""
    between = (above for above in tree.ancestors(node) if blocks.contains(tree, loop, above))
    return any(isinstance(above, cst.With | cst.Try) for above in between)


def unbound_above(tree: SourceTree, loop: cst.CSTNode, paths: Iterable[str]) -> str | None:
    """A local variable among `paths` that may have no value yet above the loop."""
    local = names.bound(tree, *blocks.body_around(tree, loop)) & set(map(names.root, paths))
    return min((name for name in local if not motion.is_bound_before(tree, name, loop)), default=None)


def is_bound_once(tree: SourceTree, name: str, at: cst.CSTNode) -> bool:
    is_parameter = name in names.parameters(blocks.enclosing_scope(tree, at))
    return len(names.bindings_around(tree, at, name)) == 1 and not is_parameter


def hoist_assignment(diagnoses: Sequence[Diagnosis], description: str) -> Fix | NoFix:
    """The unsafe fix that moves `name = call(...)`, for the diagnosed call, above the loops that repeat it."""
    tree, node = site = diagnoses[0].call.site
    loop = outermost_loop(site, (loop for one in diagnoses for loop in one.call.context.repeating_loops()))
    if isinstance(loop, NoFix):
        return loop
    statement = blocks.enclosing_statement(tree, node)
    if (name := blocks.assigned_name(statement, node)) is None:
        return NoFix("it is not simply assigned to a variable")
    read = names.paths_read(tree, node)
    if changed := varying(tree, loop, read) or unbound_above(tree, loop, read):
        return NoFix(f"the loop sets `{changed}`, which it is made from")
    between = (above for above in tree.ancestors(node) if blocks.contains(tree, loop, above))
    if is_inside_a_with(tree, node, loop) or any(isinstance(above, cst.If) for above in between):
        return NoFix("it is inside an `if`, a `with` or a `try`")
    if any(isinstance(part, cst.Del) for part in blocks.walk_scope(tree, loop)):
        return NoFix("the loop deletes a variable, which may be this one")
    if changes := move_binding(tree, statement, name, loop):
        return edits.make_fix("unsafe", description, changes, tree)
    return NoFix("its name is also bound to something else")


def move_binding(tree: SourceTree, statement: cst.CSTNode, name: str, loop: cst.CSTNode) -> list[Edit] | None:
    """Moves the statement that binds `name` above the loop, unless something else binds it too."""
    return layout.move_before(tree, statement, loop) if is_bound_once(tree, name, loop) else None
