"""Amounts as people read them, with no more digits than a timing deserves."""

from __future__ import annotations

_TIMES = ((86400, "days", 2), (3600, "h", 2), (60, "min", 2), (1, "s", 1), (1e-3, "ms", 0))
_SIZES = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 0.995 else f"{value:.2f}"


def duration(seconds: float) -> str:
    size, unit = next((size, unit) for size, unit, least in _TIMES if max(seconds, 0) >= size * least)
    return f"{_number(seconds / size)} {unit}"


def size(count: float) -> str:
    scale, unit = next((each for each in _SIZES if count >= each[0]), _SIZES[-1])
    return f"{_number(count / scale)} {unit}"


def percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 1.2 else f"{_number(ratio)}x"
