"""Hands the verifier rewrites that no rule would offer."""

import dataclasses

from tflint_perf.confirming.protocol import RunRequest
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.verifier import Verifier
from tflint_perf.core.findings import Finding, Report
from tflint_perf.engine import Engine
from tflint_perf.fixing import Change, Plan
from tflint_perf.settings import Config


def finding_at(script, code, words):
    """A finding that spans the line which holds `words`."""
    number, line = next(each for each in enumerate(script.read_text().splitlines(), 1) if words in each[1])
    return Finding(code, "", "", script, None, number, 1, number, len(line) + 1)


def verifier_for(script, rewrites, python):
    """`rewrites` has, for each finding, the text to replace and its replacement."""
    engine = Engine(Config())
    subject = Subject(engine, script)
    subject.report = dataclasses.replace(subject.report, findings=tuple(rewrites))

    def planner(is_chosen):
        fixed, text = tuple(filter(is_chosen, rewrites)), script.read_text()
        for finding in fixed:
            assert rewrites[finding][0] in text
            text = text.replace(*rewrites[finding])
        changes = (Change(script, script.read_bytes(), text.encode(), script),) if fixed else ()
        return Plan(changes, subject.report, fixed, Report(()))

    return Verifier(engine, planner, Revision.original(subject, RunRequest(python, steps=10), Progress(None)))
