"""Removes the switch that turns tracing off."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from tflint_perf.analysis.domain.events import Compile, Event, RunEagerlySet, TracedCall
from tflint_perf.analysis.domain.objects import Class, Function, Instance, leaves
from tflint_perf.analysis.domain.values import Value
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import arguments, blocks, edits, invariance, layout, names, tracing
from tflint_perf.rewriting.effects import Code, risks
from tflint_perf.rewriting.effects.risks import Weight
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

_TRACED_METHODS = ("call", "__call__", "train_step", "test_step", "predict_step", "update_state", "result")
_IN_GENERAL = "Code that relied on running eagerly, such as `.numpy()` in a loss, then fails."


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    if diagnoses[0].facts.get("by_default"):
        return NoFix("the parameter's default should change, which its callers may rely on")
    events = [event for diagnosis in diagnoses for event in diagnosis.events]
    tree, call = events[0].site
    functions = list(_code_to_be_traced(program, events))
    code = Code(program, events, *(function.site for function in functions))
    found = risks.ranked(invariance.survey_of_calling(code, functions).risks)
    if needs := [risk for risk in found if risk.weight is Weight.BREAKS or risk.text == risks.NEEDS_A_VALUE.text]:
        return tracing.refusal(code, "the code that would be traced works only eagerly:", needs[0]._replace(advice=""))
    doubt = tracing.warning(code, [risk for risk in found if risk.weight is Weight.MAY_CHANGE])
    description = f"Turn tracing back on. {doubt or _IN_GENERAL}"
    if isinstance(events[0], Compile) and isinstance(call, cst.Call):
        if (flag := arguments.find(call, None, "run_eagerly")) is None:
            return NoFix("the flag is not an argument of this call")
        return edits.make_fix("unsafe", description, arguments.remove(tree, call, flag), tree)
    for holder in (above for above in tree.ancestors(call) if isinstance(above, cst.ClassDef)):
        if not names.bound(tree, *holder.body.body).isdisjoint(_TRACED_METHODS):
            return NoFix(f"`{holder.name.value}` switches tracing off for itself, so its code probably needs that")
    line = blocks.own_line(tree, call) if isinstance(events[0], RunEagerlySet) else blocks.call_statement(tree, call)
    if line is None or len(getattr(line.body[0], "targets", ())) > 1:
        return NoFix("it is not a statement of its own")
    return edits.make_fix("unsafe", description, [layout.delete(tree, line)], tree)


def _code_to_be_traced(program: Program, events: list[Event]) -> Iterator[Function]:
    models = [event.model for event in events if isinstance(event, RunEagerlySet)]
    compiles = [compiled for compiled in program.of(Compile) if compiled in events or compiled.model in models]
    for compiled in compiles or program.of(Compile):
        for value in (*compiled.model.parts(), *compiled.call.values):
            yield from _functions_in(value)
    for traced in () if compiles else program.of(TracedCall):
        yield from (activation.function for activation in traced.activations)


def _functions_in(value: Value) -> Iterator[Function]:
    for option in leaves(value):
        if isinstance(option, Function):
            yield option
        elif isinstance(option, Instance) and isinstance(option.cls, Class):
            yield from (method for name in _TRACED_METHODS if isinstance(method := option.cls.find(name), Function))
