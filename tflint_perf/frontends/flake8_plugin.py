"""The flake8 plugin."""

from __future__ import annotations

import argparse
import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from flake8.exceptions import ExecutionError
from flake8.style_guide import Decision, DecisionEngine
from flake8.violation import Violation

from tflint_perf.core.findings import IMPACTS, Finding
from tflint_perf.frontends import hidden_tally
from tflint_perf.reporting.concise import one_line_message
from tflint_perf.rule_api.rule import all_rules

if TYPE_CHECKING:
    from flake8.options.manager import OptionManager

    from tflint_perf.frontends.hosted import HostedRun


class Plugin:
    _options: ClassVar[argparse.Namespace]
    _run: ClassVar[HostedRun | None] = None

    def __init__(self, tree: ast.AST, lines: list[str], filename: str) -> None:
        # `tree` is how flake8 tells a whole-file plugin. `lines` may be an unsaved buffer, so the file is not reopened.
        self._lines = lines
        self._filename = filename

    @staticmethod
    def add_options(manager: OptionManager) -> None:
        description = "the least impact of the TFP findings to show (default: from [tool.tflint-perf], or medium)"
        manager.add_option("--min-impact", choices=IMPACTS, parse_from_config=True, help=description)

    @classmethod
    def parse_options(cls, options: argparse.Namespace) -> None:
        """Called at the start of each run, of which an editor may make many in one process."""
        if options.min_impact not in (None, *IMPACTS):  # flake8 checks `choices` only on the command line.
            raise ExecutionError(f"min-impact must be low, medium or high, not {options.min_impact!r}")
        cls._options, cls._run = options, None
        hidden_tally.start()

    @classmethod
    def _current_run(cls) -> HostedRun:
        if cls._run is None:
            from tflint_perf.frontends.hosted import HostedRun

            # Only its whole code asks for an opt-in rule: `--select TFP` is how people run a plugin alone.
            asked_for = (*(cls._options.select or ()), *(cls._options.extend_select or ()))
            opted_in = [rule.code for rule in all_rules() if rule.has_opt_in and rule.code in asked_for]
            named = cls._options.filenames or ["."]
            cls._run = HostedRun(named, opted_in, host_reads_noqa=True, min_impact=cls._options.min_impact)
        return cls._run

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        run = self._current_run()
        for finding in run.check(self._filename, "".join(self._lines)):
            # flake8 drops a finding under a `noqa` itself, and plugins that look for unused comments must see it first.
            if run.shows(finding) or self._has_noqa(finding):
                yield finding.line, finding.column - 1, f"{finding.code} {one_line_message(finding)}", type(self)
            elif DecisionEngine(self._options).decision_for(finding.code) is Decision.Selected:
                hidden_tally.add([finding])

    def _has_noqa(self, finding: Finding) -> bool:
        line = "".join(self._lines[finding.line - 1 : finding.line])
        violation = Violation(finding.code, self._filename, finding.line, finding.column, "", line)
        return bool(violation.is_inline_ignored(self._options.disable_noqa))
