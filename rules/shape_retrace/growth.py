"""Recognises a sequence that gets longer with each iteration, as in decoding."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis import shapes
from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import ListValue, Unknown, is_none, provenance

_JOINS = {"concat", "concatenate", "hstack", "append"}


def grows_with(value: Unknown, loop: Loop) -> bool:
    return any(test(value, loop) for test in (_is_a_growing_prefix, _grows_by_joining, _is_made_from_a_growing_list))


def _is_a_growing_prefix(value: Unknown, loop: Loop) -> bool:
    if value.op is not Op.SUBSCRIPT or value.value_kind not in (ValueKind.TENSOR, ValueKind.ARRAY):
        return False
    for part in provenance(value.operands[1], limit=6):
        match part:
            case Unknown(op=Op.SLICE, operands=(start, end, step)) if is_none(start) and is_none(step):
                if loop in end.varies_with and value_kind_of(end) is ValueKind.COUNTER:
                    return True
    return False


def _grows_by_joining(value: Unknown, loop: Loop) -> bool:
    """All that the loop assigns to the variable is like `tokens = tf.concat([tokens, new], 1)`."""
    if value.op is not Op.REBOUND or loop not in value.varies_with:
        return False
    tree, node = loop.site
    assignments = [
        part
        for part in tree.walk(node)
        if isinstance(part, cst.Assign) and value.name in tree.identifiers(part.targets).split()
    ]
    return bool(assignments) and all(_extends(each.value, value.name) for each in assignments)


def _extends(node: cst.BaseExpression, name: str) -> bool:
    match node:
        case cst.Call(func=cst.Attribute(attr=cst.Name(value=join)), args=[first, *_]) if join in _JOINS:
            pieces = [piece.value for piece in getattr(first.value, "elements", [first])]
            return any(isinstance(piece, cst.Name) and piece.value == name for piece in pieces)
    return False


def _is_made_from_a_growing_list(value: Unknown, loop: Loop) -> bool:
    """`tf.constant([tokens])`, where all that the loop does with that list's methods is to append."""
    if shapes.maker_of(value) not in shapes.CONVERTERS or value.made is None:
        return False
    match value.made.site.node, value.made.first():
        case cst.Call(args=[cst.Arg(value=cst.List(elements=[cst.Element(value=cst.Name(value=name))])), *_]), rows:
            if not (isinstance(rows, ListValue) and isinstance(rows.items[0], ListValue)):
                return False
        case _:
            return False
    tree, node = loop.site
    changes = set()
    for part in tree.walk(node):
        match part:
            case cst.Attribute(value=cst.Name(value=owner), attr=method) if owner == name:
                changes.add(method.value)
            case cst.AssignTarget(target=target) | cst.Del(target=target) if name in tree.identifiers([target]).split():
                return False
    return changes == {"append"}
