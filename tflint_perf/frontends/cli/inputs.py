"""Which files a subcommand works on: paths, or standard input."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine import Engine
from tflint_perf.frontends.cli.messages import print_warning
from tflint_perf.project.discovery import find_files


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="files and folders (default: .); - reads stdin")
    parser.add_argument("--stdin-filename", metavar="PATH", help="the file that standard input stands for")


def reads_stdin(args: argparse.Namespace) -> bool:
    return "-" in args.paths or (args.stdin_filename is not None and not args.paths)


def named_paths(args: argparse.Namespace) -> list[Path]:
    return [Path(path) for path in (*args.paths, args.stdin_filename) if path not in ("-", None)]


def read_stdin(args: argparse.Namespace) -> tuple[Path, bytes]:
    """The file that standard input stands for, and its content."""
    content = sys.stdin.buffer.read()
    is_notebook = content.lstrip().startswith(b"{") and b'"cell_type"' in content
    return Path(os.path.abspath(args.stdin_filename or ("<stdin>.ipynb" if is_notebook else "<stdin>"))), content


def files_from(args: argparse.Namespace, engine: Engine) -> list[Path]:
    """The files to work on. Standard input becomes the engine's buffer for one of them."""
    if args.stdin_filename is not None and not reads_stdin(args):
        raise TflintPerfError("--stdin-filename needs - among the paths")
    if "" in args.paths:
        raise TflintPerfError("a path is empty")
    named = [Path(path) for path in args.paths if path != "-"]
    if not named and not reads_stdin(args):
        named = [Path()]
    files = find_files(named, engine.config, lambda error: print_warning(str(error)))
    if reads_stdin(args):
        path, content = read_stdin(args)
        engine.set_buffer(path, content)
        if not engine.config.settings_for(path).is_excluded(path):
            files = sorted({*files, path})
    return files
