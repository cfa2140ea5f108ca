"""Traces the function that holds the step, or the tensor part of it, or the step once for each model."""

from __future__ import annotations

import ast

import libcst as cst

from tflint_perf.analysis.domain.context import Activation, Site
from tflint_perf.analysis.domain.events import ApplyGradients
from tflint_perf.analysis.library_names import last
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import hoisting, names, owners, tracing
from tflint_perf.rewriting.effects import Code, library, risks, syntax
from tflint_perf.rewriting.tracing import Proposal
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

from . import extraction, region, step_loops


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    first = diagnoses[0].events[0]
    assert isinstance(first, ApplyGradients)
    if any(update.context.replica for update in program.at_same_place(first)):
        return NoFix("a strategy also runs this code, and cannot call a traced function that applies gradients")
    updates = [first, *(u for u in program.at_same_place(first) if u is not first and u.context.tracer is None)]
    updates = owners.sample(updates)
    code = Code(program, updates)
    eager = {update.site: update for update in program.of(ApplyGradients) if not update.context.tracer}
    others = [call for update in eager.values() for call in code.chain(update)]
    loops = {code.find(loop.site) for update in updates for loop in step_loops(update)}
    step = region.find(code, code.chain(first), others, {loop for loop in loops if loop})
    if not step and code.inference.is_exhausted:
        return NoFix("the step reaches more code than is checked; trace it by hand")
    if not step:
        return NoFix("the gradients are gathered apart from this update; make one function of the tape and the update")
    inside = [update for update in updates if any(syntax.is_within(call, step) for call in code.chain(update))]
    if any(step_loops(update) for update in updates if update not in inside):
        return NoFix("its callers differ, so no one function holds the whole step")
    return _best(code, step, inside).as_fix(code)


def _best(code: Code, step: list[ast.stmt], updates: list[ApplyGradients]) -> Proposal:
    body = syntax.body_of(step[0])
    holders = [one for update in updates for one in update.context.calls if code.find(one.function.site) is body]
    holders = list(dict.fromkeys(holders))
    loops = [code.find(loop.site) for update in updates for loop in step_loops(update)]
    own = [loop for loop in loops if loop and syntax.body_of(loop) is body]
    outermost = syntax.statement_of(min(own, key=syntax.start)) if own and len(own) == len(loops) else None
    places = {update.site: update for update in code.program.of(ApplyGradients)}
    calls = (call for update in places.values() for call in code.chain(update))
    is_alone = all(syntax.is_within(call, step) for call in calls if syntax.body_of(call) is body)
    part = extraction.extract(code, step, outermost, [code.chain(update)[:-1] for update in updates], is_alone=is_alone)
    if outermost is None:
        part = part._replace(risks=risks.ranked([*part.risks, *owners.seen(code.program, holders)]))
    node = holders[0].function.node if holders else None
    if own or not isinstance(node, cst.FunctionDef) or tracing.has_other_decorators(node):
        return part
    whole = tracing.decorate(code, holders)
    if not whole.breaks:
        return part if not part.breaks and part.concerns < whole.concerns else whole
    if not part.breaks:
        return part
    has_several = len({update.optimizer for update in updates}) > 1 or any(u.optimizer.varies_with for u in updates)
    separate = _one_for_each_caller(code, holders, updates) if has_several else None
    return separate if separate and not separate.breaks else part._replace(subject=whole.subject)


def _one_for_each_caller(code: Code, holders: list[Activation], updates: list[ApplyGradients]) -> Proposal | None:
    """A `tf.function` for each call of the step, made above the loops in which that call trains one model."""
    by_site: dict[Site, list[Activation]] = {}
    for holder in holders:
        by_site.setdefault(holder.call.site, []).append(holder)
    proposals, taken = [], set[str]()
    for site, calls in by_site.items():
        loops = [loop for u in updates if not set(calls).isdisjoint(u.context.calls) for loop in step_loops(u)]
        if not loops:
            continue
        loop, call = hoisting.outermost_loop(site, loops), code.find(site)
        if isinstance(loop, NoFix) or not isinstance(call, ast.Call) or (path := syntax.dotted(call.func)) is None:
            return None
        if hoisting.varying(site.tree, loop, [path]) or hoisting.unbound_above(site.tree, loop, [path]):
            return None
        step = last(path).strip("_")
        models = (last(syntax.dotted(each) or "") for each in call.args if len(by_site) > 1 and _is_a_model(code, each))
        taken.add(
            name := names.unused_name(
                site.tree, *(f"{model}_{step}" for model in models if model), f"traced_{step}", taken=taken
            )
        )
        proposals.append(tracing.wrap(code, calls, call.func, Site(site.tree, loop), name))
    found = risks.ranked(risk for proposal in proposals for risk in proposal.risks)
    action = "Trace the step with one `tf.function` for each model."
    return (
        Proposal("the step", action, found, [edit for proposal in proposals for edit in proposal.edits])
        if proposals
        else None
    )


def _is_a_model(code: Code, node: ast.AST) -> bool:
    return any(library.role_of(fact.name) is library.Role.MODEL for fact in code.of(node))
