"""The pylint plugin. TFP0nn is W73nn, and a rule's name is its symbol."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pylint.checkers import BaseRawFileChecker

from tflint_perf.core.findings import IMPACTS
from tflint_perf.frontends import hidden_tally
from tflint_perf.frontends.hosted import HostedRun
from tflint_perf.reporting.concise import one_line_message
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.source.decoding import BOM, LINE_END

if TYPE_CHECKING:
    from astroid import nodes
    from pylint.lint import PyLinter


def _message_id(rule: Rule) -> str:
    return f"W73{rule.code[-2:]}"


class Checker(BaseRawFileChecker):
    name = "tflint-perf"
    options = (
        (
            "min-impact",
            {
                "default": "",
                "type": "choice",
                "choices": ["", *IMPACTS],
                "metavar": "<low, medium or high>",
                "help": "The least impact of the findings to show. By default from [tool.tflint-perf], or medium.",
            },
        ),
    )

    def __init__(self, linter: PyLinter) -> None:
        self.msgs = {_message_id(rule): ("%s", rule.name, rule.summary) for rule in all_rules()}
        super().__init__(linter)
        # Kept on the linter, which a worker of `pylint -j` inherits even where it makes its checkers anew.
        self.enabled_by_name: set[str] = vars(linter).setdefault("tflint_perf_enabled_by_name", set())
        self.named: list[str] = vars(linter).setdefault("tflint_perf_named", [])

    @functools.cached_property
    def _run(self) -> HostedRun:
        opted_in = [
            rule.code
            for rule in all_rules()
            if rule.has_opt_in and self.enabled_by_name & {rule.name, _message_id(rule).lower()}
        ]
        return HostedRun(self.named, opted_in, host_reads_noqa=False, min_impact=self.linter.config.min_impact or None)

    def process_module(self, node: nodes.Module) -> None:
        stream = node.stream()
        if stream is None or node.file is None:
            return
        # The stream is the unsaved buffer under --from-stdin, re-encoded whatever its cookie says.
        with stream:
            text = stream.read().decode(node.file_encoding or "utf-8", "replace").removeprefix(BOM)
        for finding in self._run.check(node.file, text):
            # pylint drops a disabled message itself, and takes a `disable` that met none for a useless one.
            if not self._run.shows(finding) and self.linter.is_message_enabled(finding.rule, finding.line):
                hidden_tally.add([finding])
                continue
            self.add_message(
                finding.rule,
                args=(one_line_message(finding),),
                line=finding.line,
                col_offset=_byte_column(text, finding.line, finding.column),
                end_lineno=finding.end_line,
                end_col_offset=_byte_column(text, finding.end_line, finding.end_column),
            )


def _byte_column(text: str, line: int, column: int) -> int:
    """pylint counts UTF-8 bytes from 0."""
    return len("".join(LINE_END.split(text)[line - 1 : line])[: column - 1].encode("utf-8"))


def register(linter: PyLinter) -> None:
    # A worker of `pylint -j` loads plugins again, into a copy of the linter that already has the checker.
    if any(checker.name == Checker.name for checker in linter.get_checkers()):
        return
    hidden_tally.start()
    checker = Checker(linter)
    linter.register_checker(checker)

    # Opt-in messages stay enabled in pylint, so that [tool.tflint-perf] can turn their rules on. pylint keeps no record
    # of which messages were enabled by name rather than by category, so we listen while it reads its options.
    def enable(msgid: str, *args: Any, **kwargs: Any) -> None:
        checker.enabled_by_name.add(msgid.lower())
        type(linter).enable(linter, msgid, *args, **kwargs)

    vars(linter)["enable"] = enable


def load_configuration(linter: PyLinter) -> None:
    vars(linter).pop("enable", None)

    # pylint shows a checker one file at a time, and keeps the list of paths that the user named to itself.
    def check(files_or_modules: Sequence[str]) -> None:
        del vars(linter)["check"]  # `pylint -j` pickles the linter.
        vars(linter)["tflint_perf_named"].extend(files_or_modules)
        linter.check(files_or_modules)

    vars(linter)["check"] = check
