"""Analyses one root module and turns the rules' diagnoses into findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import libcst as cst

from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.analysis.interpreter import entry_points
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Finding, Fix, TrailStep
from tflint_perf.engine.memory import collection_paused
from tflint_perf.engine.results import Candidate, RootResult, unreadable
from tflint_perf.engine.sources import ProjectSources
from tflint_perf.engine.stack import run_on_a_deep_stack
from tflint_perf.project.words import WORDS
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix, Step, Switched
from tflint_perf.rule_api.rule import Rule
from tflint_perf.source.document import UnreadableSource

_MAX_TRAIL = 8


def analyse(sources: ProjectSources, rules: Sequence[Rule]) -> RootResult:
    result = RootResult()
    try:
        with collection_paused():
            run_on_a_deep_stack(lambda: _analyse_into(result, sources, rules))
    except RecursionError:
        result.notes.append((sources.root, 1, "the code nests too deeply, and its analysis was cut short"))
    result.read, result.asked = sorted(sources.read), sorted(sources.answers)
    return result


def _analyse_into(result: RootResult, sources: ProjectSources, rules: Sequence[Rule]) -> None:
    triggers = frozenset(trigger for rule in rules for words in WORDS.get(rule.code, ()) for trigger in words.triggers)
    machine = entry_points.run(sources, sources.root, sources.plan.entries, triggers)
    program = Program(machine.events, sources.target)
    for rule in rules:
        by_place: dict[Site, list[Diagnosis]] = defaultdict(list)
        for outcome in rule.check(program):
            site = outcome.call.site
            if isinstance(outcome, Switched):
                result.switched.append((rule.code, site.tree.path, _extent(site)[0]))
            else:
                by_place[site].append(outcome)
        for diagnoses in by_place.values():
            result.candidates += _candidates(rule, program, diagnoses)
    for path, error in machine.unreadable.items():
        file = sources.project.file(path)
        cell, line = (None, error.line) if file.load_error else file.document.locate(error.line)
        result.candidates.append(Candidate(unreadable(path, cell, line, error.column, error.cause), ()))
    result.called = sorted(map(_function_key, machine.entered.values()))
    result.notes += [(site.tree.path, _extent(site)[0], bound) for bound, site in machine.bounds_hit.items()]


def _function_key(function: Function) -> str:
    return f"{function.tree.path}:{function.qualified_name}"


def _candidates(rule: Rule, program: Program, diagnoses: list[Diagnosis]) -> Iterator[Candidate]:
    first_of_each: dict[tuple[str, ...], Diagnosis] = {}
    for diagnosis in diagnoses:
        contexts = [diagnosis.call.context, *(event.context for event in diagnosis.events)]
        assumed = sorted({_function_key(entry) for context in contexts for entry in context.entry_points})
        first_of_each.setdefault(tuple(assumed), diagnosis)
    fix = _plan_fix(rule, program, diagnoses)
    for assumptions, diagnosis in first_of_each.items():
        yield Candidate(_finding(rule, diagnosis, fix), assumptions)


def _plan_fix(rule: Rule, program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    module = rule.part("fix")
    if module is None:
        return NoFix("no mechanical rewrite is known to keep the program's meaning")
    try:
        planned: Fix | NoFix = module.plan(program, diagnoses)
    except UnreadableSource as error:
        return NoFix(f"the code around it cannot be parsed: {error.cause}")
    return planned


def _finding(rule: Rule, diagnosis: Diagnosis, fix: Fix | NoFix) -> Finding:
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
