"""What may keep code from acting the same once it is traced."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Weight(IntEnum):
    BREAKS = 0
    """Tracing is known to raise, or to change the result."""
    MAY_CHANGE = 1
    UNPROVEN = 2
    """Nothing is known against it, but it is not on the allow-list."""


class Risk(NamedTuple):
    text: str
    """Completes "it ..."."""
    weight: Weight
    node: ast.AST | None = None
    advice: str = ""
    """What to do by hand."""
    wants_python: bool = False
    """It goes away if the code runs outside the graph."""
    at: ast.AST | None = None
    """The part of the surveyed statements that is, or leads to, `node`."""
    subject: str = ""
    """For a value that changes, how the code spells it."""


def _in_python(text: str, weight: Weight) -> Risk:
    return Risk(text, weight, advice="move that out of the step", wants_python=True)


NEEDS_A_VALUE = _in_python("needs a tensor's value in Python", Weight.BREAKS)
MAY_NEED_A_VALUE = _in_python("gives NumPy what may be a tensor", Weight.MAY_CHANGE)
NEEDS_NUMPY = _in_python("treats an input as a NumPy array, which in a graph is a tensor", Weight.BREAKS)
CONVERTS = _in_python("converts a value that in a graph is a tensor already", Weight.MAY_CHANGE)
CHANGES_STATE = _in_python("changes Python state, which a graph would do only once", Weight.BREAKS)
PYTHON_RANDOM = _in_python("draws a Python or NumPy random number, which a graph would freeze", Weight.BREAKS)
CLOCK = _in_python("reads a clock, which a graph would freeze", Weight.BREAKS)
PRINTS = _in_python("prints, which a graph would do only once", Weight.MAY_CHANGE)
FORMATS = _in_python("puts a tensor into a Python string, which in a graph shows no value", Weight.MAY_CHANGE)
SUMMARIES = _in_python("writes summaries, whose writer and step a graph fixes", Weight.MAY_CHANGE)
ADVANCES = _in_python("calls `next`, which a graph may do only once", Weight.MAY_CHANGE)
TESTS_AN_INPUT = _in_python("branches on an input that may become a tensor", Weight.MAY_CHANGE)
INDEXES = Risk("indexes a NumPy array or a list with a tensor", Weight.BREAKS, advice="use `tf.gather`")
MAKES_STATE = Risk("creates variables or layers on every call", Weight.BREAKS, advice="make them once, before the loop")
ITERATES = Risk("iterates over a tensor in Python", Weight.BREAKS, advice="use ops on the whole batch")
LOOP_VARIES = Risk("loops a number of times that changes", Weight.BREAKS, advice="use ops on the whole batch")
CONDITIONAL_UPDATE = Risk("applies gradients under a test that changes", Weight.BREAKS, advice="test outside the step")
GENERATOR = Risk("is a generator or a coroutine", Weight.BREAKS)
TF_RANDOM = Risk("draws random numbers, whose seeded stream may differ in a graph", Weight.MAY_CHANGE)
BRANCHES = Risk("branches on what may be a tensor", Weight.MAY_CHANGE)
LOOPS = Risk("loops over what may be a tensor", Weight.MAY_CHANGE)
TOO_LARGE = Risk("reaches more code than is checked", Weight.MAY_CHANGE)
CATCHES = Risk("catches errors, which a graph raises only when it runs", Weight.MAY_CHANGE)
CHECKS = Risk("checks values, and in a graph a failed check does not hold back the update", Weight.MAY_CHANGE)


def unseen(what: str) -> Risk:
    return _in_python(f"calls `{what}`, whose Python code a graph would run only once", Weight.MAY_CHANGE)


def is_unseen(risk: Risk) -> bool:
    return risk.wants_python and risk.text.startswith("calls `") and risk.text != ADVANCES.text


def unlisted(what: str) -> Risk:
    return Risk(f"uses `{what}`, which is not known to act the same in a graph", Weight.UNPROVEN)


def ranked(risks: Iterable[Risk]) -> list[Risk]:
    """The worst first, and each kind once. Of mere doubts, those about the inputs, which have no place, lead."""
    distinct: dict[str, Risk] = {}
    for risk in sorted(risks, key=lambda risk: (risk.weight, (risk.node is None) == (risk.weight is Weight.BREAKS))):
        distinct.setdefault(risk.text, risk)
    return list(distinct.values())


def breaks(risks: Iterable[Risk]) -> bool:
    return any(risk.weight is Weight.BREAKS for risk in risks)


def spelled(node: ast.AST) -> str:
    """Short enough for a message."""
    text = ast.unparse(node)
    return text if len(text) <= 40 else "..." + text[-37:]
