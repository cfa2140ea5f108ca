"""Recognises a load whose result the program keeps, however it spells that."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.context import Loop, Site
from tflint_perf.analysis.domain.events import (
    ModelLoaded,
)
from tflint_perf.analysis.naming import Guess


def is_cached(load: ModelLoaded, loop: Loop) -> bool:
    calls = load.context.calls[len(loop.context.calls) :]
    for activation in calls:
        decorators = getattr(activation.function.node, "decorators", ())
        if Guess.CACHING_DECORATOR.fits(activation.function.tree.identifiers(decorators)):
            return True
    return any(map(_tests_what_it_keeps, (loop.site, *(activation.function.site for activation in calls))))


def _tests_what_it_keeps(site: Site) -> bool:
    """Whether the code tests an attribute, a dict or a global that it also assigns, as a cache by hand does."""
    kept: set[str] = set()
    tested: set[str] = set()
    for node in site.tree.walk(site.node):
        match node:
            case cst.AssignTarget(target=cst.Attribute(attr=name) | cst.Subscript(value=cst.Attribute(attr=name))):
                kept.add(name.value)
            case cst.AssignTarget(target=cst.Subscript(value=cst.Name() as name)) | cst.NameItem(name=name):
                kept.add(name.value)
            case cst.If(test=test) | cst.IfExp(test=test):
                tested.update(site.tree.identifiers([test]).split())
            case cst.Call(func=cst.Attribute(value=cache, attr=cst.Name(value="get"))):
                tested.update(site.tree.identifiers([cache]).split())
    return not kept.isdisjoint(tested)
