"""What `fix` says last: what it fixed, and what remains."""

from __future__ import annotations

from collections.abc import Sequence

from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_place
from tflint_perf.fixing import Plan
from tflint_perf.reporting.terminal import Style, printable
from tflint_perf.reporting.text import counted


def render(plan: Plan, remaining: Sequence[Finding], style: Style, *, written: bool) -> str:
    if not plan.changes and not remaining:
        return style.green(f"No findings in {counted(plan.found.files_checked, 'file')}.")
    lines = [_fixed_line(finding, style) for finding in plan.fixed]
    done = f"{counted(len(plan.fixed), 'finding')} in {counted(len(plan.changes), 'file')}"
    verb = ("remains" if len(remaining) == 1 else "remain") if written else "would remain"
    lines.append(
        style.bold(
            f"{'Fixed' if written else 'Would fix'} {done if plan.changes else 'nothing'}; "
            f"{len(remaining) or 'none'} {verb}."
        )
    )
    if unsafe := sum(finding.fix is not None and finding.fix.safety == "unsafe" for finding in remaining):
        lines.append(f"{unsafe}{' more' if plan.changes else ''} can be fixed with `tflint-perf fix --unsafe`.")
    return "\n".join(lines)


def _fixed_line(finding: Finding, style: Style) -> str:
    place = printable(display_place(finding.path, finding.cell, finding.line))
    if finding.fix is None:
        return f"{style.bold(place)}: {finding.code} went with another fix"
    label = (style.green if finding.fix.safety == "safe" else style.yellow)(f"{finding.fix.safety} fix:")
    return f"{style.bold(place)}: {finding.code} {label} {printable(finding.fix.description)}"
