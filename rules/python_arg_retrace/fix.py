"""Passes a changing Python number as a tensor, where it only labels summaries or is computed with tensors."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import Activation
from tflint_perf.analysis.domain.events import TracedCall
from tflint_perf.analysis.domain.values import Value
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, edits, imports, invariance, names, tracing
from tflint_perf.rewriting.effects import Code, risks
from tflint_perf.rewriting.effects.risks import Weight
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix
from tflint_perf.source.tree import SourceTree

from . import changing_arguments

_OTHER_USES = "the function uses the value for more than arithmetic or a summary's step, which a tensor may not suit"


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    tree, node = site = diagnoses[0].call.site
    if not isinstance(node, cst.Call) or arguments.is_open(node):
        return NoFix("the call's arguments cannot all be seen")
    calls = [event for diagnosis in diagnoses for event in diagnosis.events if isinstance(event, TracedCall)]
    functions = [activation.function for call in calls for activation in call.activations]
    code = Code(program, calls, *(function.site for function in functions))
    changes: list[Edit] = []
    dtypes = set()
    for call in calls:
        for value in changing_arguments(call):
            given, dtype = _argument_for(call, node, value), _dtype_for(code, call, value)
            if given is None or dtype is None:
                return NoFix(_OTHER_USES)
            maker = imports.spell(tree, node, "tf.constant")
            kind = imports.spell(tree, node, f"tf.{dtype}")
            changes += [*maker.edits, *kind.edits]
            changes += edits.surround(tree, given.value, f"{maker.text}(", f", dtype={kind.text})")
            dtypes.add(dtype)
    lost = invariance.lost_by_one_trace(code, functions, code.node(site), None)
    if risks.breaks(lost):
        return tracing.refusal(code, "the function depends on being traced again:", lost[0])
    doubt = tracing.warning(code, lost) or "The function's Python code then runs once, not on every call."
    return edits.make_fix(
        "unsafe", f"Pass the value as a tensor of {' or '.join(sorted(dtypes))}. {doubt}", changes, tree
    )


def _dtype_for(code: Code, call: TracedCall, value: Value) -> str | None:
    """int64 for the step of summaries, or the dtype of the tensors that it is only computed with."""
    if not call.activations:
        return None
    if all(_only_labels(activation, value) for activation in call.activations):
        return "int64"
    labels = {name for one in call.activations for name, passed in one.arguments.items() if passed is value}
    found = tracing.assess(code, call.activations)
    if found.casts or any(risk.wants_python or risk.weight is Weight.BREAKS for risk in found.survey.risks):
        return None
    dtypes = {found.conversions.get(label) for label in labels}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    return dtype if dtype and dtype.startswith("float") else None


def _argument_for(call: TracedCall, node: cst.Call, value: Value) -> cst.Arg | None:
    # A method's receiver comes first among the values, so they are matched from the end.
    pairs = [*zip(reversed(arguments.positional(node)), reversed(call.call.args), strict=False)]
    pairs += [(given, call.call.keywords[name]) for name, given in arguments.keywords(node).items()]
    matches = [given for given, passed in pairs if passed is value]
    return matches[0] if len(matches) == 1 else None


def _only_labels(activation: Activation, value: Value) -> bool:
    tree = activation.function.tree
    body = blocks.scope_body(tree, activation.function.node)
    parameters = {name for name, passed in activation.arguments.items() if passed is value}
    reads = [node for node, path in names.reads(tree, *body) if names.root(path) in parameters]
    steps = [read for read in reads if _is_a_step(tree, read)]
    rest = all(read in steps or _picks_steps(tree, read) for read in reads)
    return bool(steps) and rest and parameters.isdisjoint(names.bound(tree, *body))


def _is_a_step(tree: SourceTree, read: cst.CSTNode) -> bool:
    call = tree.parent(given := tree.parent(read))
    if not (isinstance(read, cst.Name) and isinstance(call, cst.Call)):
        return False
    name = imports.resolve(tree, call.func) or ""
    if name.startswith("tf.summary."):
        return given is arguments.find(call, 0 if name.endswith("set_step") else 2, "step")
    return isinstance(call.func, cst.Attribute) and call.func.attr.value == "as_default"


def _picks_steps(tree: SourceTree, read: cst.CSTNode) -> bool:
    """`record_if(step % 10 == 0)`."""
    test = tree.parent(remainder := tree.parent(read))
    match remainder, test:
        case (
            cst.BinaryOperation(operator=cst.Modulo(), right=cst.Integer()),
            cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.Equal(), comparator=cst.Integer())]),
        ):
            call = tree.parent(tree.parent(test))
            return isinstance(call, cst.Call) and imports.resolve(tree, call.func) == "tf.summary.record_if"
    return False
