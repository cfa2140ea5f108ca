"""Finds the rules behind a TensorFlow warning or a plain word.

A rule declares them in its page, so that the manual and `explain` cannot disagree:

    ## Symptoms

    TensorFlow or Keras may say:

    - "a fixed part of the message, exactly as in its source"

    Keywords: retracing, memory leak.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tflint_perf.rule_api.rule import Rule, all_rules

_SECTION = re.compile(r"^## Symptoms\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NAMED_FUNCTION = re.compile(r"calls to <function (?:\S+\.)?(\w+) at ")
_LEAST_EXCERPT_WORDS = 3
_MOST_QUERY_WORDS = 10
"""A longer text is a message, and one that we do not know says nothing by using the word "memory"."""
_FILLERS = frozenset({"in", "on", "tf", "every", "through", "without", "after", "before", "one", "always"})


class Match(NamedTuple):
    symptom: str
    rules: list[Rule]
    times: int = 1


class LogReading(NamedTuple):
    matches: list[Match]
    functions: set[str]
    """The functions that retracing warnings name."""


def warnings_of(rule: Rule) -> list[str]:
    return re.findall(r'^- "(.+)"$', _section(rule), re.MULTILINE)


def keywords_of(rule: Rule) -> list[str]:
    listed = _section(rule).partition("Keywords:")[2].strip().rstrip(".")
    return [" ".join(keyword.split()) for keyword in listed.split(",") if keyword]


def read_log(lines: Iterable[str]) -> LogReading:
    """The known warnings in a log of any size, the most frequent first. A terminal may have wrapped its lines."""
    known = _rules_by_warning()
    squeezed = {warning: _squeezed(warning) for warning in known}
    longest = max(map(len, squeezed.values()))
    counts: Counter[str] = Counter()
    functions: set[str] = set()
    carried = ""
    for line in lines:
        functions.update(_NAMED_FUNCTION.findall(line))
        text = carried + _squeezed(line)
        for warning, letters in squeezed.items():
            if letters in text:
                counts[warning] += text.count(letters) - carried.count(letters)
        carried = text[-longest:]
    return LogReading([Match(warning, known[warning], times) for warning, times in counts.most_common()], functions)


def search(query: str, *, exactly: bool = False) -> list[Match]:
    """The rules that best fit a few words. With `exactly`, only those that list the whole query as a keyword."""
    words = _stems(query)
    if len(words) >= _LEAST_EXCERPT_WORDS:
        known = _rules_by_warning().items()
        if excerpts := [Match(warning, rules) for warning, rules in known if _squeezed(query) in _squeezed(warning)]:
            return excerpts
    if len(words) > _MOST_QUERY_WORDS:
        return []
    scores = {}
    for rule in all_rules():
        phrases = map(_stems, (*keywords_of(rule), *(set(rule.name.split("-")) - _FILLERS)))
        fitting = (each for each in phrases if each == words or (not exactly and set(each) <= set(words)))
        scores[rule] = len({stem for phrase in fitting for stem in phrase})
    best = max(scores.values())
    return [Match(query, [rule for rule, score in scores.items() if score == best])] if best else []


def _section(rule: Rule) -> str:
    return found[1] if (found := _SECTION.search(rule.page)) else ""


def _rules_by_warning() -> dict[str, list[Rule]]:
    known: dict[str, list[Rule]] = {}
    for rule in all_rules():
        for warning in warnings_of(rule):
            known.setdefault(warning, []).append(rule)
    return known


def _squeezed(text: str) -> str:
    """Letters and digits alone, which survive line wrapping, Markdown and quoting."""
    return re.sub(r"[^a-z0-9]+", "", _COLOUR.sub("", text).lower())


def _stems(text: str) -> list[str]:
    """So that "retrace", "retraces" and "retracing" are one word."""
    return [re.sub(r"(?<=...)(?:ing|ed|es|ly|e|(?<!s)s)$", "", word) for word in re.findall(r"[a-z0-9]+", text.lower())]
