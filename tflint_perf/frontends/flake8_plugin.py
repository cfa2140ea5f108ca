"""The flake8 plugin."""

from __future__ import annotations

import argparse
import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from tflint_perf.reporting.concise import one_line_message
from tflint_perf.rule_api.rule import all_rules

if TYPE_CHECKING:
    from tflint_perf.frontends.hosted import HostedRun


class Plugin:
    _asked_for: ClassVar[frozenset[str]] = frozenset()
    _named: ClassVar[tuple[str, ...]] = ()
    _run: ClassVar[HostedRun | None] = None

    def __init__(self, tree: ast.AST, lines: list[str], filename: str) -> None:
        # `tree` is how flake8 tells a whole-file plugin. `lines` may be an unsaved buffer, so the file is not reopened.
        self._text = "".join(lines)
        self._filename = filename

    @classmethod
    def parse_options(cls, options: argparse.Namespace) -> None:
        """Called at the start of each run, of which an editor may make many in one process."""
        cls._asked_for = frozenset((*(options.select or ()), *(options.extend_select or ())))
        cls._named = tuple(options.filenames or ["."])
        cls._run = None

    @classmethod
    def _current_run(cls) -> HostedRun:
        if cls._run is None:
            from tflint_perf.frontends.hosted import HostedRun

            # Only its whole code asks for an opt-in rule: `--select TFP` is how people run a plugin alone.
            opted_in = [rule.code for rule in all_rules() if not rule.default and rule.code in cls._asked_for]
            cls._run = HostedRun(cls._named, opted_in, host_reads_noqa=True)
        return cls._run

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        for finding in self._current_run().check(self._filename, self._text):
            yield finding.line, finding.column - 1, f"{finding.code} {one_line_message(finding)}", type(self)
