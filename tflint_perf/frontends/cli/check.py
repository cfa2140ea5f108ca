"""`tflint-perf check`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine.places import documents_of
from tflint_perf.frontends.cli import inputs, options
from tflint_perf.frontends.cli.messages import print_hidden, print_notes, print_warning
from tflint_perf.frontends.cli.triage import baseline_from, triage
from tflint_perf.frontends.skipped import skip_notes
from tflint_perf.reporting import baseline, formats, statistics, text
from tflint_perf.reporting.terminal import Style


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_input_arguments(parser)
    options.add_report_arguments(parser)
    parser.add_argument(
        "--write-baseline", metavar="FILE", type=Path, help="accept all findings, and list them in FILE"
    )
    parser.add_argument("--statistics", action="store_true", help="count each rule's findings, and do not list them")
    parser.add_argument("--exit-zero", action="store_true", help="exit with 0 even if findings remain")
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.statistics and args.output_format in ("sarif", "github"):
        raise TflintPerfError(f"--statistics has no {args.output_format} form; use text or json")
    engine = options.engine_from(args)
    accepted = None if args.write_baseline else baseline_from(args)
    files = inputs.files_from(args, engine)
    if not files:
        print_warning("no Python file or notebook to check")
    report = engine.check(files, follow_trails=args.follow_trails)
    documents = documents_of(engine)
    findings, hidden, in_baseline = triage(engine, report.findings, accepted)
    print_notes([*skip_notes(engine, inputs.named_paths(args)), *report.notes])
    if args.write_baseline:
        baseline.write_baseline(args.write_baseline, findings, files, documents)
        print_notes([f"recorded {text.counted(len(findings), 'finding')} in {args.write_baseline}"])
        findings, in_baseline = [], len(findings)

    style = Style.for_stream(sys.stdout)
    if not args.statistics:
        sys.stdout.write(formats.render(args.output_format, findings, documents, style))
    elif args.output_format == "json":
        sys.stdout.write(statistics.render_json(findings))
    else:
        sys.stdout.write(statistics.render_table(findings, style))
    if args.output_format == "text":
        print(text.render_summary(findings, report.files_checked, in_baseline, style))
    print_hidden(hidden, sys.stdout if args.output_format == "text" else None)
    return 1 if findings and not args.exit_zero else 0
