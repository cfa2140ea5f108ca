"""What a mistake costs, from which each finding's impact is worked out."""

from __future__ import annotations

from typing import NamedTuple

from tflint_perf.core.findings import Impact


class PerCall(NamedTuple):
    """It wastes about this much time on a CPU whenever its line runs. The impact follows from how often."""

    seconds: float
    noun: str = "calls"
    at_most: Impact = "high"
    """Lower where each call also does so much real work that the waste is a small share."""
    why_no_more: str = ""


class Fixed(NamedTuple):
    """Its impact does not depend on how often its line runs."""

    impact: Impact
    reason: str


Cost = PerCall | Fixed
