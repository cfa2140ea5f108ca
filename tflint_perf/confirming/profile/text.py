"""A profile on one screen."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from tflint_perf.confirming.profile import wording
from tflint_perf.confirming.profile.comparison import Comparison
from tflint_perf.confirming.profile.results import Profile
from tflint_perf.confirming.profile.units import percent
from tflint_perf.confirming.report import describe_setting
from tflint_perf.reporting.terminal import Style, printable

_WIDTH = 100
_BAR = 20
_BLOCK = "\N{FULL BLOCK}"
_LABEL = 13


def render(profile: Profile, style: Style, comparison: Comparison | None = None, encoding: str | None = None) -> str:
    block = _BLOCK if _BLOCK.encode(encoding or "utf-8", "ignore") else "#"
    sections = [
        [style.bold(line) for line in _wrapped(wording.answer(profile))],
        list(_costs(profile, style, block)),
        list(_findings(profile, style)),
        list(_comparison(comparison, style)) if comparison else [],
        list(_whole_run(profile, style)),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _wrapped(text: str, first: str = "", indent: str | None = None) -> list[str]:
    rest = " " * len(first) if indent is None else indent
    wrapper = textwrap.TextWrapper(_WIDTH, first, rest, break_long_words=False, break_on_hyphens=False)
    # A command stays on one line, so that it can be copied. `printable` leaves no NUL of the user's.
    joined = re.sub(r"`[^`]+`", lambda code: code[0].replace(" ", "\0"), printable(text))
    return [line.replace("\0", " ") for line in wrapper.wrap(joined)]


def _costs(profile: Profile, style: Style, block: str) -> Iterator[str]:
    shown, rest = wording.listed_costs(profile)
    answer = wording.answer(profile)
    for cost in shown:
        bar = (style.green if cost.kind == "compute" else style.red)(
            f"{block * max(round(cost.share * _BAR), 1):{_BAR}}"
        )
        place = printable(str(cost.place or ""))
        room = max(_WIDTH - _BAR - len(place) - 20, 20)
        source = printable(cost.source if len(cost.source) <= room else cost.source[: room - 3] + "...")
        yield f"{percent(cost.share):>4} {bar} {style.bold(f'{cost.kind:10}')}  {place}  {style.dim(source)}".rstrip()
        is_answered = cost.advice in answer and cost.what in answer
        yield from _wrapped(
            f"{'' if is_answered else wording.explanation(cost)} {wording.outlook(cost, profile)}".strip(), " " * 5
        )
    if rest:
        yield style.dim(" " * (4 - rest.index(" ")) + rest)


def _findings(profile: Profile, style: Style) -> Iterator[str]:
    if profile.findings:
        yield style.bold("Findings")
    for each in wording.notable_findings(profile):
        finding = each.judged.finding
        text = f"{wording.place_of(finding)} {finding.code} {finding.rule}: {wording.finding_outlook(each)}"
        for line in _wrapped(text, f"{percent(each.share or 0):>4} "):
            yield line.replace(finding.code, style.red(finding.code))
    for line in wording.folded_findings(profile):
        yield from _wrapped(line, " " * 5, " " * 7)


def _comparison(comparison: Comparison, style: Style) -> Iterator[str]:
    paint = style.bold if not comparison.is_clear else style.green if comparison.speedup > 1 else style.red
    yield paint(comparison.summary())
    width = max((len(change.cost.place) for change in comparison.notable), default=0)
    for change in comparison.notable:
        yield printable(f"     {change.cost.kind:10}  {change.cost.place:{width}}  {change}")
    for remark in comparison.remarks():
        yield from _wrapped(remark, " " * 5)


def _whole_run(profile: Profile, style: Style) -> Iterator[str]:
    for label, text in (*wording.whole_run(profile), *(("Note", caveat) for caveat in profile.caveats)):
        first, *rest = _wrapped(text, f"{label:{_LABEL}}")
        yield (style.yellow if label in ("Note", "Memory") else style.bold)(label) + first[len(label) :]
        yield from rest
    yield from describe_setting(profile.run)
