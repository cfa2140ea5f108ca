"""Chooses the subcommand, and turns whatever stops it into an exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.suggestions import did_you_mean
from tflint_perf.core.version import VERSION
from tflint_perf.engine.memory import claim_process
from tflint_perf.frontends.cli.messages import print_error

_FAILED = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class Command(NamedTuple):
    help: str
    runs_script: bool = False
    """What follows `--` is for the user's script, as `args.script_args`. Otherwise it is more paths."""


COMMANDS = {
    "check": Command("report performance mistakes"),
    "fix": Command("rewrite the code to remove them", runs_script=True),
    "confirm": Command("run a few steps of a script to confirm or refute its findings", runs_script=True),
    "profile": Command("run a script for a few seconds and say where its time goes", runs_script=True),
    "probe": Command("measure a rule's slow and fast forms on this device"),
    "explain": Command("show a rule's page, or the rules and lines behind a TensorFlow warning"),
    "server": Command("run the language server"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TflintPerfError(f"{message} (see `{self.prog} --help`)")

    def reject(self, argument: str) -> NoReturn:
        if not argument.startswith("-"):
            self.error(f"unexpected argument '{argument}'")
        option = argument.partition("=")[0]
        hint = did_you_mean(option, self._option_string_actions)
        raise TflintPerfError(f"unknown option '{option}'{hint or f' (see `{self.prog} --help`)'}")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if no finding remains, 1 if some do, and 2 if the tool could not do its job."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if argv is None:
        claim_process()
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except TflintPerfError as error:
        print_error(str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        _discard_output()
    except Exception as error:
        if os.environ.get("TFLINT_PERF_DEBUG"):
            raise
        print_error(
            f"internal error: {type(error).__name__}: {error}\n"
            "This is a bug in tflint-perf. Set TFLINT_PERF_DEBUG=1 for a traceback to report."
        )
    else:
        return status
    return _FAILED


def _discard_output() -> None:
    """If stdout cannot be written, Python's own flush at exit must not complain again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        return _run_without_command(argv)
    name, *arguments = argv
    command = COMMANDS[name]
    module = importlib.import_module(f"{__package__}.{name}")
    parser = _Parser(f"tflint-perf {name}", description=f"{command.help.capitalize()}.", allow_abbrev=False)
    module.add_arguments(parser)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, rest = arguments[:split], arguments[split + 1 :]
    try:
        args, unknown = parser.parse_known_intermixed_args(own)
    except SystemExit:  # After --help.
        return 0
    if unknown:
        parser.reject(next((argument for argument in unknown if argument.startswith("-")), unknown[0]))
    # `fix` has a script only with --verify; without it, `fix -- -odd.py` names a file.
    takes_rest = command.runs_script and getattr(args, "verify", True)
    args.script_args = rest if takes_rest else []
    if rest and not takes_rest:
        if not hasattr(args, "paths"):
            parser.error(f"unexpected argument '{rest[0]}'")
        given = [] if args.paths == parser.get_default("paths") and "." not in own else args.paths
        args.paths = [*given, *rest]
    return int(module.run(args))


def _run_without_command(argv: list[str]) -> int:
    width = max(map(len, COMMANDS))
    parser = _Parser(
        "tflint-perf",
        usage="tflint-perf COMMAND [ARGUMENT ...]",
        description="Finds, fixes and confirms TensorFlow and Keras performance mistakes.\n\ncommands:\n"
        + "\n".join(f"  {name:{width}}  {command.help}" for name, command in COMMANDS.items()),
        epilog="`tflint-perf COMMAND --help` describes a command.\n"
        "Exit status: 0 no finding remains, 1 findings remain, 2 the tool could not do its job.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-V", "--version", action="store_true", help="show the version and exit")
    if not argv:
        parser.print_help(sys.stderr)
        return _FAILED
    first = argv[0]
    if first in ("-V", "--version"):
        print(f"tflint-perf {VERSION}")
    elif first in ("-h", "--help", "help"):
        parser.print_help()
    elif first.startswith("-"):
        parser.reject(first)
    else:
        hint = f"; did you mean 'check {first}'?" if os.path.exists(first) else did_you_mean(first, COMMANDS)
        raise TflintPerfError(f"unknown command '{first}'{hint or ' (see `tflint-perf --help`)'}")
    return 0
