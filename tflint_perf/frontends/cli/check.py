"""`tflint-perf check`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tflint_perf.engine.places import documents_of
from tflint_perf.frontends.cli import inputs, options
from tflint_perf.frontends.cli.messages import print_notes, print_warning
from tflint_perf.frontends.skipped import skip_notes
from tflint_perf.reporting import baseline, formats, text
from tflint_perf.reporting.terminal import Style


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_input_arguments(parser)
    options.add_report_arguments(parser)
    parser.add_argument(
        "--write-baseline", metavar="FILE", type=Path, help="accept all findings, and list them in FILE"
    )
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config = options.config_from(args)
    engine = options.engine_from(args, config)
    accepted = baseline.read_baseline(args.baseline) if args.baseline and not args.write_baseline else []
    files = inputs.files_from(args, config, engine)
    if not files:
        print_warning("no Python file or notebook to check")
    report = engine.check(files, follow_trails=args.follow_trails)
    documents, findings = documents_of(engine), list(report.findings)
    print_notes([*skip_notes(engine, inputs.named_paths(args)), *report.notes])
    if args.write_baseline:
        baseline.write_baseline(args.write_baseline, findings, files, documents)
        print_notes([f"recorded {text.counted(len(findings), 'finding')} in {args.write_baseline}"])
        findings = []
    elif accepted:
        findings = baseline.new_findings(findings, accepted, args.baseline, documents)

    style = Style.for_stream(sys.stdout)
    sys.stdout.write(formats.render(args.output_format, findings, documents, style))
    if args.output_format == "text":
        print(text.render_summary(findings, report.files_checked, len(report.findings) - len(findings), style))
    return 1 if findings else 0
