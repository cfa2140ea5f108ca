"""The options that several subcommands share."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import IMPACTS
from tflint_perf.core.suggestions import did_you_mean
from tflint_perf.engine import Engine
from tflint_perf.frontends.cli.progress import ProgressBar
from tflint_perf.reporting import formats
from tflint_perf.reporting.terminal import is_terminal
from tflint_perf.settings import Config, Options


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output-format", choices=formats.FORMATS, type=_output_format, default="text", help="default: text"
    )
    parser.add_argument(
        "--follow-trails", action="store_true", help="also report findings whose trail passes through a named file"
    )
    parser.add_argument("--baseline", metavar="FILE", type=Path, help="report only findings that FILE does not list")
    add_impact_argument(parser)


def add_impact_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-impact", metavar="|".join(IMPACTS), help="hide findings below this impact (default: medium)"
    )


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selection", "RULES is a comma-separated list of codes, prefixes, names or ALL.")
    for option, metavar, description in (
        ("--select", "RULES", "use only these rules"),
        ("--extend-select", "RULES", "use these rules as well"),
        ("--ignore", "RULES", "do not use these rules"),
        ("--exclude", "PATTERNS", "skip paths that match these comma-separated .gitignore patterns"),
    ):
        group.add_argument(option, metavar=metavar, type=_comma_separated, action="extend", help=description)
    group.add_argument("--tensorflow-version", metavar="VERSION", help="the target, like 2.15 or '>=2.13,<2.16'")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--config", metavar="FILE", type=Path, help="read settings from this TOML file alone")
    source.add_argument("--isolated", action="store_true", help="read no settings file")


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("speed")
    group.add_argument("-j", "--jobs", metavar="N", type=_count, default=0, help="processes to use (default 0: choose)")
    group.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")


def add_unsafe_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unsafe", action="store_true", help="also apply fixes that may change what the program does")


def add_python_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--python", metavar="EXE", help="the Python that has TensorFlow (default: this one)")


def options_from(args: argparse.Namespace) -> Options:
    return Options(
        select=None if args.select is None else tuple(args.select),
        extend_select=tuple(args.extend_select or ()),
        ignore=tuple(args.ignore or ()),
        exclude=tuple(args.exclude or ()),
        tensorflow_version=args.tensorflow_version,
        config=args.config,
        isolated=args.isolated,
        min_impact=getattr(args, "min_impact", None),
    )


def config_from(args: argparse.Namespace) -> Config:
    return Config(options_from(args))


def engine_from(args: argparse.Namespace, config: Config | None = None) -> Engine:
    """`config` is for a subcommand that has no selection options."""
    progress = ProgressBar(sys.stderr) if is_terminal(sys.stderr) else None
    return Engine(config or config_from(args), jobs=args.jobs, cache=not args.no_cache, progress=progress)


def _output_format(name: str) -> str:
    if name not in formats.FORMATS and (hint := did_you_mean(name, formats.FORMATS)):
        raise TflintPerfError(f"--output-format: unknown format '{name}'{hint}")
    return name


def _comma_separated(text: str) -> list[str]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise argparse.ArgumentTypeError("the list is empty")
    return items


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 0 or more")
    return int(text)
