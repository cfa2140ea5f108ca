"""Finds the statements of a step: from the tape to the update."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterable, Iterator, Sequence

from tflint_perf.rewriting import invariance
from tflint_perf.rewriting.effects import Code, facts, library, syntax
from tflint_perf.rewriting.effects.facts import Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Weight

from . import units


def find(code: Code, chain: Sequence[ast.AST], others: Iterable[ast.AST], loops: Container[ast.AST]) -> list[ast.stmt]:
    """`chain` holds the calls that lead to the update, and `others` those that lead to any update.

    Steps that share a tape, or have only tensor work between them, make one region. It never holds one of `loops`.
    """
    for call in reversed(chain):
        for statement in (each for each in syntax.enclosing(call) if isinstance(each, ast.stmt)):
            if statement in loops:
                return []
            block = syntax.block_of(statement)
            if (span := _span(code, block, block.index(statement))) is not None:
                holders = {above for other in others for above in syntax.enclosing(other)}
                places = (
                    place for place, each in enumerate(block) if each in holders and _may_hold_a_step(each, loops)
                )
                first, last = _joined(code, block, span, [*filter(None, (_span(code, block, p) for p in places))])
                first = min([first, *_weight_lists(code, block, block[first : last + 1])])
                while last + 1 < len(block) and _updates_a_metric(code, block[last + 1]):
                    last += 1
                return block[first : last + 1]
    return []


def _weight_lists(code: Code, block: list[ast.stmt], region: Sequence[ast.stmt]) -> Iterator[int]:
    """The places of statements like `weights = model.trainable_weights`. Keras 3's variables cannot be passed in."""
    for name in syntax.loads(*region):
        if any(leaf.sort is Sort.VARIABLE and leaf.node is None for leaf in facts.leaves(code.of(name))):
            statements = (syntax.statement_of(each) for each in syntax.reaching(name) if isinstance(each, ast.Name))
            for place in (block.index(each) for each in statements if each in block):
                if all(isinstance(each, ast.Assign) for each in block[place : block.index(region[0])]):
                    yield place


def _may_hold_a_step(statement: ast.stmt, loops: Container[ast.AST]) -> bool:
    """A step under a test of its own, as when a GAN trains its generator less often, is traced by itself."""
    return isinstance(statement, ast.Expr | ast.Assign | ast.With) and statement not in loops


def _tapes_read(code: Code, statements: Sequence[ast.stmt]) -> list[ast.AST]:
    """The bindings of the tapes that the statements use."""
    uses = (name for name in syntax.loads(*statements) if isinstance(syntax.parent(name), ast.Attribute | ast.Call))
    tapes = (name for name in uses if units.is_a_tape(code, name))
    return [binding for name in tapes for binding in syntax.reaching(name)]


def _span(code: Code, block: list[ast.stmt], end: int) -> tuple[int, int] | None:
    """From the statement that records the gradients which `block[end]` applies, to the last use of its tape."""
    needed, first = set[syntax.Variable](), None
    for place in range(end, -1, -1):
        statement = block[place]
        filled = {syntax.variable_of(name) for name in syntax.loads(statement) if _is_filled(name)}
        if place == end or needed & (syntax.stores(statement) | filled):
            if invariance.survey_of(code, [statement]).tapes:
                first = place
                break
            needed |= set(map(syntax.variable_of, syntax.loads(statement)))
    if first is None:
        return None
    while earlier := [
        place
        for place in range(first)
        if any(syntax.is_within(tape, [block[place]]) for tape in _tapes_read(code, block[first : end + 1]))
    ]:
        first = min(earlier)
    for place in range(end + 1, len(block)):
        deletes = isinstance(block[place], ast.Delete) and syntax.stores(block[place]) <= syntax.stores(
            *block[first:place]
        )
        tapes = _tapes_read(code, [block[place]])
        if (deletes and place == end + 1) or any(syntax.is_within(tape, block[first : end + 1]) for tape in tapes):
            end = place
    return first, end


def _is_filled(name: ast.Name) -> bool:
    return isinstance(above := syntax.parent(name), ast.Attribute) and above.attr in ("append", "extend")


def _joined(code: Code, block: list[ast.stmt], own: tuple[int, int], spans: list[tuple[int, int]]) -> tuple[int, int]:
    groups: list[tuple[int, int]] = []
    for first, last in sorted([own, *spans]):
        if groups and all(_is_tensor_work(code, statement) for statement in block[groups[-1][1] + 1 : first]):
            groups[-1] = (groups[-1][0], max(groups[-1][1], last))
        else:
            groups.append((first, last))
    return next(group for group in groups if group[0] <= own[0] <= group[1])


def _is_tensor_work(code: Code, statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign | ast.Expr | ast.Delete):
        return False
    return all(risk.weight is Weight.UNPROVEN for risk in invariance.survey_of(code, [statement]).risks)


def _updates_a_metric(code: Code, statement: ast.stmt) -> bool:
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return False
    callees = code.of(statement.value.func)
    owners = [fact.owner if fact.sort is Sort.METHOD and fact.name == "update_state" else fact for fact in callees]
    is_metric = all(
        owner and owner.sort is Sort.OBJECT and library.role_of(owner.name) is Role.METRIC for owner in owners
    )
    given = facts.union(map(code.of, syntax.arguments(statement.value)))
    return is_metric and facts.must_be(given, Sort.TENSOR) and not invariance.survey_of(code, [statement]).risks
