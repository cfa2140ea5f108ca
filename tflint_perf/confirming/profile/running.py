"""`profile`: runs a script under `confirm`'s guards, for a few seconds of steady state in each phase."""

from __future__ import annotations

import dataclasses
import re

from tflint_perf.confirming import versions
from tflint_perf.confirming.confirmation import judge_all, request_for
from tflint_perf.confirming.profile.assembly import assemble
from tflint_perf.confirming.profile.results import Profile
from tflint_perf.confirming.protocol import Recording, RunRequest
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.engine import Engine

DEFAULT_SECONDS = 3.0
_ACCELERATOR = re.compile(r"[GT]PU|\b[gt]pus?\b|Strategy")
_NOT_ABOUT_DEVICES = ("ModuleNotFoundError", "ImportError", "FileNotFoundError", "NameError", "SyntaxError")


def profile(engine: Engine, subject: Subject, request: RunRequest, progress: RunListener) -> Profile:
    """Made-up devices distort timings, so the script gets them only once it has failed on the real ones."""
    request = dataclasses.replace(request_for(subject, request), shorten=False)
    run = smoke_run(dataclasses.replace(request, simulates_devices=False), progress)
    if _may_lack_a_device(run, subject):
        run = smoke_run(dataclasses.replace(request, timeout=request.timeout - run.seconds, detects_tpu=True), progress)
    subject = versions.subject_for(run, engine, subject)
    return assemble(subject, run, _recording(run), judge_all(engine, subject, run))


def _recording(run: Run) -> Recording | None:
    """The run sends one every second, in case it is killed."""
    return next(reversed(run.of(Recording)), None)


def _may_lack_a_device(run: Run, subject: Subject) -> bool:
    recording = _recording(run)
    if run.ending not in ("crashed", "finished") or (recording and any(site.calls for site in recording.sites)):
        return False
    if not run.versions or (run.crash and run.crash.error in _NOT_ABOUT_DEVICES):
        return False
    return any(_ACCELERATOR.search(document.code) for document in subject.documents.values())
