"""Turns the statements around `fit` in an epoch loop into the functions of a callback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, edits, layout, motion, names
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from . import history


class Hooks(NamedTuple):
    code: str
    """Whole lines, indented as the loop is."""
    keywords: list[str]
    """The arguments of `LambdaCallback`."""
    shares_variables: bool
    """The functions need `global` or `nonlocal`."""


def write(
    tree: SourceTree,
    loop: cst.For,
    call: cst.Call,
    before: Sequence[cst.CSTNode],
    after: Sequence[cst.CSTNode],
    result: history.Result,
    start: cst.BaseExpression | None,
) -> Hooks | NoFix:
    """`start` is what the loop's counter is ahead of Keras's."""
    scope = blocks.enclosing_scope(tree, loop)
    logs = (
        "logs"
        if "logs" not in names.read(tree, loop) | names.bound(tree, loop)
        else names.unused_name(tree, "epoch_logs")
    )
    from_logs = history.as_logs(tree, result, logs)
    if from_logs is None or not all(any(blocks.contains(tree, s, read) for s in after) for read in result.reads):
        return NoFix("the `History` of each call is used, and a single call returns just one")
    jumps = _jumps(tree, call, before, after)
    if jumps is None or not _can_be_a_function(tree, scope, [*before, *after]):
        return NoFix("the rest of the loop cannot run inside a callback")
    if start is not None and names.overlap(names.paths_read(tree, start), names.paths_changed(tree, loop)):
        return NoFix("the loop changes its own first epoch")

    gap = layout.definition_gap(tree, loop)
    is_global = names.declared(tree, blocks.scope_body(tree, scope), cst.Global)
    functions, keywords, enclosed, shares = [], [], set[str](), False
    for statements, when, keyword in ((before, "before", "on_epoch_begin"), (after, "after", "on_epoch_end")):
        if statements:
            shared = _shared(tree, statements)
            outer = shared if scope is tree.module else shared & is_global
            enclosed |= shared - outer
            shares |= bool(shared)
            groups = (("global", outer), ("nonlocal", shared - outer))
            opening = [f"{word} {', '.join(sorted(group))}" for word, group in groups if group]
            name = names.unused_name(tree, f"{when}_epoch", f"{when}_{model_word(call)}_epoch", keyword)
            head = _head(tree, loop, statements, name, logs, opening, start)
            indent = layout.indent_of(tree, statements[0])
            changes = [*from_logs, *jumps] if statements is after else []
            functions.append(
                head + layout.lifted(tree, statements, indent, changes, lines=_lines(tree, loop, statements))
            )
            keywords.append(f"{keyword}={name}")
    code = "".join(function + gap for function in functions)
    if unbound := enclosed - _bound_outside(tree, scope, loop):
        declaration = layout.indented(" = ".join([*sorted(unbound), "None"]), layout.indent_of(tree, loop))
        return Hooks(declaration + gap + code, keywords, shares)
    return Hooks(layout.gap_above(tree, loop) + code, keywords, shares)


def model_word(call: cst.Call) -> str:
    """What the program calls the model, for new names."""
    path = names.dotted(cst.ensure_type(call.func, cst.Attribute).value) or "model"
    return path.rpartition(".")[2].strip("_") or "model"


def _head(
    tree: SourceTree,
    loop: cst.For,
    statements: Sequence[cst.CSTNode],
    name: str,
    logs: str,
    opening: list[str],
    start: cst.BaseExpression | None,
) -> str:
    counter, used = cst.ensure_type(loop.target, cst.Name).value, names.read(tree, *statements)
    if counter in used and start is not None:
        opening = [*opening, f"{counter} += {edits.source_of(tree, start)}"]
    parameter = counter if {counter, "epoch"} & (used | names.bound(tree, *statements)) else "epoch"
    inside = "".join(layout.indented(line, layout.indent_of(tree, statements[0])) for line in opening)
    return layout.indented(f"def {name}({parameter}, {logs}):", layout.indent_of(tree, loop)) + inside


def _lines(tree: SourceTree, loop: cst.For, statements: Sequence[cst.CSTNode]) -> tuple[int, int]:
    """The statements' lines, with every comment between them and their neighbours that `fit` does not take."""
    body: Sequence[cst.CSTNode] = loop.body.body
    first, last = body.index(statements[0]), body.index(statements[-1])
    top = layout.last_line(tree, body[first - 1]) + 1 if first else layout.header_end(tree, loop) + 1
    bottom = (
        layout.first_comment_line(tree, body[last + 1]) - 1 if last + 1 < len(body) else layout.block_end(tree, loop)
    )
    return layout.trimmed(tree, top, bottom)


def _jumps(
    tree: SourceTree, call: cst.Call, before: Sequence[cst.CSTNode], after: Sequence[cst.CSTNode]
) -> list[Edit] | None:
    """`break` stops training and `continue` returns. None where a callback has no equivalent."""
    if any(blocks.jumps_out(tree, statement) for statement in before):
        return None
    model, changes = tree.text(cst.ensure_type(call.func, cst.Attribute).value), []
    for jump in (jump for statement in after for jump in blocks.jumps_out(tree, statement)):
        if isinstance(jump, cst.Continue):
            changes.append(edits.replace(tree, jump, "return"))
        elif isinstance(jump, cst.Break) and (line := blocks.own_line(tree, jump)):
            is_last = layout.last_line(tree, line) == layout.last_line(tree, after[-1])
            leave = "" if is_last else f"\n{layout.indent_of(tree, line)}return"
            changes.append(edits.replace(tree, jump, f"{model}.stop_training = True{leave}"))
        else:
            return None
    return changes


def _can_be_a_function(tree: SourceTree, scope: cst.CSTNode, statements: Sequence[cst.CSTNode]) -> bool:
    parts = blocks.walk_scope(tree, *statements)
    if any(isinstance(part, cst.Global | cst.Nonlocal | cst.ImportStar | cst.AnnAssign | cst.Del) for part in parts):
        return False
    return not isinstance(scope, cst.ClassDef) and not names.FRAME_BOUND & names.read(tree, *statements)


def _shared(tree: SourceTree, statements: Sequence[cst.CSTNode]) -> set[str]:
    """The variables that the statements bind, and whose values must outlive one run of them."""
    return {
        name
        for name in names.bound(tree, *statements)
        if motion.is_read_outside(tree, name, statements) or not motion.is_local_to(tree, name, statements)
    }


def _bound_outside(tree: SourceTree, scope: cst.CSTNode, loop: cst.For) -> set[str]:
    """The variables that `nonlocal` will find once the loop is gone."""
    body = blocks.scope_body(tree, scope)
    targets = (target for target in names.bindings(tree, *body) if not blocks.contains(tree, loop, target))
    return {
        *filter(None, map(names.dotted, targets)),
        *names.parameters(scope),
        *names.declared(tree, body, cst.Nonlocal),
    }
