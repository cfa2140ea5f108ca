"""`tflint-perf explain`."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.core.suggestions import did_you_mean
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.frontends.cli import options
from tflint_perf.frontends.cli.messages import print_notes, print_warning
from tflint_perf.project.discovery import find_files, repository_of
from tflint_perf.reporting import concise, impact, symptoms
from tflint_perf.reporting.rule_page import terminal_page
from tflint_perf.reporting.terminal import Style, printable
from tflint_perf.reporting.text import counted
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.settings import Config, Options
from tflint_perf.settings.selection import UNREADABLE_SOURCE, code_prefix

_IS_CODE = re.compile(r"tfp\d*|all", re.IGNORECASE).fullmatch
_MEASURE = "`tflint-perf profile SCRIPT` measures where the time goes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text",
        metavar="TEXT",
        nargs="*",
        help="a rule's code, prefix or name; a warning from TensorFlow; a word such as retracing; or - for a log on "
        "stdin. Without it, list the rules",
    )
    parser.add_argument(
        "--in",
        dest="places",
        metavar="PATH",
        type=Path,
        action="append",
        help="where to look for the lines behind a warning or word (default: ., if it is a project)",
    )
    options.add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    style, text = Style.for_stream(sys.stdout), " ".join(args.text).strip()
    if not args.text:
        print(*_rule_lines(all_rules(), style), sep="\n")
    elif len(args.text) > 1 and _IS_CODE(args.text[0]) and args.text[0].lower() != "all":
        raise TflintPerfError(f"unexpected argument '{args.text[1]}' (see `tflint-perf explain --help`)")
    elif _IS_CODE(text) or text.lower() in (rule.name for rule in all_rules()):
        prefix = code_prefix(text, "explain")
        sys.stdout.write("\n".join(terminal_page(rule, style) for rule in all_rules() if rule.code.startswith(prefix)))
    elif (reading := symptoms.read_log(_stdin_lines()) if text == "-" else _read_text(text)).matches:
        _show(args, reading, style)
    else:
        print(f"The log holds no warning that a rule explains. {_MEASURE}.")
    return 0


def _stdin_lines() -> Iterator[str]:
    # Warnings are ASCII. Latin-1 takes any bytes, and the NULs of UTF-16, which PowerShell writes, drop out.
    return (line.replace(b"\0", b"").decode("latin-1") for line in sys.stdin.buffer)


def _read_text(text: str) -> symptoms.LogReading:
    reading = symptoms.read_log(text.splitlines())
    if reading.matches:
        return reading
    if re.fullmatch(r"\S+\.(log|txt|out|err)", text):
        raise TflintPerfError(f"explain: to read a log, use `tflint-perf explain - < {text}`")
    names = [rule.name for rule in all_rules()]
    is_misspelt_name = re.fullmatch(r"\w+([-_]\w+)+", text) and did_you_mean(text, names)
    if matches := symptoms.search(text, exactly=bool(is_misspelt_name)):
        return reading._replace(matches=matches)
    keywords = [keyword for rule in all_rules() for keyword in symptoms.keywords_of(rule)]
    hint = did_you_mean(text, [*names, *keywords]) or f"; `tflint-perf explain` lists the rules, and {_MEASURE}"
    shown = " ".join(text.split())
    raise TflintPerfError(f"explain: no rule is known for '{shown[:60]}{'...' * (len(shown) > 60)}'{hint}")


def _rule_lines(rules: Sequence[Rule], style: Style) -> Iterator[str]:
    width = max(len(rule.name) for rule in rules)
    for rule in rules:
        status = "on    " if rule.default else style.dim("opt-in")
        yield f"{style.red(rule.code)}  {style.bold(rule.name.ljust(width))}  {status}  {rule.summary}"


def _show(args: argparse.Namespace, reading: symptoms.LogReading, style: Style) -> None:
    codes = {rule.code for match in reading.matches for rule in match.rules}
    places = args.places or ([Path()] if _is_project(Path.cwd()) else [])
    findings = _findings(args, places, codes, reading.functions) if places else None
    for match in reading.matches:
        times = f" ({match.times} times)" if match.times > 1 else ""
        print(style.bold(f'"{printable(match.symptom)}"{times} may come from:'))
        print(*(f"  {line}" for line in _rule_lines(match.rules, style)), sep="\n")
        own = [each for each in findings or () if each.code in {rule.code for rule in match.rules}]
        if own:
            print(style.bold(f"{counted(len(own), 'line')} in your code could cause it:"))
            print(*(f"  {concise.render_finding(finding, style)}" for finding in own), sep="\n")
        elif findings is not None:
            print(f"These rules find nothing in your code. {_MEASURE}.")
        print()
    where = "" if places else " In a project, or with `--in PATH`, this command also finds the lines."
    print(f"`tflint-perf explain {min(codes)}` shows a rule's page.{where}")


def _is_project(folder: Path) -> bool:
    """Nobody who pastes a warning wants their whole home folder searched."""
    if folder in (Path.home(), folder.parent):
        return False
    markers = ("*.py", "*.ipynb", "pyproject.toml", "requirements*.txt")
    return bool(repository_of(folder)) or any(any(folder.glob(marker)) for marker in markers)


def _findings(
    args: argparse.Namespace, places: Sequence[Path], codes: Collection[str], functions: Collection[str]
) -> list[Finding]:
    """Also those of opt-in rules and of low impact: the user has seen the symptom. The likeliest comes first."""
    config = Config(Options(extend_select=sorted(codes)))
    engine = options.engine_from(args, config)
    report = engine.check(find_files(places, config, lambda error: print_warning(str(error))))
    unread = {finding.path for finding in report.findings if finding.code == UNREADABLE_SOURCE}
    print_notes(report.notes)
    if unread and UNREADABLE_SOURCE not in codes:
        print_notes([f"{counted(len(unread), 'file')} could not be read; `tflint-perf check` says why"])
    found = impact.highest_first(finding for finding in report.findings if finding.code in codes)
    return sorted(found, key=lambda finding: _words_at(engine, finding).isdisjoint(functions))


def _words_at(engine: Engine, finding: Finding) -> set[str]:
    document = documents_of(engine)(finding.path)
    line = document.line_text(finding.cell, finding.line) if document else ""
    return set(re.findall(r"\w+", f"{line} {finding.message}"))
