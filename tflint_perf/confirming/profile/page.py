"""A profile as HTML that runs no script and loads nothing. Every text in it goes through `_text` or `_prose`."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tflint_perf.confirming.profile import chart, wording
from tflint_perf.confirming.profile.comparison import Comparison
from tflint_perf.confirming.profile.page_style import FRAGMENT_STYLE, PAGE_STYLE
from tflint_perf.confirming.profile.results import Kind, Place, Profile
from tflint_perf.confirming.profile.units import percent
from tflint_perf.confirming.report import describe_setting
from tflint_perf.core.paths import display_path
from tflint_perf.reporting.terminal import printable

_CONTEXT_LINES = 4
_FAINTEST = 0.005
_LONGEST_LINE = 400


def render_page(profile: Profile, title: str, comparison: Comparison | None = None) -> str:
    """In ASCII, so that it reads the same whatever encoding a shell redirects it in."""
    page = (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>Profile of {_text(title)}</title>\n<style>{PAGE_STYLE}</style>\n</head>\n<body>\n"
        f"<h1>Profile of {_text(title)}</h1>\n{render_fragment(profile, comparison, links=True)}\n</body>\n</html>\n"
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def render_fragment(profile: Profile, comparison: Comparison | None = None, *, links: bool = False) -> str:
    """For a notebook, which may hold several, so that `links` to source lines would be ambiguous."""
    sections = {
        "Compared with the earlier profile": _comparison(comparison) if comparison else "",
        "Costs": "".join(_costs(profile, links)),
        "Findings": "".join(_findings(profile)),
        "Time of each step": chart.render(profile.timeline) if len(profile.timeline) > 1 else "",
        "The whole run": _whole_run(profile),
        "Source": "".join(_sources(profile, links)),
    }
    body = "\n".join(f"<h2>{title}</h2>\n{content}" for title, content in sections.items() if content)
    answer = f'<p class="tfp-answer">{_prose(wording.answer(profile))}</p>'
    # The two other classes keep a notebook from reading `$` in the user's code as mathematics.
    return f'<div class="tfp tex2jax_ignore mathjax_ignore"><style>{FRAGMENT_STYLE}</style>\n{answer}\n{body}\n</div>'


def _text(text: object) -> str:
    return html.escape(printable(str(text)))


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _text(text))


def _anchor(profile: Profile, place: Place) -> str:
    return f"s{list(profile.sources).index((place.path, place.cell))}-{place.line}"


def _costs(profile: Profile, links: bool) -> Iterator[str]:
    shown, rest = wording.listed_costs(profile)
    for cost in shown:
        place = _text(cost.place or "")
        if cost.place and links:
            place = f'<a href="#{_anchor(profile, cost.place)}">{place}</a>'
        yield (
            f'<div class="tfp-cost"><b class="tfp-share">{_text(percent(cost.share))}</b><div>'
            f'<div class="tfp-bar"><i class="tfp-{cost.kind}" style="width:{cost.share:.1%}"></i></div>'
            f"<p><b>{cost.kind}</b> {place} <code>{_text(cost.source[:_LONGEST_LINE])}</code></p>"
            f"<p>{_prose(wording.explanation(cost))}</p>"
            f'<p class="tfp-dim">{_prose(wording.outlook(cost, profile))}</p></div></div>\n'
        )
    if rest:
        yield f'<p class="tfp-dim">{_text(rest)}.</p>'


def _findings(profile: Profile) -> Iterator[str]:
    for each in wording.notable_findings(profile):
        finding = each.judged.finding
        yield (
            f'<div class="tfp-cost"><b class="tfp-share">{_text(percent(each.share or 0))}</b><div>'
            f"<p><b>{finding.code} {finding.rule}</b> {_text(wording.place_of(finding))}: "
            f'{_text(wording.finding_outlook(each))}</p><p class="tfp-dim">{_prose(finding.message)}</p></div></div>\n'
        )
    for line in wording.folded_findings(profile):
        yield f'<p class="tfp-dim">{_text(line)}</p>'


def _comparison(comparison: Comparison) -> str:
    rows = [(change.cost.kind, f"{change.cost.place}: {change}") for change in comparison.notable]
    remarks = "".join(f'<p class="tfp-dim">{_text(remark)}</p>' for remark in comparison.remarks())
    return f"<p><b>{_text(comparison.summary())}</b></p>{_definitions(rows)}{remarks}"


def _whole_run(profile: Profile) -> str:
    rows = [*wording.whole_run(profile), *(("Note", caveat) for caveat in profile.caveats)]
    setting = " ".join(" ".join(describe_setting(profile.run)).split())
    return f'{_definitions(rows)}<p class="tfp-dim">{_text(setting)}</p>'


def _definitions(rows: Sequence[tuple[str, str]]) -> str:
    return "<dl>" + "".join(f"<dt>{_text(label)}</dt><dd>{_prose(text)}</dd>" for label, text in rows) + "</dl>"


def _sources(profile: Profile, links: bool) -> Iterator[str]:
    shares: dict[Place, dict[Kind, float]] = defaultdict(lambda: defaultdict(float))
    for cost in profile.costs:
        for place, share in cost.lines:
            shares[place][cost.kind] += share
    marked = {place for place, kinds in shares.items() if sum(kinds.values()) >= _FAINTEST}
    marked |= {cost.place for cost in wording.listed_costs(profile)[0] if cost.place}
    for (path, cell), lines in profile.sources.items():
        centres = [place.line for place in marked if (place.path, place.cell) == (path, cell)]
        near = {number for centre in centres for number in range(centre - _CONTEXT_LINES, centre + _CONTEXT_LINES + 1)}
        rows: list[str] = []
        for number in sorted(near.intersection(range(1, len(lines) + 1))):
            place = Place(path, cell, number)
            if rows and number - 1 not in near:
                rows.append('<div class="tfp-dim"><span></span><span>&hellip;</span></div>')
            anchor = f' id="{_anchor(profile, place)}"' if links else ""
            rows.append(_source_line(number, lines[number - 1], shares[place] if place in marked else {}, anchor))
        if rows:
            name = display_path(path) + ("" if cell is None else f", cell {cell}")
            yield f'<h3>{_text(name)}</h3><div class="tfp-source"><div>\n{"".join(rows)}</div></div>\n'


def _source_line(number: int, text: str, kinds: Mapping[Kind, float], anchor: str) -> str:
    shade = label = ""
    if kinds:
        share, kind = sum(kinds.values()), max(kinds, key=lambda each: kinds[each])
        shade = f' style="background:rgba(var(--tfp-{kind}),{0.1 + 0.4 * share**0.5:.2f})" title="{kind}"'
        label = percent(share)
    code = _text(text[:_LONGEST_LINE].expandtabs(4))
    return f"<div{anchor}{shade}><span>{_text(label)}</span><span>{number}</span><code>{code}</code></div>\n"
