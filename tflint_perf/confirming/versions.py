"""Checks a program again for the TensorFlow that really ran it."""

from __future__ import annotations

import copy
import dataclasses
import re
from pathlib import Path

from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.core.findings import Finding
from tflint_perf.core.target import Target
from tflint_perf.engine import Engine
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings import Config, Options

_RUNNABLE = (Target((2, 15), (2, 15)), Target((2, 16)))
"""With Keras 2, and with Keras 3."""


class _Pinned(Config):
    def __init__(self, options: Options, target: Target) -> None:
        super().__init__(options)
        self._target = target

    def target_for(self, path: Path) -> Target:
        return self._target


def engine_for(run: Run, engine: Engine) -> Engine:
    """`engine` itself where the version is unknown, or where the command line names one."""
    found = re.match(r"(\d+)\.(\d+)", run.versions.get("TensorFlow", ""))
    if found is None or engine.config.options.tensorflow_version:
        return engine
    release = int(found[1]), int(found[2])
    return Engine(_Pinned(engine.config.options, Target(release, release, legacy_keras="tf-keras" in run.versions)))


def likely_engines(engine: Engine) -> list[Engine]:
    """For what may turn out to run the program, whatever its project declares."""
    options = engine.config.options
    return [] if options.tensorflow_version else [Engine(_Pinned(options, target)) for target in _RUNNABLE]


def subject_for(run: Run, engine: Engine, subject: Subject) -> Subject:
    """With the findings for the TensorFlow that ran. One that only the first check had stays, without its fix."""
    pinned = engine_for(run, engine)
    if pinned is engine:
        return subject
    report = pinned.check(subject.files)

    def withdrawn(finding: Finding) -> Finding:
        summary = next(rule.summary for rule in all_rules() if rule.code == finding.code)
        message = f"{summary} For TensorFlow {run.versions['TensorFlow']}, the check does not report this line."
        return dataclasses.replace(finding, message=message, fix=None, no_fix_reason=None)

    found = {each.order for each in report.findings}
    findings = (*report.findings, *(withdrawn(each) for each in subject.report.findings if each.order not in found))
    suppressed = (*report.suppressed, *subject.report.suppressed)
    revised = copy.copy(subject)
    revised.report = dataclasses.replace(subject.report, findings=findings, suppressed=suppressed)
    return revised
