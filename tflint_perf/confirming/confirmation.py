"""`confirm`: a verdict for each finding, and the mistakes that only the run saw."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflint_perf.confirming import judging, versions
from tflint_perf.confirming.protocol import (
    Cut,
    FunctionCall,
    IteratorDraw,
    Lines,
    Predict,
    RunRequest,
    Step,
    StrategyRun,
)
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verdicts import RuntimeFinding, Verdict, confirmed
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.source.suppression import is_suppressed

FAILED, INTERRUPTED = 2, 130
_PATIENCE = 15.0
"""Seconds for which each loop runs uncut in a second run, where a cut may have crashed the first."""


@dataclass(frozen=True)
class Judged:
    finding: Finding
    verdict: Verdict
    predicted: bool = True
    """False where only the run saw it."""


@dataclass(frozen=True)
class Confirmation:
    subject: Subject
    run: Run
    findings: list[Judged]

    @property
    def crash_was_predicted(self) -> bool:
        return any(each.verdict.explains_crash for each in self.findings)

    @property
    def saw_nothing(self) -> bool:
        """A TensorFlow script with no finding ran no model, as when it lacks its arguments."""
        calls = any(self.run.heard(kind) for kind in (Step, Predict, FunctionCall, StrategyRun, IteratorDraw))
        return self.run.ending == "finished" and bool(self.run.versions) and not (self.findings or calls)

    @property
    def exit_status(self) -> int:
        outcomes = {each.verdict.outcome for each in self.findings}
        if self.run.ending == "interrupted":
            return INTERRUPTED
        if "confirmed" in outcomes:
            return 1
        # After a cut, a crash may be our doing, and it matters only if it kept a finding from its verdict.
        harmless = self.run.ending == "crashed" and self.run.of(Cut) and "not-reached" not in outcomes
        if self.run.ending in ("crashed", "timed-out") and not harmless:
            return FAILED
        if self.saw_nothing:
            return FAILED
        return 1 if "not-reached" in outcomes else 0


def request_for(subject: Subject, request: RunRequest) -> RunRequest:
    return dataclasses.replace(
        request,
        script=subject.script,
        module=subject.entry.module,
        path=subject.entry.path,
        fallback_path=subject.entry.fallback_path,
        cells=subject.cells(),
        code={**subject.notebook_code(), **request.code},
        distributes=subject.distributes,
        detects_tpu=judging.detects_tpu([finding.code for finding in subject.report.findings]),
    )


def confirm(engine: Engine, subject: Subject, request: RunRequest, progress: RunListener) -> Confirmation:
    request = request_for(subject, request)
    run = smoke_run(request, judging.JudgingListener(_locations(subject), progress))
    subject = versions.subject_for(run, engine, subject)
    locations = _locations(subject)
    if _may_be_our_crash(run, locations):
        patient = dataclasses.replace(request, patience=_PATIENCE)
        again = smoke_run(patient, judging.JudgingListener(locations, progress))
        run = run if again.ending == "timed-out" else again
    return Confirmation(subject, run, judge_all(engine, subject, run))


def _locations(subject: Subject) -> list[tuple[str, FindingLocation]]:
    return [(finding.code, subject.location(finding)) for finding in subject.report.findings]


def _may_be_our_crash(run: Run, locations: Sequence[tuple[str, FindingLocation]]) -> bool:
    """Whether the script crashed after a cut, before the run had shown what it was made for."""
    if run.ending != "crashed" or not run.of(Cut) or run.denied:
        return False
    verdicts = [judging.judge(code, location, run) for code, location in locations]
    is_open = not verdicts or any(verdict.outcome == "not-reached" for verdict in verdicts)
    return is_open and not any(verdict.explains_crash for verdict in verdicts)


def judge_all(engine: Engine, subject: Subject, run: Run) -> list[Judged]:
    judged = [Judged(each, judging.judge(each.code, subject.location(each), run)) for each in subject.report.findings]
    return sorted([*judged, *_missed(engine, subject, run)], key=lambda each: each.finding.order)


def _missed(engine: Engine, subject: Subject, run: Run) -> Iterator[Judged]:
    observed = [(rule, seen) for rule in all_rules() for seen in judging.runtime_findings(rule.code, run)]
    if not observed:
        return
    known = [
        (each.code, subject.location(each).span) for each in (*subject.report.findings, *subject.report.suppressed)
    ]
    known += [(code, Lines(path.resolve(), line, line)) for code, path, line in engine.switched_sites(subject.script)]
    for rule, seen in observed:
        stack = seen.event.stack
        document = subject.documents.get(stack[0].path)
        if document is None or any(code == rule.code and any(map(site.overlaps, stack)) for code, site in known):
            continue
        finding, settings = _finding(rule, seen, subject), engine.config.settings_for(document.path)
        wanted = rule.code in settings.codes and not settings.is_ignored(document.path, rule.code)
        if wanted and not settings.is_excluded(document.path) and not is_suppressed(document, finding):
            known.append((rule.code, stack[0]))
            verdict = confirmed(seen.evidence, explains_crash=seen.explains_crash)
            yield Judged(finding, verdict, predicted=False)


def _finding(rule: Rule, seen: RuntimeFinding, subject: Subject) -> Finding:
    site = seen.event.stack[0]
    document = subject.documents[site.path]
    cell, line = document.locate(site.line)
    last_line = document.locate(site.last_line)[1]
    text = document.line_text(cell, line)
    return Finding(
        code=rule.code,
        rule=rule.name,
        message=f"{rule.summary} `tflint-perf explain {rule.code}` says what to do instead.",
        path=document.path,
        cell=cell,
        line=line,
        column=len(text) - len(text.lstrip()) + 1,
        end_line=last_line,
        end_column=len(document.line_text(cell, last_line).rstrip()) + 1,
    )
