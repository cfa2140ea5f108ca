"""Findings for people: the message, a code frame, the trail and the fix."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence

from tflint_perf.core.findings import Finding, TrailStep
from tflint_perf.core.paths import display_place
from tflint_perf.engine.places import Documents
from tflint_perf.reporting import impact
from tflint_perf.reporting.concise import place_of
from tflint_perf.reporting.terminal import Style, display_width, printable
from tflint_perf.settings.selection import UNREADABLE_SOURCE
from tflint_perf.source.document import Document

_CONTEXT_LINES = 2
_MOST_MARKED_LINES = 4
_WIDTH = 110


def heading(finding: Finding, style: Style) -> str:
    return f"{place_of(finding, style)}: {style.red(finding.code)} {style.bold(finding.rule)}"


def render(findings: Sequence[Finding], documents: Documents, style: Style) -> str:
    """One block for each step or loop, highest impact first."""
    blocks = []
    for first, *others in impact.grouped(findings):
        block, said = [render_finding(first, documents(first.path), style)], _statements(first)
        for finding in others:
            block.append(_render_follower(finding, documents(finding.path), said, style))
            said |= _statements(finding)
        blocks.append("\n".join(block) + "\n\n")
    return "".join(blocks)


def render_finding(finding: Finding, document: Document | None, style: Style) -> str:
    """A block of lines, with no final line end. There is no frame without a `document`."""
    lines = [_rated_heading(finding, style), *_wrapped(finding.message, "  ", "  ")]
    if document is not None:
        lines += _frame(finding, document.lines(finding.cell), style)
    lines += [_trail_line(step, style) for step in finding.trail]
    return "\n".join([*lines, *_fix_lines(finding, style)])


def _statements(finding: Finding) -> set[object]:
    return {finding.message, *finding.trail, _fix_text(finding)}


def _render_follower(finding: Finding, document: Document | None, said: set[object], style: Style) -> str:
    """A later finding of a block: its line of code, and whatever the block has not `said` yet."""
    lines = [] if finding.message in said else _wrapped(finding.message, "  ", "  ")
    if document is not None:
        lines += _frame(finding, document.lines(finding.cell), style, context=0)[1:-1]
    lines += [_trail_line(step, style) for step in finding.trail if step not in said]
    if _fix_text(finding) not in said:
        lines += _fix_lines(finding, style)
    return "\n".join([f"  {style.blue('also')} {_rated_heading(finding, style)}", *lines]).replace("\n", "\n  ")


def _rated_heading(finding: Finding, style: Style) -> str:
    if finding.code == UNREADABLE_SOURCE:
        return heading(finding, style)
    paint = {"high": style.red, "medium": style.yellow, "low": style.dim}[finding.impact]
    return f"{heading(finding, style)} {paint(f'({printable(impact.describe(finding))})')}"


def _trail_line(step: TrailStep, style: Style) -> str:
    return f"  {style.blue('-->')} {printable(display_place(step.path, step.cell, step.line))}: {printable(step.note)}"


def _fix_text(finding: Finding) -> tuple[str, str]:
    return (finding.fix.safety, finding.fix.description) if finding.fix else ("no", finding.no_fix_reason or "")


def _fix_lines(finding: Finding, style: Style) -> list[str]:
    kind, text = _fix_text(finding)
    paint = {"safe": style.green, "unsafe": style.yellow, "no": style.dim}[kind]
    return [labelled(f"{kind} fix:", paint, text)] if text else []


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def render_summary(findings: Sequence[Finding], files_checked: int, in_baseline: int, style: Style) -> str:
    files = counted(files_checked, "file")
    known = f" ({in_baseline} more in the baseline)" if in_baseline else ""
    if not findings:
        return style.green(f"No findings in {files}{known}.")
    lines = [style.bold(f"{counted(len(findings), 'finding')} in {files} checked{known}.")]
    safeties = [finding.fix.safety for finding in findings if finding.fix]
    if safe := safeties.count("safe"):
        lines.append(f"{safe} can be fixed with `tflint-perf fix`.")
    if unsafe := safeties.count("unsafe"):
        lines.append(f"{unsafe}{' more' if safe else ''} can be fixed with `tflint-perf fix --unsafe`.")
    return "\n".join(lines)


def labelled(label: str, paint: Callable[[str], str], body: str, indent: str = "  ") -> str:
    """A paragraph that hangs from its coloured label."""
    return "\n".join(_wrapped(f"{label} {body}", indent, indent + "  ")).replace(label, paint(label), 1)


def _wrapped(text: str, first_indent: str, indent: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, first_indent, indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(printable(text))


def _frame(finding: Finding, lines: Sequence[str], style: Style, context: int = _CONTEXT_LINES) -> list[str]:
    if not 1 <= finding.line <= len(lines):
        return []
    last = min(max(finding.end_line, finding.line), finding.line + _MOST_MARKED_LINES - 1, len(lines))
    first = max(finding.line - context, 1)
    while first < finding.line and not lines[first - 1].strip():
        first += 1
    digits = len(str(last))

    def row(number: int | str, text: str = "") -> str:
        return f"  {style.blue(f'{number:>{digits}} |')} {text}".rstrip()

    rows = [row("")]
    for number in range(first, last + 1):
        line = lines[number - 1]
        start = finding.column - 1 if number == finding.line else len(line) - len(line.lstrip())
        end = finding.end_column - 1 if number == finding.end_line else len(line.rstrip())
        before, marked, after = _excerpt(line, start, max(start, end))
        rows.append(row(number, before + marked + after))
        if number == finding.line or (number > finding.line and marked):
            rows.append(row("", " " * display_width(before) + style.red("^" * max(display_width(marked), 1))))
    return [*rows, row("", "..." if last < finding.end_line else "")]


def _excerpt(line: str, start: int, end: int) -> list[str]:
    """The printable text before, in and after a span, with a very long line cut down to what is near it."""
    left = start - _WIDTH // 2 if start > _WIDTH else 0
    right = left + 2 * _WIDTH
    before, marked, after = line[left:start], line[start : min(end, right)], line[end:right]
    pieces = ("..." * (left > 0) + before, marked, after + "..." * (len(line) > right))
    return [printable(piece.replace("\t", "    ")) for piece in pieces]
