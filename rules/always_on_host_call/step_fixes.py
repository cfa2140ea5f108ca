"""The fixes for an op that needs the host inside a TPUStrategy step."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Tracer
from tflint_perf.analysis.domain.events import ApplyGradients, HostOp
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.values import whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, imports, layout, names
from tflint_perf.rewriting.edits import make_fix, replace, surround
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

_COUNTS_STEPS = re.compile(r"step|iter|count", re.IGNORECASE)
_SUPPRESSION = re.compile(r"#.*(noqa|pylint:|tflint-perf:)", re.IGNORECASE)
_WITHOUT_AUTOGRAPH = re.compile(r"autograph\s*=\s*False|do_not_convert")


def thin_in_callback(ops: Sequence[HostOp], interval: int) -> Fix | None:
    """Where it is a TensorBoard callback that has the summary recorded on every step."""
    edits: list[Edit] = []
    trees = []
    for op in ops:
        writers = keras_objects.open_managers(op.context, Kind.WRITER)
        if not op.is_summary or not writers or any(writer.api != "TensorBoard" for writer in writers):
            return None
        for tree, call in (writer.origin.site for writer in writers):
            given = arguments.find(call, None, "update_freq") if isinstance(call, cst.Call) else None
            if given is None or not isinstance(given.value, cst.SimpleString | cst.Integer):
                return None
            edits.append(replace(tree, given.value, str(interval)))
            trees.append(tree)
    description = f"Give the TensorBoard callback `update_freq={interval}`. The other steps' summaries are lost."
    fix = make_fix("unsafe", description, edits, *trees)
    return fix if isinstance(fix, Fix) else None


def thin_in_step(program: Program, ops: Sequence[HostOp], interval: int) -> Fix | NoFix:
    op = ops[0]
    tree, statement = op.site.tree, blocks.call_statement(*op.site)
    if statement is None:
        return NoFix("the op is not a statement of its own, or its result is used, so a step cannot skip it")
    if op.is_summary and imports.is_version_1(*op.site, _callee(op)):
        return NoFix("`tf.summary.record_if` does not apply to this TensorFlow 1 summary")
    counter, *others = {_counter(program, each) for each in ops}
    if counter is None or others:
        return NoFix("no step counter, such as the optimizer's `iterations`, is in reach here")
    test = f"{counter} % {interval} == 0"
    if op.is_summary:
        record_if = _spell_record_if(op)
        block = layout.wrap(tree, _neighbours_alike(program, op, statement), f"with {record_if.text}({test}):")
        description = f"Record it once in {interval} steps. The other steps' values are lost."
        return make_fix("unsafe", description, [*record_if.edits, block], tree)
    if all(map(_has_autograph, ops)):
        edits = [layout.wrap(tree, _neighbours_alike(program, op, statement), f"if {test}:")]
    elif op.name == "tf.print":
        cond, no_op = (imports.spell(tree, statement, name) for name in ("tf.cond", "tf.no_op"))
        edits = [*cond.edits, *no_op.edits]
        edits += surround(tree, op.site.node, f"{cond.text}({test}, lambda: ", f", {no_op.text})")
    else:
        return NoFix("an `if` on the step counter needs AutoGraph, which may be off here, as it is under `fit`")
    description = f"Run it once in {interval} steps. Whatever it did on the other steps is lost."
    return make_fix("unsafe", description, edits, tree)


def _callee(op: HostOp) -> str:
    return (isinstance(op.site.node, cst.Call) and names.dotted(op.site.node.func)) or ""


def _spell_record_if(op: HostOp) -> imports.Spelling:
    module = _callee(op).rpartition(".")[0]
    is_direct = module and imports.resolve(op.site.tree, cst.ensure_type(op.site.node, cst.Call).func) == op.name
    return imports.Spelling(f"{module}.record_if") if is_direct else imports.spell(*op.site, "tf.summary.record_if")


def _has_autograph(op: HostOp) -> bool:
    if op.context.tracer is Tracer.KERAS:
        return False
    trees = {op.site.tree, *(activation.function.tree for activation in op.context.calls)}
    return not any(_WITHOUT_AUTOGRAPH.search(tree.code) for tree in trees)


def _counter(program: Program, op: HostOp) -> str | None:
    return (_step_argument(op) if op.is_summary else None) or _optimizer_counter(program, op)


def _step_argument(op: HostOp) -> str | None:
    """The summary's own `step`, unless it may be an epoch, or a Python number that tracing freezes."""
    position = 3 if op.name.endswith("audio") else 2
    argument = arguments.find(cst.ensure_type(op.site.node, cst.Call), position, "step")
    path = names.dotted(argument.value) if argument else None
    is_frozen = whole_number(op.call.given(position, "step")) is not None
    return path if path and _COUNTS_STEPS.search(path) and "epoch" not in path.lower() and not is_frozen else None


def _optimizer_counter(program: Program, op: HostOp) -> str | None:
    """The `iterations` of a Keras optimizer that the same step updates, by a name that means the same at `op`."""
    tree, node = op.site
    for update in program.of(ApplyGradients):
        call, optimizer = update.site.node, update.optimizer
        if update.by_keras or update.site.tree is not tree or not _in_one_step(update, op):
            continue
        path = (names.dotted(call.func) or "").rpartition(".")[0] if isinstance(call, cst.Call) else ""
        is_keras = optimizer.spelling.startswith(("keras.", "tfa.")) or keras_objects.is_made_by_compile(optimizer)
        if path and (is_keras or path == "self.optimizer") and _means_the_same(tree, names.root(path), call, node):
            return f"{path}.iterations"
    scope = blocks.enclosing_scope(tree, node)
    signature = (scope.name.value, *names.parameters(scope)[:1]) if isinstance(scope, cst.FunctionDef) else ()
    by_fit = any(update.by_keras and _in_one_step(update, op) for update in program.of(ApplyGradients))
    return "self.optimizer.iterations" if by_fit and signature == ("train_step", "self") else None


def _in_one_step(update: ApplyGradients, op: HostOp) -> bool:
    mine, theirs = update.context.replica, op.context.replica
    return mine is not None and theirs is not None and mine.site == theirs.site


def _means_the_same(tree: SourceTree, name: str, there: cst.CSTNode, here: cst.CSTNode) -> bool:
    binder = _binder(tree, name, here)
    if binder is not _binder(tree, name, there):
        classes = [next((a for a in tree.ancestors(n) if isinstance(a, cst.ClassDef)), None) for n in (there, here)]
        return name == "self" and binder is not None and classes[0] is not None and classes[0] is classes[1]
    if binder is not blocks.enclosing_scope(tree, here) or not isinstance(binder, cst.FunctionDef):
        return True
    # A local variable has to be set by the time the op runs.
    return name in names.parameters(binder) or tree.span(there).start < tree.span(here).start


def _binder(tree: SourceTree, name: str, at: cst.CSTNode) -> cst.FunctionDef | None:
    """The function whose variable `name` is; None for a global."""
    return next((f for f in blocks.enclosing_functions(tree, at) if name in names.local_to(tree, f)), None)


def _neighbours_alike(program: Program, op: HostOp, statement: cst.CSTNode) -> list[cst.CSTNode]:
    """The run of statements around `statement` that need the same header, so that they share one block."""
    tree = op.site.tree
    block = blocks.siblings(tree, statement)
    kind, alike = (op.is_summary, _counter(program, op)), {statement}
    for other in {each.site: each for each in program.of(HostOp) if each.site.tree is tree}.values():
        line = blocks.call_statement(*other.site)
        if line is None or line not in block or (other.is_summary, _counter(program, other)) != kind:
            continue
        text = "\n".join(tree.lines[layout.first_comment_line(tree, line) - 1 : layout.last_line(tree, line)])
        if not _SUPPRESSION.search(text):
            alike.add(line)
    runs = (list(run) for _, run in itertools.groupby(block, alike.__contains__))
    return next(run for run in runs if statement in run)
