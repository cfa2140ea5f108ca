"""The names that code reads and binds."""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Iterable, Iterator

import libcst as cst

from tflint_perf.rewriting import blocks
from tflint_perf.source.tree import SourceTree, memoized

FRAME_BOUND = frozenset({"super", "locals", "vars", "eval", "exec"})
"""The built-ins that read their caller's frame, and so mean something else in a new function."""
_ASSIGNING = (cst.AssignTarget, cst.AugAssign, cst.AnnAssign, cst.For, cst.CompFor, cst.NamedExpr, cst.Del)
_BINDERS = {*_ASSIGNING, cst.AsName, cst.FunctionDef, cst.ClassDef, cst.MatchAs, cst.MatchStar, cst.ImportAlias}
"""`isinstance` is slow on LibCST's classes, so walks look a node's type up here first."""


def unused_name(tree: SourceTree, *wanted: str, taken: Container[str] = ()) -> str:
    """The first of `wanted` that is neither a word of the file nor `taken`. As a last resort, one is numbered."""
    candidates = itertools.chain(wanted, (f"{wanted[0]}_{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken and not re.search(rf"(?<!\w){name}(?!\w)", tree.code))


def dotted(node: cst.CSTNode) -> str | None:
    """`a.b.c` for a name or a chain of attributes of one."""
    if type(node) is cst.Attribute:
        return f"{base}.{node.attr.value}" if (base := dotted(node.value)) else None
    return node.value if type(node) is cst.Name else None


def root(path: str) -> str:
    return path.partition(".")[0]


def overlap(some: Iterable[str], others: Iterable[str]) -> set[str]:
    """The dotted paths in `some` that are, hold or lie within one in `others`."""
    wider = [other + "." for other in others]
    return {path for path in some if any((path + ".").startswith(o) or o.startswith(path + ".") for o in wider)}


def read(tree: SourceTree, *nodes: cst.CSTNode) -> set[str]:
    """The variables that the nodes may read, those that nested functions read included."""
    return set(map(root, paths_read(tree, *nodes)))


def paths_read(tree: SourceTree, *nodes: cst.CSTNode) -> set[str]:
    """Like `read`, but with the attributes taken: `self.rate`, not `self`."""
    return {path for _, path in reads(tree, *nodes)}


def reads(tree: SourceTree, *nodes: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, str]]:
    """Each name or whole chain of attributes that is read, with its dotted path."""
    return (found for node in reversed(nodes) for found in _reads_in(tree, node))


@memoized
def _reads_in(tree: SourceTree, top: cst.CSTNode) -> list[tuple[cst.CSTNode, str]]:
    found = []
    pending = [top]
    labels: set[cst.CSTNode | None] = set()
    while pending:
        node = pending.pop()
        if node in labels or type(node) in (cst.Import, cst.ImportFrom):
            continue
        if (path := dotted(node)) is not None:
            if path not in ("None", "True", "False"):
                found.append((node, path))
            continue
        if type(node) is cst.Attribute:
            labels.add(node.attr)
        elif type(node) is cst.Arg:
            labels.add(node.keyword)
        elif type(node) is cst.Param:
            labels.add(node.name)
        elif type(node) in _BINDERS and type(node) is not cst.AugAssign:
            labels.update(target for target in _targets(node) if dotted(target))
        pending.extend(tree.children(node))
    return found


def bound(tree: SourceTree, *nodes: cst.CSTNode) -> set[str]:
    """The variables that the nodes bind or delete in their own scope."""
    return {target.value for target in bindings(tree, *nodes) if isinstance(target, cst.Name)}


def paths_changed(tree: SourceTree, *nodes: cst.CSTNode) -> set[str]:
    """Like `bound`, and also the attributes that are set, and the containers whose items are."""
    paths = set()
    for target in bindings(tree, *nodes):
        while dotted(target) is None and isinstance(target, cst.Subscript | cst.Attribute):
            target = target.value
        paths.add(dotted(target))
    return {path for path in paths if path}


def bindings(tree: SourceTree, *nodes: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The names, attributes and items that the nodes assign to, outside nested scopes."""
    return (target for node in nodes for target in _bindings_in(tree, node))


@memoized
def _bindings_in(tree: SourceTree, node: cst.CSTNode) -> list[cst.CSTNode]:
    parts = (part for part in blocks.walk_scope(tree, node) if type(part) in _BINDERS)
    return [target for part in parts if type(part) is not cst.CompFor for target in _targets(part)]


def bindings_around(tree: SourceTree, at: cst.CSTNode, path: str) -> list[cst.CSTNode]:
    """The targets that assign to `path` in the scope of `at`."""
    return [target for target in bindings(tree, *blocks.body_around(tree, at)) if dotted(target) == path]


@memoized
def local_to(tree: SourceTree, scope: cst.CSTNode) -> set[str]:
    """A scope's parameters, and the variables that it binds."""
    return {*parameters(scope), *bound(tree, *blocks.scope_body(tree, scope))}


def declared(
    tree: SourceTree, body: Iterable[cst.CSTNode], kind: type[cst.Global | cst.Nonlocal] | None = None
) -> set[str]:
    """The variables that a body declares `global` or `nonlocal`; with `kind`, only in that way."""
    parts = (part for part in blocks.walk_scope(tree, *body) if type(part) is cst.Global or type(part) is cst.Nonlocal)
    return {item.name.value for part in parts if kind in (None, type(part)) for item in part.names}


def parameters(scope: cst.CSTNode) -> list[str]:
    """A module or a class has none."""
    if not isinstance(scope, cst.FunctionDef | cst.Lambda):
        return []
    listed = scope.params
    every = (*listed.posonly_params, *listed.params, listed.star_arg, *listed.kwonly_params, listed.star_kwarg)
    return [parameter.name.value for parameter in every if isinstance(parameter, cst.Param)]


def _targets(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(node, _ASSIGNING):
        yield from _unpacked(node.target)
    elif isinstance(node, cst.AsName | cst.FunctionDef | cst.ClassDef):
        yield from _unpacked(node.name)
    elif isinstance(node, cst.MatchAs | cst.MatchStar) and node.name:
        yield node.name
    elif isinstance(node, cst.ImportAlias) and node.asname is None:
        name: cst.BaseExpression = node.name
        while isinstance(name, cst.Attribute):
            name = name.value
        yield name


def _unpacked(target: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from _unpacked(element.value)
    else:
        yield target
