"""Makes a small table's gradient dense: by a zero penalty under `fit`, and by conversion in a custom step."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.events import ApplyGradients, Lookup
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, imports, layout, names, widths
from tflint_perf.rewriting.edits import extent, make_fix, operand
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from .reductions import Reduction, sparse_reductions

_FIRST_WITH_L2_CLASS = (2, 3)
"""Older regularisers return a constant when their weight is zero, which leaves the gradient sparse."""
_PENALTY_COMMENT = "# A zero penalty makes the small table's gradient dense: less to reduce."
_CONVERSION_COMMENT = "# The table is small, so a dense gradient is less to reduce."
_MAY_CHANGE = "Optimizers other than plain SGD, and clipping, may then give other weights."


def plan(program: Program, reductions: Sequence[Reduction]) -> Fix | NoFix:
    edits: list[Edit] = []
    trees, ways = [], set()
    for reduction in {(each.table.origin.site, each.update.site): each for each in reductions}.values():
        by_keras = reduction.update.by_keras
        planned = _regularise(program, reduction, reductions) if by_keras else _convert(program, reduction.update)
        if isinstance(planned, NoFix):
            return planned
        edits += planned
        trees += [reduction.table.origin.site.tree, reduction.update.site.tree]
        ways.add("a zero-weight regulariser" if by_keras else "`tf.convert_to_tensor`")
    return make_fix(
        "unsafe", f"Make the gradient dense with {' and '.join(sorted(ways))}. {_MAY_CHANGE}", edits, *trees
    )


def _regularise(program: Program, reduction: Reduction, reported: Sequence[Reduction]) -> list[Edit] | NoFix:
    table = reduction.table
    tree, call = table.origin.site
    is_layer = keras_objects.is_embedding(table)
    if table.cls is not None or not (is_layer or table.api == "add_weight"):
        return NoFix("under `fit`, only a plain `Embedding` or `add_weight` can be given the regulariser")
    if not isinstance(call, cst.Call) or arguments.is_open(call):
        return NoFix("the table's arguments are not all in view")
    if program.target(table.origin.site).before(_FIRST_WITH_L2_CLASS):
        return NoFix("before TensorFlow 2.3, a zero-weight regulariser leaves the gradient sparse")
    position, keyword = (3, "embeddings_regularizer") if is_layer else (None, "regularizer")
    if (given := arguments.find(call, position, keyword)) and names.dotted(given.value) != "None":
        return NoFix(f"`{keyword}` is chosen elsewhere: pass `L2(0.0)` there")
    most_rows = max(each.rows or 0 for each in reported)
    siblings = (each for each in program.of(Lookup) if each.table.origin.site == table.origin.site)
    if any(not 0 < (reduction._replace(lookup=each).rows or 0) <= most_rows for each in siblings):
        return NoFix("this line makes tables of several sizes, and a dense gradient suits only the small ones")
    penalty = _spell_penalty(tree, call)
    argument = widths.set_keyword(tree, call, position, keyword, f"{penalty.text}(0.0)")
    return [*penalty.edits, *_comment_above(tree, call), *argument]


def _spell_penalty(tree: SourceTree, call: cst.Call) -> imports.Spelling:
    """From the same Keras as the layer, where the call shows which."""
    match call.func:
        case cst.Attribute(value=cst.Attribute(value=library)) if imports.resolve(tree, library) == "keras":
            return imports.Spelling(f"{tree.text(library)}.regularizers.L2")
    return imports.spell(tree, call, "keras.regularizers.L2")


def _comment_above(tree: SourceTree, call: cst.Call) -> list[Edit]:
    span = tree.span(call)
    line, indent = span.line, tree.lines[span.line - 1][: span.column]
    if indent.strip() or tree.lines[line - 2].endswith("\\"):
        statement = blocks.enclosing_statement(tree, call)
        line, indent = layout.first_line(tree, statement), layout.indent_of(tree, statement)
    if tree.lines[line - 2].strip() == _PENALTY_COMMENT:
        return []
    return [layout.insert_lines(tree, line, layout.indented(_PENALTY_COMMENT, indent))]


def _convert(program: Program, update: ApplyGradients) -> list[Edit] | NoFix:
    tree, call = update.site
    if any(each.update.site == update.site and not each.is_small for each in sparse_reductions(program)):
        return NoFix("the same update also trains a table that is not known to be small")
    if not (isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)) or call.func.attr.value == "minimize":
        return NoFix("the gradients are computed and applied in one call, with no place to convert them")
    first, statement = arguments.find(call, 0, "grads_and_vars", "grads"), blocks.own_line(tree, call)
    if first is None or statement is None or not blocks.runs_with_its_statement(tree, call):
        return NoFix("the update is not a statement of its own with the gradients in view")
    if any("aggregat" in keyword for keyword in arguments.keywords(call)):
        return NoFix("the step may reduce its gradients by itself, before this update")
    source, are_pairs = first.value, call.func.attr.value != "apply"
    match source:
        case cst.Call(func=cst.Name(value="zip"), args=[cst.Arg(star="") as gradients, cst.Arg(), *_]) if are_pairs:
            source, are_pairs = gradients.value, False
    tf = imports.spell(tree, call, "tf.convert_to_tensor")
    slices = imports.spell(tree, call, "tf.IndexedSlices")
    name = names.unused_name(tree, "dense_pairs" if are_pairs else "dense_grads")
    item = f"{tf.text}(g) if isinstance(g, {slices.text}) else g"
    item, loop = (f"({item}, v)", "for g, v in") if are_pairs else (item, "for g in")
    indent, unit = layout.indent_of(tree, statement), layout.indent_unit(tree, statement)
    code = f"{name} = [{item} {loop} {operand(tree, source)}]"
    if len(indent + code) > widths.line_limit(tree):
        code = f"{name} = [\n{indent}{unit}{item}\n{indent}{unit}{loop} {operand(tree, source)}\n{indent}]"
    lines = f"{indent}{_CONVERSION_COMMENT}\n{indent}{code}\n"
    return [
        *tf.edits,
        *slices.edits,
        layout.insert_lines(tree, layout.first_comment_line(tree, statement), lines),
        Edit(tree.path, *extent(tree, source), name),
    ]
