"""`tflint-perf explain`."""

from __future__ import annotations

import argparse
import sys

from tflint_perf.reporting.rule_page import terminal_page
from tflint_perf.reporting.terminal import Style
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings.selection import code_prefix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", nargs="?", help="a code, prefix or name; without it, list the rules")


def run(args: argparse.Namespace) -> int:
    style, rules = Style.for_stream(sys.stdout), all_rules()
    if args.rule is not None:
        prefix = code_prefix(args.rule, "explain")
        sys.stdout.write("\n".join(terminal_page(rule, style) for rule in rules if rule.code.startswith(prefix)))
        return 0
    width = max(len(rule.name) for rule in rules)
    for rule in rules:
        status = "on    " if rule.default else style.dim("opt-in")
        print(f"{style.red(rule.code)}  {style.bold(rule.name.ljust(width))}  {status}  {rule.summary}")
    return 0
