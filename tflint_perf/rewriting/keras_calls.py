"""What the syntax proves about a call of a Keras model's method."""

from __future__ import annotations

import ast

from tflint_perf.rewriting.effects import Code, facts, library
from tflint_perf.rewriting.effects.facts import Facts, Sort
from tflint_perf.rewriting.effects.library import Role


def receiver(call: ast.Call) -> ast.expr:
    return call.func.value if isinstance(call.func, ast.Attribute) else call.func


def may_be_its_model(code: Code, call: ast.Call, node: ast.AST) -> bool:
    """Whether `node` cannot be told apart from the model that `call` is made on."""
    own, other = code.of(receiver(call)), code.of(node)
    if facts.may_be(other, *facts.OPAQUE):
        return True
    if facts.may_be(own, *facts.OPAQUE):
        return any(library.role_of(fact.name) is Role.MODEL for fact in other)
    return any(code.inference.calls.may_be_same(one, fact) for one in own for fact in other)


def compiles(code: Code, call: ast.Call) -> list[ast.Call]:
    """Every `compile` that may be of the same model."""
    return [each for each in code.sources.method_calls("compile") if may_be_its_model(code, call, receiver(each))]


def converted_by_keras(data: Facts) -> str | None:
    """The kind of input, if it is one that `fit` and `predict` convert, and the methods for one batch do not."""
    for fact in data:
        if fact.sort is Sort.OBJECT and library.role_of(fact.name) is Role.SPARSE:
            return "a SciPy sparse matrix"
    return None
