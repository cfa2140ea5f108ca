"""Names the parameter that takes the place of an expression."""

from __future__ import annotations

import ast
import builtins

from tflint_perf.rewriting.effects import library, syntax

_CONVERSIONS = ("int", "float", "array", "asarray", "stack", "vstack", "reshape", "constant", "convert_to_tensor")


def words_for(node: ast.AST) -> tuple[str, str]:
    """What to call the value of an expression, and a word to add if that is taken."""
    match node:
        case ast.Subscript(slice=ast.Constant(value=str(key))) if key.isidentifier():
            return key, "value"
        case ast.Subscript(value=value, slice=index):
            return words_for(value)[0], index.id if isinstance(index, ast.Name) else "batch"
        case ast.Call():
            return _words_for_call(node)
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return "condition", "holds"
        case ast.Attribute(attr=word) | ast.Name(id=word):
            return word.strip("_").lower() or "value", "value"
    inner = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr) and syntax.loads(part))
    return next(map(words_for, inner), ("value", "input"))


def _words_for_call(call: ast.Call) -> tuple[str, str]:
    path, action = (syntax.dotted(call.func) or "").split("."), words_for(call.func)[0]
    if "random" in path:
        return "noise" if action in ("normal", "randn") else "draw", action
    if (
        isinstance(call.func, ast.Attribute)
        and action in (*library.ARRAY_METHODS, "numpy")
        and path[0] not in ("np", "numpy")
    ):
        return words_for(call.func.value)[0], action
    is_of_a_library = (len(path) > 1 and path[0] != "self") or action in dir(builtins)
    if is_of_a_library and call.args and syntax.loads(call.args[0]):
        stem = words_for(call.args[0])[0]
        return (stem, "value") if action in _CONVERSIONS else (f"{action}_{stem}", "value")
    return action.rpartition("_")[2], "value"
