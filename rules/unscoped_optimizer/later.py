"""Placements for an optimizer whose strategy is made in a branch, in a function, or after the optimizer's first use."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis import scoping
from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, effects, imports, layout, motion, names
from tflint_perf.rewriting.effects import Code, syntax
from tflint_perf.source.tree import SourceTree

from . import reach
from .reach import Level


class Move(NamedTuple):
    edits: list[Edit]
    passed: Sequence[cst.CSTNode] = ()
    """The statements that now run before the optimizer is made."""
    doubt: str = ""


def moves(program: Program, code: Code, level: Level, statement: cst.CSTNode, strategy: Instance) -> Iterator[Move]:
    """In order of preference."""
    for attempt in (_into_each_branch, _into_the_function, _with_a_default_strategy, _below_a_raised_strategy):
        if move := attempt(program, code, level, statement, strategy):
            yield move


def _copy_above(tree: SourceTree, statement: cst.CSTNode, anchor: cst.CSTNode) -> Edit:
    text = layout.lifted(tree, [statement], layout.indent_of(tree, anchor))
    return layout.insert_lines(tree, layout.first_comment_line(tree, anchor), text)


def _into_each_branch(
    program: Program, code: Code, level: Level, statement: cst.CSTNode, strategy: Instance
) -> Move | None:
    """A later `if` opens the scope in some branches. Each branch then makes its own optimizer."""
    tree, scopes = level.site.tree, reach.scope_statements(program, level, strategy)
    block = blocks.siblings(tree, statement)
    later = block[block.index(statement) + 1 :]
    choice = next(
        (s for s in later if isinstance(s, cst.If) and any(blocks.contains(tree, s, w) for w in scopes)), None
    )
    if choice is None or not blocks.assigned_name(statement) or not layout.is_in_one_cell(tree, statement, choice):
        return None
    passed, changes = list(later[: later.index(choice)]), [layout.delete(tree, statement)]
    branch: cst.If | cst.Else | None = choice
    tests: list[cst.CSTNode] = []
    while branch is not None:
        body: list[cst.CSTNode] = [*branch.body.body]
        holder = next((each for each in scopes if each in body), None)
        if not isinstance(branch.body, cst.IndentedBlock) or (
            not holder and any(blocks.contains(tree, branch.body, w) for w in scopes)
        ):
            return None
        passed += body[: body.index(holder)] if holder else []
        changes.append(_copy_above(tree, statement, holder.body.body[0] if holder else body[0]))
        if isinstance(branch, cst.Else):
            break
        tests.append(branch.test)
        branch = branch.orelse
    else:
        indent = layout.indent_of(tree, choice)
        text = layout.indented("else:", indent) + layout.lifted(
            tree, [statement], layout.indent_of(tree, choice.body.body[0])
        )
        changes.append(layout.insert_lines(tree, layout.last_line(tree, choice) + 1, text))
    return Move(changes, passed) if motion.can_pass(tree, statement, [*passed, *tests]) else None


def _into_the_function(
    program: Program, code: Code, level: Level, statement: cst.CSTNode, strategy: Instance
) -> Move | None:
    """A module's optimizer that only the function with the scope uses, from that scope on."""
    tree, name = level.site.tree, blocks.assigned_name(statement)
    openings = {made.origin.site for made in scoping.openings(program, strategy)}
    if (
        name is None
        or tree.parent(statement) is not tree.module
        or len(openings) != 1
        or (site := openings.pop()).tree is not tree
    ):
        return None
    own, opening = code.node(Site(tree, statement)), syntax.statement_of(code.node(site))
    function = syntax.body_of(opening)
    if (
        not isinstance(opening, ast.With)
        or syntax.parent(opening) is not function
        or not isinstance(function, ast.FunctionDef)
    ):
        return None
    rest = [*opening.body, *function.body[function.body.index(opening) + 1 :]]
    (variable,), file = syntax.stores(own), syntax.file_of(own)
    uses = (
        use
        for use in code.sources.references(name)
        if isinstance(use, ast.Name) and syntax.variable_of(use) == variable
    )
    is_imported = any(
        alias.name in (name, "*")
        for other in code.sources.files.values()
        if other is not file
        for line in other.imports
        for alias in line.names
    )
    is_hidden = any(file.variable(function, read.id) != syntax.variable_of(read) for read in syntax.loads(own))
    is_private = (
        file.path == program.entry_module and not is_imported and all(syntax.is_within(use, rest) for use in uses)
    )
    if (
        is_hidden
        or not is_private
        or len(syntax.bindings_of(variable)) > 1
        or file.variable(function, name) != variable
    ):
        return None
    if not code.inference.calls.runs_once(opening):
        return None
    passed = tree.module.body[tree.module.body.index(statement) + 1 :]
    return Move(
        [layout.delete(tree, statement), _copy_above(tree, statement, effects.statement_at(tree, opening.body[0]))],
        passed,
    )


def _maker(level: Level, strategy: Instance) -> tuple[cst.CSTNode, str] | None:
    """The statement beside `level` that only constructs the strategy and names it, and that name."""
    tree, node = strategy.origin.site
    line = blocks.own_line(tree, node) if reach.node_beside(level, strategy.origin) is node else None
    name = blocks.assigned_name(line) if line and isinstance(tree.parent(node), cst.Assign) else None
    return (line, name) if line and name and len(names.bindings_around(tree, node, name)) == 1 else None


def _with_a_default_strategy(
    program: Program, code: Code, level: Level, statement: cst.CSTNode, strategy: Instance
) -> Move | None:
    """An earlier `if` makes the strategy in one branch only. TensorFlow's default one stands in for the others."""
    tree, block = level.site.tree, blocks.siblings(level.site.tree, statement)
    if (maker := _maker(level, strategy)) is None:
        return None
    line, name = maker
    choice = next(
        (s for s in block[: block.index(statement)] if isinstance(s, cst.If) and blocks.contains(tree, s, line)), None
    )
    if choice is None or name in names.parameters(blocks.enclosing_scope(tree, statement)):
        return None
    default = imports.spell(tree, choice, "tf.distribute.get_strategy")
    stand_in = layout.insert_before(tree, choice, f"{name} = {default.text}()")
    return Move([*default.edits, stand_in, layout.wrap(tree, [statement], f"with {name}.scope():")])


def _below_a_raised_strategy(
    program: Program, code: Code, level: Level, statement: cst.CSTNode, strategy: Instance
) -> Move | None:
    """The optimizer is used before the strategy is made, so the strategy is made earlier."""
    tree, block = level.site.tree, blocks.siblings(level.site.tree, statement)
    maker = _maker(level, strategy)
    if (
        maker is None
        or maker[0] not in block[block.index(statement) :]
        or not layout.is_in_one_cell(tree, statement, maker[0])
    ):
        return None
    line, name = maker
    between = block[block.index(statement) : block.index(line)]
    calls = (
        part for part in syntax.walk(*(code.node(Site(tree, each)) for each in between)) if isinstance(part, ast.Call)
    )
    sets_devices = any(
        f.name.startswith(("tf.config.", "tf.tpu.", "os.")) for call in calls for f in code.of(call.func)
    )
    if sets_devices or not motion.can_pass(tree, line, between):
        return None
    wrapped = layout.wrap(tree, [statement], f"with {name}.scope():")
    raised = Edit(
        tree.path, wrapped.start, wrapped.end, layout.lifted(tree, [line], layout.indent_of(tree, line)) + wrapped.text
    )
    return Move(
        [raised, layout.delete(tree, line)],
        doubt="The strategy is then made earlier, so its devices must be set up by then.",
    )
