"""Reads off the source what the analysis does not record: the Python side of code that is, or will be, traced."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Hazard, Site
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.rewriting import blocks, imports, names
from tflint_perf.source.tree import SourceTree

_BY_LIBRARY_NAME = (
    (re.compile(r"(numpy\.)?random\..*"), Hazard.PYTHON_RANDOM),
    (re.compile(r"(time|datetime)\..*"), Hazard.CLOCK),
    (re.compile(r"tf\.Variable|keras\.(layers|models|metrics|optimizers)\.[A-Z]\w+"), Hazard.MAKES_STATE),
)
_BY_METHOD = {
    **dict.fromkeys(("numpy", "item", "tolist", "predict", "predict_on_batch", "get_weights"), Hazard.EAGER_ONLY),
    **dict.fromkeys(("append", "extend", "insert", "pop", "update", "put"), Hazard.PYTHON_STATE),
}


def attributes_used(site: Site) -> set[str]:
    return {node.attr.value for node in site.tree.walk(site.node) if isinstance(node, cst.Attribute)}


def with_helpers(tree: SourceTree, statements: Sequence[cst.CSTNode]) -> list[Sequence[cst.CSTNode]]:
    """The statements, and the bodies of the file's functions and methods that they may call, by name."""
    holders = [tree.module, *blocks.enclosing_functions(tree, statements[0])]
    parts = [part for holder in holders for part in blocks.walk_scope(tree, *blocks.scope_body(tree, holder))]
    parts += [member for part in parts if isinstance(part, cst.ClassDef) for member in part.body.body]
    functions = [part for part in parts if isinstance(part, cst.FunctionDef)]
    bodies = [statements]
    for body in bodies:
        called = {path.removeprefix("self.") for path in names.paths_read(tree, *body)}
        for function in [function for function in functions if function.name.value in called]:
            functions.remove(function)
            bodies.append(tree.body(function))
    return bodies


def first_hazard(tree: SourceTree, statements: Sequence[cst.CSTNode], *, eager_now: bool) -> Hazard | None:
    """Something that a graph would do once, or could not do, in the statements or their helpers."""
    found = (hazard for body in with_helpers(tree, statements) for hazard in _hazards(tree, body, eager_now))
    return next(found, None)


def hazard_in(traced: Function) -> Hazard | None:
    """Like `first_hazard`, for a function that is traced already, but would then be traced only once."""
    return first_hazard(traced.tree, blocks.scope_body(traced.tree, traced.node), eager_now=False)


def _hazards(tree: SourceTree, body: Sequence[cst.CSTNode], eager_now: bool) -> Iterator[Hazard]:
    own = names.bound(tree, *body)
    if any(names.root(path) not in own for path in names.paths_changed(tree, *body)):
        yield Hazard.PYTHON_STATE
    for node in blocks.walk(tree, *body):
        if isinstance(node, cst.Global | cst.Nonlocal):
            yield Hazard.PYTHON_STATE
        elif eager_now and _formats_a_number(node):
            yield Hazard.EAGER_ONLY
        elif isinstance(node, cst.Call):
            name = imports.resolve(tree, node.func) or ""
            yield from (hazard for pattern, hazard in _BY_LIBRARY_NAME if pattern.fullmatch(name))
            if eager_now and (name.startswith("numpy.") or names.dotted(node.func) in ("float", "int")):
                yield Hazard.EAGER_ONLY
            elif names.dotted(node.func) == "print":
                yield Hazard.PRINTS
            elif not name and isinstance(node.func, cst.Attribute):
                hazard = _BY_METHOD.get(node.func.attr.value)
                if hazard and (hazard is Hazard.EAGER_ONLY or names.dotted(node.func.value) not in own):
                    yield hazard


def _formats_a_number(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Attribute) and node.attr.value == "format" and isinstance(node.value, cst.SimpleString):
        return re.search(r":[^{}]+\}", node.value.value) is not None
    return isinstance(node, cst.FormattedStringExpression) and bool(node.format_spec)
