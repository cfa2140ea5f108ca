"""What a Keras model, layer, loss or optimizer is made of."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tflint_perf.rewriting.effects import calls, facts, library, syntax
from tflint_perf.rewriting.effects.facts import Fact, Facts, Sort
from tflint_perf.rewriting.effects.inference import Inference
from tflint_perf.rewriting.effects.library import Role

_PLAIN_DATA = (*facts.SCALARS, Sort.ARRAY, Sort.SHAPE, Sort.VARIABLE)


def parts_of(inference: Inference, wholes: Facts) -> list[Fact]:
    """The objects themselves and every object, function and library name that went into them.

    Whatever cannot be followed gives an unknown fact, whose node is where that happened.
    """
    found: dict[Fact, None] = {}
    pending: list[tuple[Fact, ast.AST | None]] = [(fact, None) for fact in wholes]
    followed: set[ast.AST] = set()
    for fact, source in pending:
        more: list[ast.AST] = []
        if fact.sort in facts.CONTAINERS:
            pending += [(leaf, source) for leaf in facts.leaves((fact,))]
        elif fact.sort is Sort.TENSOR and source is not None:
            more = list(_behind(inference, source))
        elif fact.sort in facts.OPAQUE:
            found[Fact(Sort.UNKNOWN, node=source)] = None
        elif fact.sort not in _PLAIN_DATA and fact not in found:
            found[fact] = None
            pending += [(fact.owner, source)] if fact.sort is Sort.OBJECT and fact.owner else []
            more = list(_given_to(inference, fact))
        for node in (node for node in more if node not in followed):
            followed.add(node)
            pending += [(each, node) for each in inference.of(node)]
    return list(found)


def _given_to(inference: Inference, made: Fact) -> Iterator[ast.AST]:
    if made.sort is Sort.OBJECT and isinstance(made.node, ast.Call):
        yield from syntax.arguments(made.node)
    if made.sort is Sort.INSTANCE and isinstance(made.node, ast.ClassDef):
        for call in inference.sources.method_calls("__init__"):
            if syntax.is_within(call, [made.node]):
                yield from (each for each in syntax.arguments(call) if not isinstance(syntax.parent(each), ast.keyword))
    if library.role_of(made.name) is Role.MODEL:
        for call in (*inference.calls.on(made, "add"), *inference.calls.on(made, "add_loss")):
            yield from syntax.arguments(call)


def _behind(inference: Inference, node: ast.AST) -> Iterator[ast.AST]:
    """The expressions that a symbolic tensor of a functional model comes from."""
    match node:
        case ast.Name(ctx=ast.Load()):
            yield from syntax.reaching(node)
        case ast.arg() if isinstance(function := syntax.scope_of(node), syntax.Function):
            sites = (site.arguments or {} for site in inference.calls.uses(function).calls)
            yield from (given[node.arg] for given in sites if node.arg in given)
        case ast.Attribute(ctx=ast.Load()) if stores := inference.sources.attribute_stores(node.attr):
            yield from stores
        case ast.Name() | ast.Attribute(ctx=ast.Store()):
            statement = syntax.statement_of(node)
            yield getattr(statement, "value", None) or getattr(statement, "iter", statement)
        case ast.Call():
            for callee in inference.of(node.func):
                is_own = callee.sort is Sort.FUNCTION and isinstance(callee.node, syntax.Function)
                yield from calls.returned_values(callee.node) if is_own else [node.func]  # type: ignore[arg-type]
            yield from syntax.arguments(node)
        case _:
            yield from (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def keywords_of(part: Fact) -> set[str]:
    """The keywords of the call that made it. `**` counts as one."""
    is_call = part.sort is Sort.OBJECT and isinstance(part.node, ast.Call)
    return {each.arg or "**" for each in part.node.keywords} if is_call else set()  # type: ignore[union-attr]


def is_plain_optimizer(part: Fact) -> bool:
    """A stock optimizer that only applies its rule: no averaging, accumulation or loss scaling."""
    is_stock = part.sort is Sort.OBJECT and library.role_of(part.name) is Role.OPTIMIZER
    return is_stock and library.is_plain_part(part.name) and keywords_of(part) <= library.PLAIN_OPTIMIZER_KEYWORDS
