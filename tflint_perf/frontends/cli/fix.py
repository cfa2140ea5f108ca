"""`tflint-perf fix`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.fixing import Change, Plan, plan_fixes, render_patch, showing, write_changes
from tflint_perf.fixing.patch import patch_folder
from tflint_perf.fixing.plan import Buffers
from tflint_perf.frontends.cli import inputs, options, run_options
from tflint_perf.frontends.cli.messages import print_error, print_hidden, print_notes, print_warning
from tflint_perf.frontends.cli.triage import baseline_from, outside_baseline, triage
from tflint_perf.frontends.skipped import skip_notes
from tflint_perf.reporting import fix_summary, formats
from tflint_perf.reporting.terminal import Style, write_source
from tflint_perf.reporting.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_input_arguments(parser)
    options.add_unsafe_argument(parser)
    parser.add_argument("--diff", action="store_true", help="print a patch, and write nothing")
    options.add_report_arguments(parser)
    group = parser.add_argument_group("verification", "Arguments after `--` go to SCRIPT.")
    group.add_argument(
        "--verify",
        metavar="SCRIPT",
        type=Path,
        nargs="?",
        const=True,
        help="run SCRIPT with and without the fixes, and keep those that give the same result",
    )
    run_options.add_run_arguments(group)
    group.add_argument("--steps", metavar="N", type=run_options.steps, help="the fewest for each loop (default: 10)")
    group.add_argument(
        "--accept-changes", action="store_true", help="also keep fixes that change training, or where it cannot tell"
    )
    options.add_selection_arguments(parser)
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _reject_bad_combinations(args)
    engine = options.engine_from(args)
    if args.verify:
        from tflint_perf.frontends.cli.verify import verify  # A plain `fix` need not load the smoke run.

        verified = verify(args, engine)
        status = _deliver(args, verified.engine, verified.files, verified.plan)
        if verified.was_interrupted:
            raise KeyboardInterrupt
        return status
    buffers = dict([inputs.read_stdin(args)]) if inputs.reads_stdin(args) else {}
    for path, content in buffers.items():
        engine.set_buffer(path, content)
    if buffers:
        files = [path for path in buffers if not engine.config.settings_for(path).is_excluded(path)]
    elif not (files := inputs.files_from(args, engine)):
        print_warning("no Python file or notebook to fix")
    plan = _plan(args, engine, files, buffers)
    print_notes([*skip_notes(engine, inputs.named_paths(args)), *plan.found.notes])
    if buffers and not args.diff:
        write_source(plan.changes[0].after if plan.changes else next(iter(buffers.values())), sys.stdout)
        return _report(args, engine, plan, sys.stderr, buffers)
    return _deliver(args, engine, files, plan, buffers)


def _plan(args: argparse.Namespace, engine: Engine, files: Sequence[Path], buffers: Buffers) -> Plan:
    try:
        only: Callable[[Finding], bool] = engine.config.shows
        trails = args.follow_trails
        if args.baseline:
            found = engine.check(files, follow_trails=trails).findings
            only = set(outside_baseline(args, engine, found)).__contains__
        return plan_fixes(engine, files, unsafe=args.unsafe, only=only, follow_trails=trails, buffers=buffers)
    except KeyboardInterrupt:
        print_error("interrupted; no file was changed")
        raise


def _deliver(
    args: argparse.Namespace, engine: Engine, files: Sequence[Path], plan: Plan, buffers: Buffers | None = None
) -> int:
    """Prints the patch or writes the files, says what was fixed and what remains, and returns the exit status."""
    if args.diff:
        _print_patch(plan.changes)
        _report(args, engine, plan, sys.stderr, buffers)
        return 1 if plan.changes or outside_baseline(args, engine, plan.found.findings) else 0
    written = write_changes(plan.changes)
    for error in written.errors:
        print_error(error)
    if written.interrupted:
        progress = f"{len(written.changes)} of {counted(len(plan.changes), 'file')}"
        print_error(f"interrupted after fixing {progress}; any others are as they were")
        raise KeyboardInterrupt
    if not written.errors:
        return _report(args, engine, plan, sys.stdout)
    engine.refresh()
    partial = plan.limited_to(written.changes, engine.check(files, follow_trails=args.follow_trails))
    _report(args, engine, partial, sys.stdout)
    return 2


def _reject_bad_combinations(args: argparse.Namespace) -> None:
    for name in ("python", "module", "steps", "timeout", "allow_write", "accept_changes"):
        if getattr(args, name) and not args.verify:
            option = "-m" if name == "module" else f"--{name.replace('_', '-')}"
            raise TflintPerfError(f"{option} needs --verify SCRIPT")
    if inputs.reads_stdin(args) and args.verify:
        raise TflintPerfError("--verify needs files, not standard input")
    if inputs.reads_stdin(args) and set(args.paths) - {"-"}:
        raise TflintPerfError("fix takes either - or paths, not both")


def _print_patch(changes: Sequence[Change]) -> None:
    write_source(render_patch(changes), sys.stdout)
    if (folder := patch_folder(changes)) != Path(os.path.realpath(os.curdir)):
        print_notes([f"apply the patch in {display_path(folder)}"])


def _report(
    args: argparse.Namespace, engine: Engine, plan: Plan, stream: TextIO, buffers: Buffers | None = None
) -> int:
    with showing(engine, plan.changes, buffers):
        remaining, hidden, _ = triage(engine, plan.remaining.findings, baseline_from(args))
        # With --diff, their lines would be those of files that do not exist yet.
        if not args.diff:
            stream.write(formats.render(args.output_format, remaining, documents_of(engine), Style.for_stream(stream)))
    if args.output_format != "text":
        stream.flush()
        stream = sys.stderr
    print(fix_summary.render(plan, remaining, Style.for_stream(stream), written=not args.diff), file=stream)
    print_hidden(hidden, stream)
    return 1 if remaining else 0
