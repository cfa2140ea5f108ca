"""Keeps new code within the line length that a file observes."""

from __future__ import annotations

import re

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import arguments
from tflint_perf.rewriting.edits import insert
from tflint_perf.source.tree import SourceTree

_USUAL_LIMITS = (80, 88, 100, 120)
_LINES_PER_EXCEPTION = 50


def line_limit(tree: SourceTree) -> int:
    """The smallest of the usual limits that nearly every line keeps to."""
    lengths = sorted(map(len, tree.lines), reverse=True)
    longest = lengths[len(lengths) // _LINES_PER_EXCEPTION]
    return next((limit for limit in _USUAL_LIMITS if longest <= limit), _USUAL_LIMITS[-1])


def set_keyword(tree: SourceTree, call: cst.Call, position: int | None, name: str, value: str) -> list[Edit]:
    """Like `arguments.assign`, but starts a new line where the last one would grow too long."""
    if arguments.find(call, position, name) or not call.args:
        return arguments.assign(tree, call, position, name, value)
    first, last, text = tree.span(call.args[0]), tree.span(call.args[-1]), f"{name}={value}"
    line, limit = tree.lines[last.end_line - 1], line_limit(tree)
    has_own_line = not tree.lines[last.line - 1][: last.column].strip()
    rest = line[last.end_column :]
    # A comment at the end, which may suppress something, has to stay on its line.
    if "#" in rest and has_own_line:
        return arguments.append(tree, call, text)
    if "#" in rest or (not has_own_line and len(f"{line}, {text}") <= limit):
        return [insert(tree, last.end, f", {text}")]
    aligned = last if has_own_line else first
    before = tree.lines[aligned.line - 1][: aligned.column]
    lead, opening = blanked(before), []
    if before.strip() and len(lead + text + rest) > limit and first.line == last.end_line:
        indent = before[: len(before) - len(before.lstrip())]
        lead = indent + ("\t" if "\t" in indent else "    ")
        opening = [insert(tree, first.start, f"\n{lead}")]
    return [*opening, insert(tree, last.end, f",\n{lead}{text}")]


def blanked(text: str) -> str:
    """Whitespace as wide as `text`."""
    return re.sub(r"[^\t]", " ", text)
