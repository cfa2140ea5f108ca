"""`tflint-perf profile`."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
from pathlib import Path

from tflint_perf.confirming.confirmation import FAILED, INTERRUPTED
from tflint_perf.confirming.profile import page, saved, text
from tflint_perf.confirming.profile.comparison import compare
from tflint_perf.confirming.profile.results import Profile
from tflint_perf.confirming.profile.running import DEFAULT_SECONDS, profile
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.trouble import describe_trouble
from tflint_perf.core.paths import display_path
from tflint_perf.frontends.cli import options, run_options, running
from tflint_perf.frontends.cli.messages import print_error, print_notes, print_warning
from tflint_perf.reporting.terminal import Style


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run_options.add_script_argument(parser)
    run_options.add_run_arguments(parser)
    parser.add_argument(
        "--seconds",
        metavar="S",
        type=run_options.seconds,
        default=DEFAULT_SECONDS,
        help="steady state to measure in each phase (default: %(default).0f)",
    )
    parser.add_argument("--output-format", choices=("text", "json", "html"), default="text", help="default: text")
    parser.add_argument("--compare", metavar="OLD.json", type=Path, help="show what changed since this saved profile")
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    old = args.compare and saved.load(args.compare)
    engine = options.engine_from(args)
    subject, request = running.program_from(args, engine, args.script)
    request = dataclasses.replace(request, profile_seconds=args.seconds)
    print_notes(subject.report.notes)
    progress = Progress(sys.stderr, subject.name)
    progress.label = "profile"
    try:
        result = profile(engine, subject, request, progress)
    finally:
        progress.clear()
    result = dataclasses.replace(result, program=_program(args))
    sys.stdout.write(_render(result, old, args.output_format, subject))
    sys.stdout.flush()
    running.print_run_notes(result.run)
    return _conclude(result, subject)


def _program(args: argparse.Namespace) -> list[str]:
    return [
        *(["-m", args.module] if args.module else [str(args.script)]),
        *(["--python", args.python] if args.python else []),
        *(["--", *args.script_args] if args.script_args else []),
    ]


def _render(result: Profile, old: saved.SavedProfile | None, output_format: str, subject: Subject) -> str:
    data = saved.to_json(result)
    comparison = compare(old, saved.from_json(data)) if old and result.step_seconds else None
    if output_format == "json":
        return json.dumps({**data, "comparison": comparison and comparison.to_json()}, indent=2) + "\n"
    if output_format == "html":
        return page.render_page(result, display_path(subject.script), comparison)
    return text.render(result, Style.for_stream(sys.stdout), comparison, sys.stdout.encoding)


def _conclude(result: Profile, subject: Subject) -> int:
    """Says why the script stopped, if it did, and gives the exit status."""
    if result.run.ending == "interrupted":
        print_warning("interrupted; the profile rests on what had been measured")
        return INTERRUPTED
    trouble = describe_trouble(result.run, subject.name, length_option="--seconds")
    if not result.costs:
        print_error(trouble or "the script ended before any model had run twice, so nothing was measured")
        return FAILED
    if trouble:
        running.print_trouble_as_warning(f"the profile is incomplete, because {trouble}")
    return 0
