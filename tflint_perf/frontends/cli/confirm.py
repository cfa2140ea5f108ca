"""`tflint-perf confirm`."""

from __future__ import annotations

import argparse
import dataclasses
import sys

from tflint_perf.confirming import report
from tflint_perf.confirming.confirmation import FAILED, confirm
from tflint_perf.confirming.protocol import DEFAULT_STEPS
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.trouble import describe_trouble
from tflint_perf.frontends.cli import options, run_options, running
from tflint_perf.frontends.cli.messages import print_error, print_notes
from tflint_perf.reporting.terminal import Style


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run_options.add_script_argument(parser)
    run_options.add_run_arguments(parser)
    parser.add_argument(
        "--steps",
        metavar="N",
        type=run_options.steps,
        default=DEFAULT_STEPS,
        help="steps for each loop (default: %(default)s)",
    )
    parser.add_argument("--output-format", choices=("text", "concise", "json"), default="text", help="default: text")
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    engine = options.engine_from(args)
    subject, request = running.program_from(args, engine, args.script)
    request = dataclasses.replace(request, steps=args.steps)
    print_notes(subject.report.notes)
    progress = Progress(sys.stderr, subject.name)
    try:
        confirmation = confirm(engine, subject, request, progress)
    finally:
        progress.clear()

    style = Style.for_stream(sys.stdout)
    if args.output_format == "json":
        sys.stdout.write(report.render_json(confirmation))
    else:
        render = report.render_text if args.output_format == "text" else report.render_concise
        sys.stdout.write(render(confirmation, style))
    sys.stdout.flush()
    running.print_run_notes(confirmation.run)
    trouble = None
    if confirmation.saw_nothing:
        trouble = "the script ended without a step. If it needs arguments to train, give them after `--`."
    elif not confirmation.crash_was_predicted:
        trouble = describe_trouble(confirmation.run, subject.name, length_option="--steps")
    if trouble and confirmation.exit_status == FAILED:
        print_error(trouble)
    elif trouble:
        running.print_trouble_as_warning(trouble)
    return confirmation.exit_status
