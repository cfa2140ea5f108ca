"""Moves the tensor part of a step into a traced function or method, and leaves the rest in Python."""

from __future__ import annotations

import ast
import itertools
import textwrap
from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import effects, imports, layout, names, tracing, widths
from tflint_perf.rewriting.effects import Code, facts, library, risks, syntax
from tflint_perf.rewriting.effects.facts import Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.tracing import Proposal
from tflint_perf.source.tree import SourceTree

from .partition import Partition

_ONCE = Risk("runs its Python code only while it is traced", Weight.UNPROVEN)
_STUCK = Risk("cannot become a function where it stands", Weight.BREAKS, advice="make a function of it first")


def extract(
    code: Code, region: Sequence[ast.stmt], loop: ast.AST | None, chains: list[list[ast.AST]], *, is_alone: bool
) -> Proposal:
    """The new function is a closure above `loop`, or else stands beside the one that holds `region`.

    `is_alone` says that no other step is in that function, so that the new one can have the usual name.
    """
    tree, body = code.trees[syntax.file_of(region[0]).path], syntax.body_of(region[0])
    receiver = syntax.receiver_of(body) if loop is None else None
    if obstacles := list(_obstacles(code, region, is_method=receiver is not None)):
        return Proposal("the step", "", obstacles, [])
    parted = Partition(code, region, loop, chains)
    if risks.breaks(parted.assessment.risks):
        return Proposal("the step", "", parted.assessment.verdict(), [])
    if shared := next(filter(_shares_a_line, (region[0], region[-1], *parted.before, *parted.after)), None):
        return Proposal("the step", "", [_STUCK._replace(node=shared, advice="give each statement its own line")], [])
    parted.assessment.risks = parted.assessment.risks or [_ONCE]

    statements = [effects.statement_at(tree, statement) for statement in region]
    anchor = effects.statement_at(tree, loop or _home(body, is_method=receiver is not None))
    name = _name(code, tree, region, is_method=receiver is not None, is_alone=is_alone)
    decorator, option = (
        imports.spell(tree, anchor, "tf.function"),
        tracing.relaxing_option(code, Site(tree, anchor), parted.assessment),
    )
    indent, unit = layout.indent_of(tree, anchor), layout.indent_unit(tree, statements[0])
    parameters = [*([receiver.arg] if receiver else []), *parted.inputs]
    text = layout.gap_above(tree, anchor) + layout.indented(
        f"@{decorator.text}" + (f"({option})" if option else ""), indent
    )
    text += _wrapped(tree, indent, unit * 2, f"def {name}(", parameters, "):")
    inner, needed = _inner_edits(tree, parted)
    text += _body(tree, statements, parted, indent + unit, inner)
    results = ", ".join(parted.outputs)
    text += (layout.indented(f"return {results}", indent + unit) if results else "") + layout.definition_gap(
        tree, anchor
    )

    here, given = layout.indent_of(tree, statements[0]), []
    for label, (node, *_) in parted.inputs.items():
        before, after, more = "", "", ()  # type: tuple[str, str, tuple[Edit, ...]]
        if label in parted.assessment.conversions:
            before, after, more = tracing.conversion(tree, statements[0], parted.assessment.conversions[label])
        elif isinstance(node, ast.Compare) and not facts.must_be(code.of(node), Sort.FLAG):
            before, after = "bool(", ")"
        given.append(before + _one_line(tree, node) + after)
        needed += more
    opening = (f"{results} = " if results else "") + (f"{receiver.arg}." if receiver else "") + f"{name}("
    use = (
        _moved(tree, parted.before, here)
        + _wrapped(tree, here, unit, opening, given, ")")
        + _moved(tree, parted.after, here)
    )
    lines = layout.first_comment_line(tree, statements[0]), layout.last_line(tree, statements[-1])
    changes = [*decorator.edits, *needed, layout.insert_lines(tree, layout.first_comment_line(tree, anchor), text)]
    action = f"Move the step into a traced {'method' if receiver else 'function'}, `{name}`."
    return Proposal(
        "the step", action, parted.assessment.verdict(), [*changes, layout.replace_lines(tree, *lines, use)]
    )


def _shares_a_line(statement: ast.AST) -> bool:
    """Whether moving its lines would move other code too."""
    assert isinstance(statement, ast.stmt)
    lines = syntax.file_of(statement).lines
    before = lines[statement.lineno - 1].encode()[: statement.col_offset]
    after = lines[(statement.end_lineno or 0) - 1].encode()[statement.end_col_offset :].strip(b"; \t")
    return bool(before.strip()) or after[:1] not in (b"", b"#")


def _home(function: ast.AST, *, is_method: bool) -> ast.AST:
    """The definition to stand above. A static method has no instance to keep its trace."""
    owner = syntax.scope_of(function)
    return owner if isinstance(owner, ast.ClassDef) and not is_method else function


def _obstacles(code: Code, region: Sequence[ast.stmt], *, is_method: bool) -> Iterator[Risk]:
    parts = list(syntax.walk(*region))
    for part in parts:
        leaves = isinstance(part, ast.Break | ast.Continue) and not syntax.is_within(
            syntax.loops_around(part)[0], region
        )
        if leaves or isinstance(part, ast.Return | ast.Yield | ast.YieldFrom | ast.Await):
            word = type(part).__name__.lower()
            yield Risk(f"has a `{word}` between the tape and the update", Weight.BREAKS, part, "test before the tape")
    bound_to_frame = names.FRAME_BOUND & {name.id for name in syntax.loads(*region)}
    bound_to_frame -= {"super"} if is_method else set()
    declares = any(isinstance(part, ast.Global | ast.Nonlocal) for part in parts)
    if bound_to_frame or declares or isinstance(syntax.scope_of(region[0]), ast.ClassDef):
        yield _STUCK._replace(node=region[0])
    if is_method:
        yield from (risk for risk in tracing.of_class(code, syntax.body_of(region[0])) if risk.weight is Weight.BREAKS)


def _name(code: Code, tree: SourceTree, region: Sequence[ast.stmt], *, is_method: bool, is_alone: bool) -> str:
    trained = _trained(region)
    wanted = [*(["train_step"] if is_alone else []), *([f"{trained}_step", f"update_{trained}"] if trained else [])]
    holder = getattr(syntax.body_of(region[0]), "name", "").strip("_")
    wanted += [*([f"traced_{holder}" if holder.endswith("step") else f"{holder}_step"] if holder else [])]
    wanted += ["traced_step", "gradient_step", "update_step", "train_step"]
    if not is_method:
        return names.unused_name(tree, *wanted)
    cls = syntax.scope_of(syntax.body_of(region[0]))
    assert isinstance(cls, ast.ClassDef)
    calls = code.inference.calls
    family = [*calls.ancestry(cls)[0], *calls.family(cls)]
    members = {getattr(part, "attr", None) or getattr(part, "name", None) for each in family for part in ast.walk(each)}
    free = (f"_{name}" for name in wanted if f"_{name}" not in members)
    return next(free, None) or names.unused_name(tree, "_train_step")


def _trained(region: Sequence[ast.stmt]) -> str:
    """The words that the names of the trained models share, such as `critic` for `critic_1` and `critic_2`."""
    lists = (
        part for part in syntax.walk(*region) if isinstance(part, ast.Attribute) and part.attr in library.WEIGHT_LISTS
    )
    paths = [(syntax.dotted(each.value) or "").split(".") for each in lists]
    owners = [next((word for word in reversed(path) if word not in ("model", "net", "self")), "") for path in paths]
    words = [owner.strip("_").lower().split("_") for owner in dict.fromkeys(owners) if owner]
    shared = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    return "_".join(column[0] for column in shared)


def _one_line(tree: SourceTree, node: ast.AST) -> str:
    text = effects.text_of(tree, node)
    return ast.unparse(node) if "\n" in text else text


def _inner_edits(tree: SourceTree, parted: Partition) -> tuple[list[Edit], list[Edit]]:
    """The edits within the step, and the imports that they need."""
    labels = {node: label for label, nodes in parted.inputs.items() for node in nodes if node in parted.hoisted}
    inner, needed = tracing.inner_edits(tree, parted.assessment)
    return [*inner, *(Edit(tree.path, *effects.extent(tree, node), label) for node, label in labels.items())], needed


def _lines(tree: SourceTree, unit: ast.AST) -> tuple[int, int]:
    statement = effects.statement_at(tree, unit)
    return layout.first_comment_line(tree, statement), layout.last_line(tree, statement)


def _body(tree: SourceTree, statements: list[cst.CSTNode], parted: Partition, indent: str, edits: list[Edit]) -> str:
    first, last = layout.first_comment_line(tree, statements[0]), layout.last_line(tree, statements[-1])
    text = ""
    for top, bottom in [*sorted(_lines(tree, unit) for unit in (*parted.before, *parted.after)), (last + 1, last)]:
        is_spaced = not text or text.endswith((":\n", "\n\n"))
        while is_spaced and first < top and not tree.lines[first - 1].strip():
            first += 1
        if first < top:
            own = [
                edit for edit in edits if tree.offset(first) <= edit.start < tree.offset(top) + (top > len(tree.lines))
            ]
            text += layout.lifted(tree, statements, indent, own, lines=(first, top - 1))
        first = bottom + 1
    return text.rstrip() + "\n"


def _moved(tree: SourceTree, units: list[ast.AST], indent: str) -> str:
    return "".join(layout.lifted(tree, [effects.statement_at(tree, unit)], indent) for unit in units)


def _wrapped(tree: SourceTree, indent: str, step: str, opening: str, items: list[str], closing: str) -> str:
    """A call or a signature, on as many lines as the file's width asks for."""
    line, limit = f"{indent}{opening}{', '.join(items)}{closing}", widths.line_limit(tree)
    if len(line) <= limit or not items:
        return line + "\n"
    rows = [""]
    for item in items:
        if rows[-1] and len(f"{indent}{step}{rows[-1]} {item}{closing}") > limit:
            rows.append("")
        rows[-1] = f"{rows[-1]} {item},".lstrip()
    return f"{indent}{opening}\n" + textwrap.indent("\n".join(rows).removesuffix(",") + closing, indent + step) + "\n"
