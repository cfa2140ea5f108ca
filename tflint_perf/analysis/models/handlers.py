"""The request handlers of web frameworks, which a server calls in a loop of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis.domain.context import Context, Loop
from tflint_perf.analysis.domain.objects import Function
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.values import ALWAYS
from tflint_perf.analysis.models import registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_FRAMEWORKS = frozenset({"flask", "fastapi", "starlette", "sanic", "quart", "bottle", "aiohttp", "litestar"})
_ROUTES = ("route", "api_route", "get", "post", "put", "patch", "websocket")

registry.words(" ".join(f"@{route}" for route in _ROUTES), Flag.REPEATED)


def context_of(m: Machine, function: Function) -> Context:
    """The context in which unseen code calls `function`."""
    if not _is_routed(function) or _FRAMEWORKS.isdisjoint(m.sources.packages(function.tree.path)):
        return m.context
    requests = Loop(function.site, m.context, None, None, ())
    requests.continues_under.append(ALWAYS)
    return m.context._replace(loops=(requests,))


def _is_routed(function: Function) -> bool:
    for decorator in function.node.decorators if isinstance(function.node, cst.FunctionDef) else ():
        match decorator.decorator:
            case cst.Call(func=cst.Attribute(attr=cst.Name(value=name)) | cst.Name(value=name)) if name in _ROUTES:
                return True
    return False
