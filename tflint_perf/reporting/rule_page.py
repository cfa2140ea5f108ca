"""A rule's manual page, as `explain`, SARIF and the docs show it."""

from __future__ import annotations

from tflint_perf.reporting.terminal import Style
from tflint_perf.rule_api.rule import Rule


def markdown_page(rule: Rule) -> str:
    status = "On by default." if rule.default else f"Off by default: turn it on with `--extend-select {rule.code}`."
    summary, _, body = rule.page.partition("\n")
    return "\n\n".join(filter(None, (f"# {rule.code} {rule.name}", summary, status, body.strip("\n")))) + "\n"


def terminal_page(rule: Rule, style: Style) -> str:
    """The Markdown itself, with its headings and code in colour."""
    lines, in_code = [], False
    for line in markdown_page(rule).split("\n"):
        if line.startswith("```"):
            in_code = not in_code
            lines.append(style.dim(line))
        elif in_code:
            lines.append(style.cyan(line))
        else:
            lines.append(style.bold(line) if line.startswith("#") else line)
    return "\n".join(lines)
