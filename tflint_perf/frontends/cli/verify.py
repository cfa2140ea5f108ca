"""The `--verify` part of `tflint-perf fix`."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.confirming import versions
from tflint_perf.confirming.session import signals
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verify import report
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.trials import DEFAULT_STEPS
from tflint_perf.confirming.verify.verifier import Verifier
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.fixing import Plan, is_safe, plan_fixes
from tflint_perf.frontends.cli import inputs, running
from tflint_perf.frontends.cli.messages import print_error, print_notes
from tflint_perf.frontends.cli.triage import outside_baseline
from tflint_perf.reporting.terminal import Style


class Verified(NamedTuple):
    engine: Engine
    """The one that made the plan."""
    files: Sequence[Path]
    plan: Plan
    was_interrupted: bool


def verify(args: argparse.Namespace, engine: Engine) -> Verified:
    """Tries the fixes and prints the answer for each."""
    subject, request = running.program_from(args, engine, args.verify if isinstance(args.verify, Path) else None)
    files = inputs.files_from(args, engine) if args.paths else subject.files
    print_notes(engine.check(files, follow_trails=args.follow_trails).notes)
    progress = Progress(sys.stderr, subject.name)
    original = Revision.original(subject, dataclasses.replace(request, steps=args.steps or DEFAULT_STEPS), progress)
    # Stdout is kept for the patch, or for the findings in a format that a program reads.
    stream = sys.stdout if args.output_format == "text" and not args.diff else sys.stderr
    style, verifier, kept = Style.for_stream(stream), None, 0
    try:
        with signals.as_interrupts():
            candidates = _candidates(args, engine, files)
            if candidates or any(_candidates(args, each, files) for each in versions.likely_engines(engine)):
                engine = versions.engine_for(original.trial.run, engine)
                original.subject, candidates = Subject(engine, subject.entry), _candidates(args, engine, files)
                progress.clear()
                running.print_run_notes(original.trial.run)
            planner = functools.partial(plan_fixes, engine, files, unsafe=args.unsafe, follow_trails=args.follow_trails)
            verifier = Verifier(engine, lambda only: planner(only=only), original, accept_changes=args.accept_changes)
            for outcome in verifier.verify(candidates) if candidates else ():
                kept += outcome.is_kept
                progress.clear()
                print(report.render_outcome(outcome, style), "", sep="\n", file=stream, flush=True)
    except KeyboardInterrupt:
        progress.clear()
        if verifier is None or not verifier.final_plan().changes:
            print_error("interrupted; no file was changed")
            raise
        print_error("interrupted; only the fixes that had their answer are kept")
        return Verified(engine, files, verifier.final_plan(), was_interrupted=True)
    finally:
        progress.clear()
    if candidates:
        print(report.render_summary(verifier, style, has_kept=bool(kept)), "", sep="\n", file=stream)
    return Verified(engine, files, verifier.final_plan(), was_interrupted=False)


def _candidates(args: argparse.Namespace, engine: Engine, files: Sequence[Path]) -> list[Finding]:
    findings = outside_baseline(args, engine, engine.check(files, follow_trails=args.follow_trails).findings)
    return [each for each in findings if each.fix and (args.unsafe or is_safe(each))]
