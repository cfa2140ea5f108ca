"""`tflint-perf confirm`."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from tflint_perf.confirming import report
from tflint_perf.confirming.confirmation import FAILED, confirm
from tflint_perf.confirming.protocol import DEFAULT_STEPS, DEFAULT_TIMEOUT, RunRequest
from tflint_perf.confirming.session.process import find_python
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.frontends.cli import options
from tflint_perf.frontends.cli.messages import print_error, print_notes, print_warning
from tflint_perf.reporting.terminal import Style, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "This runs SCRIPT, with its writes sent to a scratch folder. Arguments after `--` go to SCRIPT."
    parser.add_argument("script", metavar="SCRIPT", type=Path, help="the script or notebook that trains")
    options.add_python_argument(parser)
    parser.add_argument(
        "--steps", metavar="N", type=_steps, default=DEFAULT_STEPS, help="steps for each loop (default: %(default)s)"
    )
    parser.add_argument(
        "--timeout", metavar="S", type=_seconds, default=DEFAULT_TIMEOUT, help="seconds in all (default: %(default).0f)"
    )
    parser.add_argument("--output-format", choices=("text", "concise", "json"), default="text", help="default: text")
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    request = RunRequest(find_python(args.python), args=args.script_args, steps=args.steps, timeout=args.timeout)
    config = options.config_from(args)
    engine = options.engine_from(args, config)
    subject = Subject(engine, args.script)
    print_notes(subject.report.notes)
    progress = Progress(sys.stderr, subject.name)
    try:
        confirmation = confirm(engine, config, subject, request, progress)
    finally:
        progress.clear()

    style = Style.for_stream(sys.stdout)
    if args.output_format == "json":
        sys.stdout.write(report.render_json(confirmation))
    else:
        render = report.render_text if args.output_format == "text" else report.render_concise
        sys.stdout.write(render(confirmation, style))
    sys.stdout.flush()
    trouble = None
    if not confirmation.crash_was_predicted:
        trouble = report.describe_trouble(confirmation.run, subject.name, adjustable=True)
    if trouble and confirmation.exit_status == FAILED:
        print_error(trouble)
    elif trouble:
        first, *rest = trouble.split("\n")
        print_warning(first)
        sys.stderr.writelines(f"{printable(line)}\n" for line in rest)
    return confirmation.exit_status


def _steps(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 1 or more")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return seconds
