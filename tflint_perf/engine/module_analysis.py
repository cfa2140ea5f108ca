"""Analyses one entry module and turns the rules' diagnoses into findings."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import libcst as cst

from tflint_perf.analysis import effects, entry_points
from tflint_perf.analysis.demand import widened
from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.objects import DefinitionKey
from tflint_perf.analysis.interpreter.pruning import Demand
from tflint_perf.analysis.interpreter.trace import Trace
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Finding, Fix, TrailStep
from tflint_perf.engine.memory import collection_paused
from tflint_perf.engine.prefilter import ModulePlan
from tflint_perf.engine.results import Candidate, Dependencies, ModuleResult, unreadable
from tflint_perf.engine.sources import ProjectSources
from tflint_perf.engine.stack import run_on_a_deep_stack
from tflint_perf.engine.workspace import Workspace
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix, Step, Switched
from tflint_perf.rule_api.impact import Rating, group_of, rate
from tflint_perf.rule_api.rule import Rule
from tflint_perf.source.document import UnreadableSource

_MAX_TRAIL = 8


def analyse(workspace: Workspace, module: Path, plan: ModulePlan) -> tuple[ModuleResult, Dependencies]:
    result, sources = ModuleResult(), ProjectSources(workspace, module)
    try:
        with collection_paused():
            run_on_a_deep_stack(lambda: _analyse_into(result, sources, plan))
    except RecursionError:
        result.notes.append((module, 1, "the code nests too deeply, and its analysis was cut short"))
    for finding, _ in result.candidates:
        edits = finding.fix.edits if finding.fix else ()
        sources.whole_files.update([finding.path], [step.path for step in finding.trail], [edit.path for edit in edits])
    sources.whole_files.update([path for _, path, _ in result.switched], [path for path, _, _ in result.notes])
    project = workspace.project
    reach = project.component(module).reach
    result.outside_imports = sorted(path for path in sources.modules if not project.component(path).bit & reach)
    return result, sources.dependencies(has_positions=bool(result.candidates))


def _interpret(
    sources: ProjectSources, plan: ModulePlan
) -> tuple[Trace, Program, dict[Rule, list[Diagnosis | Switched]]]:
    """Repeats until no skipped call matters to what the rules say. Each round follows more, so it ends."""
    places = {name: position for position, name in enumerate(plan.entry_points)}
    demand = Demand()
    for done in itertools.count(1):
        focus = plan.focus(demand.met)
        trace = entry_points.run(sources, entry_points.Job(sources.entry_module, places, focus, plan.causes), demand)
        program = Program(trace.events, sources)
        outcomes = {rule: list(rule.check(program)) for rule in plan.rules}
        said = [outcome for each in outcomes.values() for outcome in each]
        events = (event for outcome in said if isinstance(outcome, Diagnosis) for event in outcome.events)
        wider = widened(demand, trace, focus, (*(outcome.call for outcome in said), *events))
        is_same_focus = plan.focus(wider.met).signals == focus.signals
        # A run that was cut short has left its note, and is worth repeating only to check what it found.
        is_cut_short = trace.bounds_hit and (done > 2 or not any(isinstance(each, Diagnosis) for each in said))
        if (is_same_focus and wider._replace(met=demand.met) == demand) or (is_cut_short and demand.met):
            break
        demand = wider
    return trace, program, outcomes


def _analyse_into(result: ModuleResult, sources: ProjectSources, plan: ModulePlan) -> None:
    trace, program, outcomes = _interpret(sources, plan)
    for rule, said in outcomes.items():
        by_place: dict[Site, list[Diagnosis]] = defaultdict(list)
        for outcome in said:
            site = outcome.call.site
            if isinstance(outcome, Switched):
                result.switched.append((rule.code, site.tree.path, _extent(site)[0]))
            else:
                by_place[site].append(outcome)
        for diagnoses in by_place.values():
            result.candidates += _candidates(rule, program, diagnoses)
    for path, error in trace.unreadable.items():
        file = sources.project.file(path)
        cell, line = (None, error.line) if file.load_error else file.document.locate(error.line)
        result.candidates.append(Candidate(unreadable(path, cell, line, error.column, error.cause), ()))
    result.switched = list(dict.fromkeys(result.switched))
    result.called = sorted(_function_key(key) for key in trace.called if _may_be_an_entry_point(sources, key, plan))
    result.notes += [(site.tree.path, _extent(site)[0], bound) for bound, site in trace.bounds_hit.items()]


def _may_be_an_entry_point(sources: ProjectSources, function: DefinitionKey, plan: ModulePlan) -> bool:
    """Only for those does anything ask whether they are really called."""
    summary = sources.summary(function)
    return summary is None or bool((summary | effects.named(summary)) & plan.focus().anywhere)


def _function_key(function: DefinitionKey) -> str:
    return f"{function[0]}:{function[1]}"


def _candidates(rule: Rule, program: Program, diagnoses: list[Diagnosis]) -> Iterator[Candidate]:
    worst_of_each: dict[tuple[str, ...], tuple[Diagnosis, Rating]] = {}
    for diagnosis in diagnoses:
        contexts = [diagnosis.call.context, *(event.context for event in diagnosis.events)]
        assumed = sorted({_function_key(entry.identity) for context in contexts for entry in context.entry_points})
        rating = rate(diagnosis.cost or rule.cost, diagnosis.call.context, program)
        if (known := worst_of_each.get(tuple(assumed))) is None or rating.rank > known[1].rank:
            worst_of_each[tuple(assumed)] = (diagnosis, rating)
    fix = _plan_fix(rule, program, diagnoses)
    for assumptions, (diagnosis, rating) in worst_of_each.items():
        yield Candidate(_finding(rule, diagnosis, rating, fix), assumptions)


def _plan_fix(rule: Rule, program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    if (plan := rule.planner) is None:
        return NoFix("no mechanical rewrite is known to keep the program's meaning")
    try:
        return plan(program, diagnoses)
    except UnreadableSource as error:
        return NoFix(f"the code around it cannot be parsed: {error.cause}")


def _finding(rule: Rule, diagnosis: Diagnosis, rating: Rating, fix: Fix | NoFix) -> Finding:
    site = diagnosis.call.site
    line, column, end_line, end_column = _extent(site)
    cell, line_in_cell = site.tree.document.locate(line)
    return Finding(
        rule.code,
        rule.name,
        diagnosis.message,
        site.tree.path,
        cell,
        line_in_cell,
        column + 1,
        line_in_cell + end_line - line,
        end_column + 1,
        _trail(diagnosis.trail, site),
        fix if isinstance(fix, Fix) else None,
        fix.reason if isinstance(fix, NoFix) else None,
        dict(diagnosis.facts),
        *rating,
        group_of(diagnosis.call.context),
    )


def _trail(steps: Sequence[Step], finding: Site) -> tuple[TrailStep, ...]:
    distinct = {site: note for site, note in reversed(steps) if site != finding}
    ordered = list(dict.fromkeys(site for site, _ in steps if site in distinct))
    trail = []
    for site in ordered[: _MAX_TRAIL - 2] + ordered[_MAX_TRAIL - 2 :][-2:]:
        line, column, _, _ = _extent(site)
        trail.append(TrailStep(site.tree.path, *site.tree.document.locate(line), column + 1, distinct[site]))
    return tuple(trail)


def _extent(site: Site) -> tuple[int, int, int, int]:
    """The part of a node to point at: a loop's header, and only its own link of a chain laid out over lines."""
    tree, node = site
    start = end = tree.span(node)
    if isinstance(node, cst.For):
        end = tree.span(node.iter)
    elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
        name = tree.span(node.func.attr)
        is_chain = any(isinstance(part, cst.Call) for part in tree.walk(node.func.value))
        start = name if is_chain and name.line != start.line else start
    return start.line, start.column, end.end_line, end.end_column
