"""The `--verify` part of `tflint-perf fix`."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Sequence
from pathlib import Path

from tflint_perf.confirming import report
from tflint_perf.confirming.protocol import RunRequest
from tflint_perf.confirming.session.process import find_python
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.verify.revisions import Revision
from tflint_perf.confirming.verify.verifier import Verifier
from tflint_perf.engine import Engine
from tflint_perf.fixing import Plan, is_safe, plan_fixes
from tflint_perf.frontends.cli import inputs, options
from tflint_perf.frontends.cli.messages import print_notes
from tflint_perf.reporting.terminal import Style
from tflint_perf.settings import Config


def verified_plan(args: argparse.Namespace, config: Config, engine: Engine) -> tuple[Sequence[Path], Plan]:
    """Tries each fix and prints its outcome. Returns the files being fixed, and the plan of the fixes that held."""
    request = RunRequest(find_python(args.python), args=args.script_args)
    subject = Subject(engine, args.verify)
    files = inputs.files_from(args, config, engine) if args.paths else subject.files
    found = engine.check(files, follow_trails=args.follow_trails)
    print_notes(found.notes)
    findings = options.outside_baseline(args, engine, found.findings)
    candidates = [each for each in findings if each.fix and (args.unsafe or is_safe(each))]

    progress = Progress(sys.stderr, subject.name)
    planner = functools.partial(plan_fixes, engine, files, unsafe=args.unsafe, follow_trails=args.follow_trails)
    verifier = Verifier(engine, lambda only: planner(only=only), Revision(subject, request, progress), progress)
    # Stdout is kept for the patch, or for the findings in a format that a program reads.
    stream = sys.stdout if args.output_format == "text" and not args.diff else sys.stderr
    try:
        for finding, outcome in verifier.verify(candidates):
            progress.clear()
            print(report.render_outcome(finding, outcome, Style.for_stream(stream)), "", sep="\n", file=stream)
            stream.flush()
    finally:
        progress.clear()
    if verifier.has_run:
        print(*report.describe_setting(verifier.original.trial.run), "", sep="\n", file=stream)
    return files, verifier.final_plan()
