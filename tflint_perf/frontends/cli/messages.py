"""What the command says on stderr."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from tflint_perf.core.findings import Finding
from tflint_perf.reporting.impact import hidden_line
from tflint_perf.reporting.terminal import Style, printable


def print_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    print(f"{Style.for_stream(sys.stderr).red('error:')} {lines}", file=sys.stderr)


def print_warning(message: str) -> None:
    print(f"{Style.for_stream(sys.stderr).yellow('warning:')} {printable(message)}", file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"{Style.for_stream(sys.stderr).cyan('note:')} {printable(note)}", file=sys.stderr)


def print_hidden(hidden: Sequence[Finding], summary: TextIO | None) -> None:
    """Counts the findings below `min-impact`: under the `summary` on that stream, or else as a note."""
    if not hidden:
        return
    line = hidden_line([finding.impact for finding in hidden])
    if summary:
        print(Style.for_stream(summary).dim(line), file=summary)
    else:
        print_notes([line])
