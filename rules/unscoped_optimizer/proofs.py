"""What the whole program must show before an optimizer's statement can safely enter a scope, or run later."""

from __future__ import annotations

import ast
from collections.abc import Container, Sequence

from tflint_perf.rewriting import invariance
from tflint_perf.rewriting.effects import Code, library, risks, syntax
from tflint_perf.rewriting.effects.facts import Fact, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Risk, Weight

_PLAIN_METHODS = library.READING_METHODS | {"lower", "upper", "strip", "startswith", "endswith", "compile", "pop"}


def makes_only_optimizers(code: Code, moved: ast.AST, makers: Container[ast.AST | None]) -> bool:
    """Whether no other variable can be made. `makers` are the calls that were seen to make optimizers."""
    survey = invariance.survey_of(code, [moved])
    bodies = (syntax.statements_of(part) if isinstance(part, syntax.Function) else [part] for part in survey.code)
    calls = (node for body in bodies for node in syntax.walk(*body) if isinstance(node, ast.Call))
    callees = code.inference.calls.callees
    return all(
        (call in makers and not any(f.sort is Sort.FUNCTION for f in callees(call, None)))
        or all(map(_makes_no_variable, callees(call, None)))
        for call in calls
    )


def _makes_no_variable(callee: Fact) -> bool:
    if callee.sort is Sort.LIBRARY:
        is_python = callee.name.startswith(("builtins.", "math.", "numpy.", "logging.", "absl.logging.", "os."))
        is_plain = library.role_of(callee.name) in (Role.OPTIMIZER, Role.SETTING, Role.LOSS) or library.is_pure_op(
            callee.name
        )
        return is_python or is_plain
    return callee.sort is Sort.FUNCTION or (callee.sort is Sort.METHOD and callee.name in (*_PLAIN_METHODS, "__init__"))


def changed_on_the_way(code: Code, moved: ast.AST, passed: Sequence[ast.AST]) -> list[Risk]:
    """What the statement reads that those it passes may change."""
    survey = invariance.survey_of(code, [moved])
    in_order = (risks.PYTHON_RANDOM.text, risks.CHANGES_STATE.text, risks.CLOCK.text)
    own = [
        Risk("", Weight.MAY_CHANGE, subject=risks.spelled(r.node))
        for r in survey.risks
        if r.text in in_order and r.node
    ]
    return [*invariance.changed_by(survey, passed), *own]
