"""Constructs the optimizer inside the scope, at its own statement or at the caller of its factory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import ApplyGradients, Built, Compile, Created, Event, Fit, StrategyRun
from tflint_perf.analysis.domain.objects import Instance, Kind, instances
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import blocks, edits, imports, layout, motion, names
from tflint_perf.rewriting.effects import Code, risks
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

from . import Misuse, later, proofs, reach
from .later import Move
from .reach import Level

_OUT_OF_REACH = (
    "the strategy is not made yet, or has no name, where the optimizer is made; make it in the scope by hand"
)
_TAKES_MORE = "Whatever else that call makes is then distributed too."
_SHARED = "the same code also makes an optimizer for training outside this strategy, which its scope would break"


class _Placement(NamedTuple):
    tree: SourceTree
    edits: list[Edit]
    takes_more: bool
    """Other variables are made by the same call, and move into the scope too."""
    in_factory: bool
    wraps: tuple[cst.CSTNode, str] | None = None
    """A statement that needs a `with` of its own, and that header."""
    doubt: str = ""


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    chosen = []
    misuses = [diagnosis.detail for diagnosis in diagnoses if isinstance(diagnosis.detail, Misuse)]
    code = Code(program, (), *(level.site for misuse in misuses for level in reach.levels(misuse.optimizer.origin)))
    pairs = ((one, misuse.scope.strategy) for misuse in misuses for one in _with_wrappers(program, misuse.optimizer))
    for optimizer, strategy in dict.fromkeys(pairs):
        levels = [level for level in reach.levels(optimizer.origin) if not _is_shared(program, level, strategy)]
        if not levels:
            return NoFix(_SHARED)
        placements = [found for level in levels if (found := _place(program, code, level, optimizer, strategy))]
        if not placements:
            return NoFix(_OUT_OF_REACH if len(levels) == len(reach.levels(optimizer.origin)) else _SHARED)
        chosen.append(
            min(placements, key=lambda placement: (placement.takes_more, bool(placement.doubt), placement.in_factory))
        )
    changes = [edit for placement in chosen for edit in placement.edits] + _new_blocks(chosen)
    trees = [placement.tree for placement in chosen]
    action = "Call `compile`" if diagnoses[0].facts["from_string"] else "Construct the optimizer"
    doubts = [_TAKES_MORE if placement.takes_more else placement.doubt for placement in chosen]
    description = " ".join(dict.fromkeys([f"{action} inside the strategy's scope.", *filter(None, doubts)]))
    return edits.make_fix("unsafe" if any(doubts) else "safe", description, changes, *trees)


def _with_wrappers(program: Program, optimizer: Instance) -> list[Instance]:
    """A wrapper, such as `LossScaleOptimizer`, has variables too, and goes into the scope with what it wraps."""
    found = [optimizer]
    for other in program.created(Kind.OPTIMIZER):
        if not other.context.scopes and any(
            inner in found for inner in instances(other.get(Trait.INNER), Kind.OPTIMIZER)
        ):
            found.append(other)
    return found


def _new_blocks(placements: list[_Placement]) -> list[Edit]:
    """Neighbouring statements share one `with`."""
    runs: list[tuple[SourceTree, str, list[cst.CSTNode]]] = []
    for tree, (statement, header) in dict.fromkeys((one.tree, one.wraps) for one in placements if one.wraps):
        block = blocks.siblings(tree, statement)
        if runs and runs[-1][1] == header and runs[-1][2][-1:] == list(block[: block.index(statement)][-1:]):
            runs[-1][2].append(statement)
        else:
            runs.append((tree, header, [statement]))
    return [layout.wrap(tree, statements, header) for tree, header, statements in runs]


def _is_shared(program: Program, level: Level, strategy: Instance) -> bool:
    """Whether an optimizer that is made at `level` trains without `strategy` on a run that has it."""
    for update in program.of(ApplyGradients):
        if not update.optimizer.api or not update.context.compatible(strategy.context, update.optimizer.context):
            continue
        if all(other.site != level.site for other in reach.levels(update.optimizer.origin)):
            continue
        scopes = update.context.active_scopes(strategy.context.conditions)
        if not any(_may_be_the_same(scope.strategy, strategy) for scope in scopes):
            return True
    return False


def _may_be_the_same(one: Instance, other: Instance) -> bool:
    """Strategies from different branches, or from `try` and `except`, stand for each other."""
    unknown = strategies.is_of_unknown_kind(one) or strategies.is_of_unknown_kind(other)
    return unknown or one.origin.site == other.origin.site or not one.context.compatible(other.context)


def _place(program: Program, code: Code, level: Level, optimizer: Instance, strategy: Instance) -> _Placement | None:
    tree, call = level.site
    line = blocks.own_line(tree, call)
    if line is None or isinstance(blocks.enclosing_scope(tree, call), cst.Lambda):
        return None
    inside = [event for event in _events_in(program, level, call) if not _concerns_only_optimizers(event)]
    if any(isinstance(event, Fit | StrategyRun | ApplyGradients) for event in inside):
        return None
    in_factory = isinstance(line.body[0], cst.Return)
    does_more = len([e for e in _events_in(program, level, line) if not _concerns_only_optimizers(e)]) > len(inside)
    statement = line if does_more else _whole_choice(program, level, line)
    moved = code.node(Site(tree, call if does_more else statement))
    makers = {code.find(site) for site in _makers(program)}
    takes_more = bool(inside) or not proofs.makes_only_optimizers(code, moved, makers)

    def first_that_holds(moves: Iterable[Move | None]) -> _Placement | None:
        for move in filter(None, moves):
            passed = [code.node(Site(tree, each)) for each in move.passed]
            changed = proofs.changed_on_the_way(code, moved, passed) if passed else []
            if not risks.breaks(changed):
                doubt = f"`{changed[0].subject}` is then read later, and may have changed." if changed else move.doubt
                return _Placement(tree, move.edits, takes_more, in_factory, doubt=doubt)
        return None

    joined = None if does_more else first_that_holds([_join_a_scope(program, level, statement, strategy)])
    if joined and not joined.doubt:
        return joined
    is_made_later = bool(strategy.api) and strategy.serial > optimizer.serial
    handle = None if is_made_later else reach.handle(program, level, statement, strategy)
    if handle is None:
        if joined or does_more:
            return joined
        below = _move_below_the_strategy(program, level, statement, strategy) if is_made_later else None
        return first_that_holds(itertools.chain([below], later.moves(program, code, level, statement, strategy)))
    header, changes = _header(tree, statement, handle)
    if not does_more:
        return _Placement(tree, changes, takes_more, in_factory, (statement, header))
    if not blocks.runs_with_its_statement(tree, call) or "\n" in tree.text(call):
        return None
    name = names.unused_name(tree, "scoped_optimizer")
    made = f"{header}\n{layout.indent_unit(tree, line)}{name} = {tree.text(call)}"
    changes += [layout.insert_before(tree, line, made), edits.replace(tree, call, name)]
    return _Placement(tree, changes, takes_more, in_factory)


def _header(tree: SourceTree, at: cst.CSTNode, handle: reach.Handle) -> tuple[str, list[Edit]]:
    """The line that opens the scope, and any import that it needs."""
    if not handle.may_be_none:
        return f"with {handle.path}.scope():", []
    default = imports.spell(tree, at, "tf.distribute.get_strategy")
    return f"with ({handle.path} or {default.text}()).scope():", list(default.edits)


def _move_below_the_strategy(program: Program, level: Level, statement: cst.CSTNode, strategy: Instance) -> Move | None:
    """Where a later statement of the same block makes the strategy, a new `with` follows that one."""
    tree, maker = level.site.tree, reach.node_beside(level, strategy.origin)
    block = blocks.siblings(tree, statement)
    here = block.index(statement)
    following = (
        index for index in range(here + 1, len(block) - 1) if maker and blocks.contains(tree, block[index], maker)
    )
    there = next(following, None)
    if there is None or not _can_move_down(tree, statement, block[here + 1 : there + 1]):
        return None
    handle = reach.handle(program, level, block[there + 1], strategy)
    if handle is None:
        return None
    header, changes = _header(tree, statement, handle)
    indent = layout.indent_of(tree, statement)
    text = layout.indented(header, indent) + layout.lifted(
        tree, [statement], indent + layout.indent_unit(tree, statement)
    )
    below = layout.insert_lines(tree, layout.block_end(tree, block[there]) + 1, text)
    return Move([*changes, below, layout.delete(tree, statement)], block[here + 1 : there + 1])


def _events_in(program: Program, level: Level, node: cst.CSTNode) -> Iterator[Event]:
    """What happens while `node`, which is beside `level`, is evaluated."""
    depth, parts = len(level.calls), set(level.site.tree.walk(node))
    for event in program.events:
        calls = event.context.calls
        if (calls[depth].call.site if len(calls) > depth else event.site).node in parts:
            yield event


def _concerns_only_optimizers(event: Event) -> bool:
    if isinstance(event, Created):
        return event.instance.kind in (Kind.OPTIMIZER, Kind.CONFIG, Kind.DATASET)
    return isinstance(event, Compile) or not isinstance(event, Built | Fit | StrategyRun | ApplyGradients)


def _makers(program: Program) -> set[Site]:
    return {level.site for optimizer in program.created(Kind.OPTIMIZER) for level in reach.levels(optimizer.origin)}


def _makes_an_optimizer(tree: SourceTree, statement: cst.CSTNode | None, makers: set[Site]) -> bool:
    return isinstance(statement, cst.Assign) and Site(tree, statement.value) in makers


def _whole_choice(program: Program, level: Level, line: cst.CSTNode) -> cst.CSTNode:
    """An `if` that does nothing but choose the optimizer goes into the scope whole."""
    tree, makers = level.site.tree, _makers(program)
    whole = line
    for outer in list(blocks.enclosing_statements(tree, line))[1:]:
        parts = [part for part in tree.walk(outer) if isinstance(part, cst.BaseSmallStatement)]
        chooses = all(isinstance(part, cst.Raise) or _makes_an_optimizer(tree, part, makers) for part in parts)
        plain = not any(isinstance(part, cst.With) for part in tree.walk(outer))
        if not (isinstance(outer, cst.If) and chooses and plain):
            break
        whole = outer
    return whole


def _join_a_scope(program: Program, level: Level, statement: cst.CSTNode, strategy: Instance) -> Move | None:
    """Moves the statement into a `with` of its own block: the one just above, or a later one."""
    tree = level.site.tree
    block = blocks.siblings(tree, statement)
    here = block.index(statement)
    holders = [holder for holder in reach.scope_statements(program, level, strategy) if holder in block]
    for holder in sorted(holders, key=block.index):
        there, body = block.index(holder), holder.body.body
        if not isinstance(holder.body, cst.IndentedBlock):
            continue
        moved = None
        if there == here - 1 and not blocks.jumps_out(tree, holder):
            moved = layout.move_after(tree, statement, body[-1])
        elif there > here and _can_move_down(tree, statement, [*block[here + 1 : there], holder.items[0]]):
            moved = layout.move_before(tree, statement, _first_other(tree, statement, body, _makers(program)))
        if moved and layout.is_in_one_cell(tree, holder, statement):
            return Move(moved, block[here + 1 : there])
    return None


def _can_move_down(tree: SourceTree, statement: cst.CSTNode, between: Sequence[cst.CSTNode]) -> bool:
    """Only a plain assignment may run later: the effects of anything else cannot be seen here."""
    parts = (part for part in tree.walk(statement) if isinstance(part, cst.BaseSmallStatement))
    assigns = all(isinstance(part, cst.Assign | cst.AnnAssign | cst.Raise) for part in parts)
    is_adjacent = all(isinstance(other, cst.WithItem) for other in between)
    return (assigns or is_adjacent) and motion.can_pass(tree, statement, between)


def _first_other(
    tree: SourceTree, statement: cst.CSTNode, body: Sequence[cst.CSTNode], makers: set[Site]
) -> cst.CSTNode:
    """The statement to go above. Optimizers that were moved here before keep their order."""
    for other in body[:-1]:
        is_optimizer = _makes_an_optimizer(tree, blocks.only_statement(other), makers)
        if not (is_optimizer and motion.can_pass(tree, statement, [other])):
            return other
    return body[-1]
