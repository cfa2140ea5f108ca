"""`tflint-perf server`."""

from __future__ import annotations

import argparse
import importlib.util

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.frontends.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)  # Some clients always pass it.
    options.add_impact_argument(parser)
    options.add_selection_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config = options.config_from(args)
    if importlib.util.find_spec("pygls") is None:
        raise TflintPerfError("the language server needs pygls: install tflint-perf with its `server` extra")
    from tflint_perf.frontends.lsp.server import serve

    return serve(config.options)
