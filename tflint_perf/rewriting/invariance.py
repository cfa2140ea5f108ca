"""Whether code means the same when it is evaluated once, or later, instead of where it stands."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from tflint_perf.analysis.domain.objects import Function
from tflint_perf.rewriting.effects import Code, risks, syntax
from tflint_perf.rewriting.effects.changes import Changes
from tflint_perf.rewriting.effects.facts import Fact, Frame, Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.survey import Place, Survey
from tflint_perf.rewriting.effects.timeline import Timeline

_ONCE_FOR_EACH_TRACE = {
    risk.text for risk in (risks.CHANGES_STATE, risks.PYTHON_RANDOM, risks.CLOCK, risks.MAKES_STATE, risks.PRINTS)
}


def survey_of(code: Code, nodes: Sequence[ast.AST]) -> Survey:
    """What some statements or expressions of one function do where they stand."""
    return Survey(code.inference).run(nodes, Frame(syntax.body_of(nodes[0])))


def survey_of_calling(code: Code, functions: Iterable[Function]) -> Survey:
    """What the functions do when TensorFlow calls them with tensors."""
    survey = Survey(code.inference)
    for node in (code.find(function.site) for function in dict.fromkeys(functions)):
        if isinstance(node, syntax.Function):
            owner = syntax.scope_of(node)
            instance = code.inference.calls.instance(owner) if isinstance(owner, ast.ClassDef) else None
            callee = Fact(Sort.FUNCTION, node=node, owner=instance if syntax.receiver_of(node) else None)
            if frame := code.inference.calls.frame_for(callee, None, None):
                survey.code.append(node)
                survey.visit_all(syntax.statements_of(node), Place(frame, node))
    return survey


def changed_by(survey: Survey, between: Sequence[ast.AST]) -> list[Risk]:
    """What the surveyed code reads and running `between` may change, the surest first."""
    return risks.ranked(Changes(survey, Timeline.over(survey.inference, between)).of_reads())


def lost_by_one_trace(code: Code, functions: Iterable[Function], call: ast.AST, loop: ast.AST | None) -> list[Risk]:
    """For functions that `call` now traces anew each time: what one trace, for each run of `loop`, would miss."""
    survey = survey_of_calling(code, functions)
    own = [risk for risk in survey.risks if risk.text in _ONCE_FOR_EACH_TRACE]
    changed = Changes(survey, Timeline(code.inference, call, loop)).risks()
    return risks.ranked(risk for risk in (*own, *changed) if risk.weight < Weight.UNPROVEN)
