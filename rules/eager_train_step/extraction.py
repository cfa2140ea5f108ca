"""Makes a traced function of a step that is written out in a loop's body."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.events import ApplyGradients, TrainableSet
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import blocks, edits, hoisting, imports, layout, motion, names, traced_code
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from . import step_loops

_TENSOR_ATTRIBUTES = ("shape", "get_shape", "dtype", "ndim")


def extract(program: Program, updates: list[ApplyGradients]) -> Fix | NoFix:
    tree, call = site = updates[0].site
    scope = blocks.enclosing_scope(tree, call)
    trip_count = [loop for update in updates for loop in step_loops(update)]
    own = [loop for loop in trip_count if loop.site.tree is tree and blocks.enclosing_scope(*loop.site) is scope]
    loop, region = hoisting.outermost_loop(site, own), _region(program, tree, call)
    if isinstance(loop, NoFix) or not region or not isinstance(blocks.owner(tree, region[0]), cst.For | cst.While):
        return NoFix("the tape and the update are not side by side in the loop's body; make a function of them first")
    if len(own) < len(trip_count):
        return NoFix("the step's loop is in a function that is itself called in a loop; make the step a function first")
    inputs = [
        name
        for name in _in_order(tree, region)
        if name in names.bound(tree, loop) and not motion.is_local_to(tree, name, region)
    ]
    outputs = sorted(name for name in names.bound(tree, *region) if motion.is_read_outside(tree, name, region))
    if reason := next(_obstacles(program, tree, loop, region, trip_count, inputs, outputs), None):
        return NoFix(f"the step cannot be traced as it is: it {reason}")

    name, decorator = names.unused_name(tree, "train_step"), imports.spell(tree, loop, "tf.function")
    indent, inner = layout.indent_of(tree, loop), layout.indent_of(tree, loop) + layout.indent_unit(tree, call)
    gap, signature, results = layout.definition_gap(tree, loop), f"{name}({', '.join(inputs)})", ", ".join(outputs)
    text = layout.gap_above(tree, loop) + layout.indented(f"@{decorator.text}\ndef {signature}:", indent)
    text += layout.lifted(tree, region, inner) + (layout.indented(f"return {results}", inner) if outputs else "") + gap
    use = layout.indented(f"{results} = {signature}" if outputs else signature, layout.indent_of(tree, region[0]))
    changes = [
        *decorator.edits,
        layout.insert_lines(tree, layout.first_comment_line(tree, loop), text),
        layout.replace_lines(tree, layout.first_comment_line(tree, region[0]), layout.last_line(tree, region[-1]), use),
    ]
    description = (
        f"Move the step into a traced function, `{name}`. Its arguments should be tensors of one shape, and Python "
        "code that it reaches then runs only once."
    )
    return edits.make_fix("unsafe", description, changes, tree)


def _region(program: Program, tree: SourceTree, call: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """From the nearest tape to the update, and the updates that directly follow it."""
    line = blocks.own_line(tree, call)
    block = blocks.siblings(tree, line) if line else []
    end = block.index(line) if line else 0
    starts = [index for index, statement in enumerate(block[:end]) if _opens_a_tape(tree, statement)]
    sites = {update.site.node for update in program.of(ApplyGradients)}
    while end + 1 < len(block) and getattr(blocks.only_statement(block[end + 1]), "value", None) in sites:
        end += 1
    return block[starts[-1] : end + 1] if starts else []


def _opens_a_tape(tree: SourceTree, statement: cst.CSTNode) -> bool:
    managers = [item.item for item in statement.items] if isinstance(statement, cst.With) else []
    return any(isinstance(m, cst.Call) and (names.dotted(m.func) or "").endswith("GradientTape") for m in managers)


def _in_order(tree: SourceTree, region: Sequence[cst.CSTNode]) -> list[str]:
    """The names that the region reads, in the order in which the function binds them."""
    read = names.read(tree, *region)
    targets = names.bindings(tree, *blocks.body_around(tree, region[0]))
    found = sorted((tree.span(t).start, t.value) for t in targets if isinstance(t, cst.Name) and t.value in read)
    return list(dict.fromkeys(name for _, name in found))


def _obstacles(
    program: Program,
    tree: SourceTree,
    loop: cst.CSTNode,
    region: Sequence[cst.CSTNode],
    trip_count: list[Loop],
    inputs: list[str],
    outputs: list[str],
) -> Iterator[str]:
    if hazard := traced_code.first_hazard(tree, region, eager_now=True):
        yield hazard.value
    parts = list(blocks.walk(tree, *region))
    branches = any(isinstance(part, cst.If | cst.While | cst.Try | cst.Del) for part in parts)
    if branches or "super" in names.read(tree, *region):
        yield "has Python control flow"
    in_class_body = isinstance(blocks.enclosing_scope(tree, loop), cst.ClassDef)
    if in_class_body or any(blocks.jumps_out(tree, statement) for statement in region):
        yield "cannot become a function"
    for name in (name for name in inputs if name in _counters(tree, loop) or name in names.bound(tree, *region)):
        yield f"reads `{name}`, a Python value that changes on every iteration"
    for owner, _, attribute in sorted(path.partition(".") for path in names.paths_read(tree, *region)):
        if owner in inputs and attribute and not attribute.startswith(_TENSOR_ATTRIBUTES):
            yield f"reads `{owner}.{attribute}` from an object that changes in the loop; pass its tensors instead"
    tapes = names.bound(tree, *(part for part in parts if isinstance(part, cst.WithItem)))
    if shared := tapes.intersection(outputs):
        yield f"leaves `{min(shared)}` for later code to use"
    bodies = traced_code.with_helpers(tree, region)
    attributes = {path for body in bodies for path in names.paths_read(tree, *body) if "." in path}
    if changed := names.overlap(attributes, {path for path in names.paths_changed(tree, loop) if "." in path}):
        yield f"reads `{min(changed)}`, which the loop changes"
    for helper in bodies[1:]:
        own = names.local_to(tree, blocks.enclosing_scope(tree, helper[0]))
        if changed := (names.read(tree, *helper) - own) & names.bound(tree, loop):
            yield f"reaches code that reads `{min(changed)}`, which the loop changes"
    if any(set(trip_count) & set(toggle.context.loops) for toggle in program.of(TrainableSet)):
        yield "would not notice that `trainable` changes"


def _counters(tree: SourceTree, loop: cst.CSTNode) -> set[str]:
    """The variables that hold a plain number which the loop moves, and those that it computes from them."""
    found: set[str] = set()
    for part in sorted(_assignments(tree, loop), key=lambda part: tree.span(part).start):
        match part:
            case cst.For(target=target, iter=cst.Call(func=cst.Name("range"))) | cst.AugAssign(target=target):
                found |= names.read(tree, target)
            case cst.For(target=cst.Tuple(elements=[first, *_]), iter=cst.Call(func=cst.Name("enumerate"))):
                found |= names.read(tree, first)
            case cst.Assign(value=value) if found & names.read(tree, value):
                if not any(isinstance(inner, cst.Subscript | cst.Call) for inner in tree.walk(value)):
                    found |= names.bound(tree, part)
    return found


def _assignments(tree: SourceTree, loop: cst.CSTNode) -> Iterator[cst.CSTNode]:
    return (part for part in blocks.walk_scope(tree, loop) if isinstance(part, cst.For | cst.Assign | cst.AugAssign))
