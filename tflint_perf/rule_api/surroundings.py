"""What else a loop's body does, where that shows that the loop is a preview and its length does not matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Context, Loop
from tflint_perf.analysis.domain.values import External, provenance
from tflint_perf.source.tree import SourceTree

_PYPLOT = ("plt", "pyplot", "pylab")
_DRAWS = frozenset({"show", "savefig", "imshow", "subplot", "subplots", "figure", "pause"})
_WRITES_AN_IMAGE = frozenset({"imwrite", "imsave", "save_img", "write_png"})
_PICKS_FILES = ("os.listdir", "glob.glob", "glob.iglob", "random.sample")
_CALLEE_DEPTH = 2


def preview_reason(context: Context) -> str | None:
    """Why the innermost loop is for looking at results, if it is."""
    loop = context.loops[-1]
    tree, node = loop.site
    if not isinstance(node, cst.For | cst.While):
        return None
    calls = list(_unconditional_calls(tree, node.body.body, _CALLEE_DEPTH))
    for activation in context.calls[len(loop.context.calls) :]:
        home, function = activation.function.site
        calls += _unconditional_calls(home, home.body(function), 1) if isinstance(function, cst.FunctionDef) else ()
    if any(map(_waits_for_a_key, calls)):
        return "each iteration also waits for a key"
    if any(map(_draws, calls)):
        return "each iteration also draws a figure"
    if len(context.loops) == 1 and _is_over_files(loop) and any(_name(call) in _WRITES_AN_IMAGE for call in calls):
        return "it goes once through a folder, and writes a picture of each result"
    return None


def _unconditional_calls(tree: SourceTree, block: Sequence[cst.CSTNode], depth: int) -> Iterator[cst.Call]:
    """Those in `block`, and in the functions of the same file that it calls."""
    pending = list(block)
    while pending:
        node = pending.pop()
        if isinstance(node, cst.FunctionDef | cst.ClassDef | cst.Lambda | cst.ExceptHandler):
            continue
        pending += [node.test] if isinstance(node, cst.If | cst.IfExp) else tree.children(node)
        if isinstance(node, cst.Call):
            yield node
            for function in tree.module.body if depth and isinstance(node.func, cst.Name) else ():
                if isinstance(function, cst.FunctionDef) and function.name.value == _name(node):
                    yield from _unconditional_calls(tree, tree.body(function), depth - 1)


def _name(call: cst.Call) -> str:
    last = call.func.attr if isinstance(call.func, cst.Attribute) else call.func
    return last.value if isinstance(last, cst.Name) else ""


def _draws(call: cst.Call) -> bool:
    """Matplotlib and IPython take longer over that than any call's set-up does."""
    match call.func:
        case cst.Attribute(value=cst.Name(value=owner)):
            return (owner in _PYPLOT and _name(call) in _DRAWS) or (owner, _name(call)) == ("display", "display")
    return _name(call) == "display"


def _waits_for_a_key(call: cst.Call) -> bool:
    """OpenCV's `waitKey(1)` only lets a video window redraw."""
    return _name(call) == "waitKey" and all(getattr(argument.value, "value", None) == "0" for argument in call.args)


def _is_over_files(loop: Loop) -> bool:
    sources = provenance(loop.source, limit=12) if loop.source else ()
    return any(isinstance(source, External) and source.name in _PICKS_FILES for source in sources)
