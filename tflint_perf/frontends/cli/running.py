"""The set-up and messages that the subcommands which run the user's program share."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import NamedTuple

from tflint_perf.confirming.protocol import DEFAULT_TIMEOUT, RunRequest
from tflint_perf.confirming.session.entry import module_entry
from tflint_perf.confirming.session.process import find_python
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.confirming.trouble import describe_denials
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine import Engine
from tflint_perf.frontends.cli.messages import print_notes, print_warning
from tflint_perf.reporting.terminal import printable


class Program(NamedTuple):
    subject: Subject
    request: RunRequest
    """Only what the options say. `confirmation.request_for` adds what the subject does."""


def program_from(args: argparse.Namespace, engine: Engine, script: Path | None) -> Program:
    """For the options of `run_options.add_run_arguments`."""
    if (script is None) == (args.module is None):
        raise TflintPerfError("name either a SCRIPT or -m MODULE")
    python = find_python(args.python)
    subject = Subject(engine, script or module_entry(args.module, python))
    writable = [_writable(path) for path in args.allow_write or ()]
    timeout = args.timeout or DEFAULT_TIMEOUT
    return Program(subject, RunRequest(python, args=args.script_args, timeout=timeout, writable=writable))


def _writable(path: Path) -> Path:
    """The kernel can allow only what exists, so a missing folder is made."""
    if not path.exists() and path.suffix:
        raise TflintPerfError(f"--allow-write: {path} does not exist; name the folder that will hold it")
    if not path.exists():
        path.mkdir(parents=True)
    return Path(os.path.realpath(path))


def print_run_notes(run: Run) -> None:
    """What the run left out or denied. A crash's own report names the denials."""
    print_notes([f"skipped `{printable(command)}`" for command in run.skipped])
    if run.ending != "crashed" and (denials := describe_denials(run)):
        print_warning(denials)


def print_trouble_as_warning(trouble: str) -> None:
    first, *rest = trouble.split("\n")
    print_warning(first)
    sys.stderr.writelines(f"{printable(line)}\n" for line in rest)
