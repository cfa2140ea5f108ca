"""Tells a loop over a batch's rows from one over layers, inputs or time steps."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import total_trip_count
from tflint_perf.analysis.domain.events import RowLoop
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import Unknown

_FEWEST_ROWS = 8


def goes_over_rows(event: RowLoop) -> bool:
    loop, (tree, node), method = event.loop, event.site, event.context.calls[-1].function
    source, parameters = loop.source, method.node.params.params
    if not (isinstance(source, Unknown) and source.op is Op.RANGE and len(source.operands) == 1 < len(parameters)):
        return False
    # AutoGraph makes one op of a loop whose bound is a tensor.
    if value_kind_of(source.operands[0]) is ValueKind.TENSOR or total_trip_count([loop]) < _FEWEST_ROWS:
        return False
    # A method that reads a tensor's value can only run eagerly, where nothing is unrolled.
    if "numpy" in tree.identifiers([method.node]).split():
        return False
    assert isinstance(node, cst.For)
    inputs, counter = parameters[1].name.value, tree.text(node.target)
    assigned = [part for part in tree.walk(method.node) if isinstance(part, cst.AssignTarget)]
    inside = [part for part in assigned if node in tree.ancestors(part)]
    before = [part for part in assigned if tree.span(part).line < tree.span(node).line]
    # A variable that one iteration hands to the next makes them time steps, which cannot run at once.
    earlier, own = ({tree.text(part.target) for part in parts} for parts in (before, inside))
    if inputs in tree.identifiers([*before, *inside]).split() or not earlier.isdisjoint(own):
        return False
    is_bound_by_batch = tree.bare_text(node.iter) == f"range({inputs}.shape[0])"
    for part in tree.walk(node.body):
        match part:
            # With one index, the input may as well be a list of tensors.
            case cst.Subscript(value=cst.Name(value=name), slice=[first, *more]) if more or is_bound_by_batch:
                if name == inputs and tree.text(first.slice) == counter:
                    return True
    return False
