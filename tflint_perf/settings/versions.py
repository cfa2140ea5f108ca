"""Reads version specifiers, pip's and Poetry's, as ranges of TensorFlow releases."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.target import NEWEST, OLDEST, Release, Target

_CLAUSE = re.compile(r"\s*(===|==|~=|!=|<=|>=|[<>^~=])?\s*v?(\d{1,9}(?:\.\d{1,9})*)(\.[*x])?([\w.+-]*)\s*,?")
_ANY_MINOR = NEWEST[1]


def parse_setting(text: str, where: str) -> Target:
    """The range that a `tensorflow-version` of "2.15", "2" or ">=2.13,<2.16" means."""
    target = parse_specifier(text) if text.strip() else None
    if target is None:
        raise TflintPerfError(f"{where}: '{text}' is not a version like '2.15' or a range like '>=2.13,<2.16'")
    return target


def parse_specifier(text: str) -> Target | None:
    """The releases that a specifier allows, or None if it is malformed or allows none."""
    if "|" in text:
        return spanning(filter(None, map(parse_specifier, filter(None, text.split("|")))))
    text = "" if text.strip() == "*" else text.strip()
    target: Target | None = Target()
    at = 0
    while target and at < len(text):
        clause = _CLAUSE.match(text, at)
        if clause is None:
            return None
        numbers = tuple(map(int, clause[2].split(".")))
        target = target.narrowed(Target(*_bounds(clause[1], numbers, wildcard=bool(clause[3]))))
        at = clause.end()
    return target


def spanning(targets: Iterable[Target]) -> Target | None:
    """The smallest range that holds all of `targets`."""
    every = list(targets)
    return Target(min(each.oldest for each in every), max(each.newest for each in every)) if every else None


def _bounds(operator: str | None, numbers: tuple[int, ...], *, wildcard: bool) -> tuple[Release, Release]:
    major, minor, *patch = (*numbers, 0)
    release, end_of_major = (major, minor), (major, _ANY_MINOR)
    match operator:
        case ">=" | ">":
            return release, NEWEST
        case "<" if not any(patch):
            return OLDEST, (major, minor - 1) if minor else (major - 1, _ANY_MINOR)
        case "<" | "<=":
            return OLDEST, release
        case "!=":
            return OLDEST, NEWEST
        case "^":
            return release, end_of_major
        case "~=":
            return release, release if len(numbers) > 2 else end_of_major
        case "==" | "===" if not wildcard:
            return release, release
        case _:
            return release, release if len(numbers) > 1 else end_of_major
