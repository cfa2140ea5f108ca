"""The time of each step, stacked by kind. It is plain boxes, so that it needs no script and fits any width."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tflint_perf.confirming.profile.results import KINDS, Stretch
from tflint_perf.confirming.profile.units import duration, percent

_OUTLIER = 3
"""Times the height of nearly all columns. One that is taller is cropped, or it would flatten the rest."""


def render(timeline: Sequence[Stretch]) -> str:
    heights = sorted(sum(each.seconds.values()) / each.steps for each in timeline)
    top = _round_up(min(heights[-1], _OUTLIER * heights[len(heights) * 19 // 20]))
    columns, done = [], 0
    for each in timeline:
        total = sum(each.seconds.values())
        steps = f"steps {done + 1:,} to {done + each.steps:,}" if each.steps > 1 else f"step {done + 1:,}"
        parts = [(kind, each.seconds[kind] / total) for kind in KINDS if each.seconds.get(kind)]
        mix = ", ".join(f"{kind} {percent(part)}" for kind, part in parts if part >= 0.005)
        boxes = "".join(f'<i class="tfp-{kind}" style="height:{part:.1%}"></i>' for kind, part in parts)
        size = f"flex-grow:{each.steps};height:{min(total / each.steps / top, 1):.1%}"
        columns.append(f'<span style="{size}" title="{steps}: {duration(total / each.steps)} ({mix})">{boxes}</span>')
        done += each.steps
    legend = "".join(
        f'<span><i class="tfp-{kind}"></i>{kind}</span>'
        for kind in KINDS
        if any(each.seconds.get(kind, 0) > 0.005 * sum(each.seconds.values()) for each in timeline)
    )
    label = f"The time of each of {done:,} steps, from {duration(heights[0])} to {duration(heights[-1])}"
    return (
        f'<div class="tfp-chart"><div class="tfp-y"><span>{duration(top)}</span><span>{duration(top / 2)}</span>'
        f'<span>0</span></div><div class="tfp-plot" role="img" aria-label="{label}">{"".join(columns)}</div>'
        f'<div class="tfp-x"><span>step 1</span><span>{done:,}</span></div></div><p class="tfp-legend">{legend}</p>'
    )


def _round_up(seconds: float) -> float:
    scale = 10.0 ** math.floor(math.log10(seconds))
    return next((step * scale for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8) if step * scale >= seconds), 10 * scale)
