"""The functions that a library calls in a loop of its own: request handlers, batch hooks and batch sources."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis.domain.context import Context, Loop
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.values import ALWAYS
from tflint_perf.analysis.models import registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_FRAMEWORKS = frozenset(
    {"flask", "fastapi", "starlette", "sanic", "quart", "bottle", "aiohttp", "litestar", "django", "rest_framework"}
)
_VIEW_DECORATORS = (
    *("route", "api_route", "get", "post", "put", "patch", "websocket"),
    *("api_view", "csrf_exempt", "require_POST", "require_GET", "require_http_methods"),
)
_METHODS_BY_BASE = (
    (re.compile(r"keras\.callbacks\..+"), re.compile(r"on_(train_)?batch_(begin|end)")),
    (re.compile(r"keras\.utils.*\.(Sequence|PyDataset)"), re.compile(r"__getitem__")),
    (re.compile(r"(tornado|django|rest_framework|flask\w*)\..*(Handler|View|Resource)"), re.compile(r"get|post|put")),
)

registry.words(" ".join(f"@{name}" for name in _VIEW_DECORATORS), Flag.REPEATED)
registry.words("def:get def:post def:put", Flag.REPEATED)


def context_of(m: Machine, function: Function) -> Context:
    """The context in which unseen code calls `function`."""
    is_a_view = _is_routed(function) and not _FRAMEWORKS.isdisjoint(m.sources.packages(function.tree.path))
    if not (is_a_view or _is_a_repeated_method(function)):
        return m.context
    calls = Loop(function.site, m.context, None, None, ())
    calls.continues_under.append(ALWAYS)
    return m.context._replace(loops=(calls,))


def _is_routed(function: Function) -> bool:
    for decorator in function.node.decorators if isinstance(function.node, cst.FunctionDef) else ():
        named = decorator.decorator.func if isinstance(decorator.decorator, cst.Call) else decorator.decorator
        match named:
            case cst.Attribute(attr=cst.Name(value=name)) | cst.Name(value=name) if name in _VIEW_DECORATORS:
                return True
    return False


def _is_a_repeated_method(function: Function) -> bool:
    bases = function.method_of.foreign_bases if function.method_of else []
    return any(
        method.fullmatch(function.name) and any(library.fullmatch(base.name) for base in bases)
        for library, method in _METHODS_BY_BASE
    )
