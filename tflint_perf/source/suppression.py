"""Comments that silence a finding: `# noqa`, `# noqa: TFP001` and `# tflint-perf: ignore[fit-in-loop]`."""

from __future__ import annotations

import re
import weakref

from tflint_perf.core.findings import Edit, Finding
from tflint_perf.source.document import Document
from tflint_perf.source.line_scanner import LineScanner

_NOQA = re.compile(r"#\s*noqa(?![\w-])(?:\s*:\s*(?P<rules>[\w-]+(?:[,\s]+[\w-]+)*))?", re.IGNORECASE)
_IGNORE = re.compile(r"#\s*tflint-perf\s*:\s*ignore(?:\s*\[(?P<rules>[^\]]*)\]|(?![\w-]|\s*\[))")
_CODE_OR_NAME = re.compile(r"[A-Z]+[0-9]+|(?i:TFP[0-9]*)|[a-z]+(?:-[a-z]+)+")

_Comments = dict[int, tuple[int, str]]
_scanned: weakref.WeakKeyDictionary[Document, _Comments] = weakref.WeakKeyDictionary()


def is_suppressed(document: Document, finding: Finding, *, noqa: bool = True) -> bool:
    """Whether a comment silences `finding`. `noqa=False` is for a host that reads those comments itself."""
    text = document.text
    if "tflint-perf" not in text and not (noqa and "noqa" in text.lower()):
        return False
    first = _comment(document, finding.cell, finding.line)
    if noqa and any(_noqa_covers(found["rules"], finding) for found in _NOQA.finditer(first)):
        return True
    if any(found["rules"] is None or _names(found["rules"], finding) for found in _IGNORE.finditer(first)):
        return True
    # A formatter that splits a long call leaves its comment on the closing bracket.
    last = _comment(document, finding.cell, finding.end_line)
    return any(_names(found["rules"] or "", finding) for found in _IGNORE.finditer(last))


def suppressing_edit(document: Document, finding: Finding) -> Edit:
    """The edit that silences `finding`, by adding a comment or extending one."""
    line, comment = _comments(document).get(document.code_line(finding.cell, finding.line), (finding.line, ""))
    end = document.code.find("\n", document.line_starts[line - 1])
    end = len(document.code) if end < 0 else end
    existing = _IGNORE.search(comment)
    if existing and existing["rules"]:
        at = end - len(comment) + existing.end("rules")
        return Edit(document.path, at, at, f", {finding.rule}")
    return Edit(document.path, end, end, f"  # tflint-perf: ignore[{finding.rule}]")


def _noqa_covers(rules: str | None, finding: Finding) -> bool:
    # As in flake8, a colon followed by prose leaves the comment a blanket one.
    return not rules or not _CODE_OR_NAME.fullmatch(_split(rules)[0]) or _names(rules, finding)


def _names(rules: str, finding: Finding) -> bool:
    return any(
        word == finding.rule or (word.upper().startswith("TFP") and finding.code.startswith(word.upper()))
        for word in _split(rules)
    )


def _split(rules: str) -> list[str]:
    return rules.replace(",", " ").split()


def _comment(document: Document, cell: int | None, line: int) -> str:
    return _comments(document).get(document.code_line(cell, line), (line, ""))[1]


def _comments(document: Document) -> _Comments:
    """For each line of `code`, the line that holds its comment, and that comment.

    A line that ends in a backslash or inside a string cannot have one, so it shares that of the next line that can.
    """
    if document not in _scanned:
        comments: _Comments = {}
        scanner, waiting = LineScanner(), 1
        for number, line in enumerate(document.code.split("\n"), start=1):
            start = scanner.feed(line)
            if scanner.takes_comment:
                comment = (number, "" if start is None else line[start:])
                comments.update(dict.fromkeys(range(waiting, number + 1), comment))
                waiting = number + 1
        _scanned[document] = comments
    return _scanned[document]
