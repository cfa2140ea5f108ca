"""How the code at one statement can name a strategy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis import scoping
from tflint_perf.analysis.domain.context import Activation, Call, Site
from tflint_perf.analysis.domain.objects import Instance, Kind
from tflint_perf.analysis.domain.values import Value
from tflint_perf.analysis.program import Program
from tflint_perf.rewriting import blocks, imports, motion, names


class Level(NamedTuple):
    """One place on the way to a call: the call itself, or a call of a function that leads to it."""

    site: Site
    calls: tuple[Activation, ...]
    """The calls that are open there."""


class Handle(NamedTuple):
    path: str
    may_be_none: bool


def levels(call: Call) -> list[Level]:
    """Innermost first."""
    calls = call.context.calls
    outer = [Level(calls[depth].call.site, calls[:depth]) for depth in reversed(range(len(calls)))]
    return [level for level in (Level(call.site, calls), *outer) if isinstance(level.site.node, cst.Call)]


def node_beside(level: Level, call: Call) -> cst.CSTNode | None:
    """The call, in the same run of the same function as `level`, that is or leads to `call`."""
    tree, node = level.site
    for other in levels(call):
        if other.calls == level.calls and other.site.tree is tree:
            same = blocks.enclosing_scope(tree, other.site.node) is blocks.enclosing_scope(tree, node)
            return other.site.node if same else None
    return None


def scope_statements(program: Program, level: Level, strategy: Instance) -> list[cst.With]:
    """The `with` statements beside `level` that open the strategy's scope and nothing else."""
    tree = level.site.tree
    nodes = filter(None, (node_beside(level, made.origin) for made in scoping.openings(program, strategy)))
    holders = (tree.parent(item) for node in nodes if isinstance(item := tree.parent(node), cst.WithItem))
    return [holder for holder in holders if isinstance(holder, cst.With) and len(holder.items) == 1]


def handle(program: Program, level: Level, statement: cst.CSTNode, strategy: Instance) -> Handle | None:
    """A name for `strategy` that is bound when `statement` runs."""
    found = [*_from_scopes(program, level, statement, strategy), *_from_values(level, strategy)]
    found += _from_assignment(program, level, strategy)
    usable = [one for one in found if _is_ready(level, statement, one.path)]
    if not usable:
        return None
    path = usable[0].path
    doubted = all(one.may_be_none for one in usable if one.path == path)
    return Handle(path, doubted and not _only_ever_constructed(program, level, path))


def _from_scopes(program: Program, level: Level, statement: cst.CSTNode, strategy: Instance) -> Iterator[Handle]:
    tree = level.site.tree
    for holder in scope_statements(program, level, strategy):
        match holder.items[0].item:
            case cst.Call(func=cst.Attribute(value=receiver, attr=cst.Name("scope"))) if path := names.dotted(receiver):
                yield Handle(path, not blocks.contains(tree, tree.parent(holder), statement))


def _from_assignment(program: Program, level: Level, strategy: Instance) -> Iterator[Handle]:
    """The target of its constructor; or of the helper that makes it, if a scope is opened through the same name."""
    tree = level.site.tree
    if not strategy.api or (node := node_beside(level, strategy.origin)) is None:
        return
    openings = (made.origin.site for made in scoping.openings(program, strategy))
    spellings = {
        names.dotted(site.node.func) for site in openings if isinstance(site.node, cst.Call) and site.tree is tree
    }
    match tree.parent(node):
        case cst.Assign(targets=[cst.AssignTarget(target=target), *_]) if path := names.dotted(target):
            if node is strategy.origin.site.node or f"{path}.scope" in spellings:
                yield Handle(path, True)


def _from_values(level: Level, strategy: Instance) -> Iterator[Handle]:
    """Parameters, their attributes, and the variables of enclosing functions and of the module."""
    if not level.calls or level.calls[-1].function.node is not blocks.enclosing_scope(*level.site):
        return
    activation, tree = level.calls[-1], level.site.tree
    local = names.bound(tree, *blocks.scope_body(tree, activation.function.node))
    visible: dict[str, Value] = {}
    frame = activation.function.closure
    while frame is not None:
        visible = {str(name): value for name, value in frame.namespace.values.items()} | visible
        frame = frame.parent
    visible = {str(name): value for name, value in activation.function.module.namespace.values.items()} | visible
    held = {
        f"{name}.{field}": part
        for name, value in activation.arguments.items()
        if isinstance(value, Instance)
        for field, part in value.namespace.values.items()
    }
    for path, value in {**held, **visible, **activation.arguments}.items():
        options = [getattr(option, "role", None) or option for option in value.possible()]
        if strategy in options and names.root(path) not in local and "<" not in path:
            certain = all(isinstance(option, Instance) and option.kind is Kind.STRATEGY for option in options)
            default = activation.function.defaults.get(path)
            yield Handle(path, not certain or (default is not None and default.literal is None))


def _is_ready(level: Level, statement: cst.CSTNode, path: str) -> bool:
    tree = level.site.tree
    if _is_bound_later(Site(tree, statement), path):
        return False
    body = blocks.body_around(tree, statement)
    if path in names.paths_changed(tree, *body):
        return motion.is_bound_before(tree, path, statement)
    if names.root(path) in names.bound(tree, *body):
        return motion.is_bound_before(tree, names.root(path), statement)
    return not any(_is_bound_later(activation.call.site, path) for activation in level.calls)


def _is_bound_later(site: Site, path: str) -> bool:
    """Whether the function at `site` goes on to assign that name or attribute."""
    tree, node = site
    if not isinstance(node, cst.Call | cst.BaseStatement):
        return False
    start = tree.span(blocks.enclosing_statement(tree, node)).start
    return any(tree.span(target).start >= start for target in names.bindings_around(tree, node, path))


def _only_ever_constructed(program: Program, level: Level, path: str) -> bool:
    tree, node = level.site
    if path in names.parameters(blocks.enclosing_scope(tree, node)):
        return False
    constructors = {strategy.origin.site.node for strategy in program.created(Kind.STRATEGY)}
    targets = names.bindings_around(tree, node, path)
    values = [getattr(tree.parent(tree.parent(target)), "value", None) for target in targets]
    return bool(values) and all(
        value in constructors
        or (isinstance(value, cst.Call) and imports.resolve(tree, value.func) == "tf.distribute.get_strategy")
        for value in values
    )
