"""The options of a run. Apart from `running`, so that a plain `fix` need not load the code that makes one."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from tflint_perf.frontends.cli import options


def add_script_argument(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "This runs SCRIPT, with its writes sent to a scratch folder. Arguments after `--` go to SCRIPT."
    parser.add_argument("script", metavar="SCRIPT", type=Path, nargs="?", help="the script or notebook that trains")


def add_run_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("-m", dest="module", metavar="MODULE", help="run this module, in place of SCRIPT")
    options.add_python_argument(parser)
    parser.add_argument("--timeout", metavar="S", type=seconds, help="seconds for a run (default: 300)")
    parser.add_argument(
        "--allow-write", metavar="PATH", type=Path, action="append", help="let the script really write here"
    )


def steps(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 1 or more")
    return int(text)


def seconds(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return number
