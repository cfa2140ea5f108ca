"""The models, as the interpreter's `Library`. Importing this registers them all."""

from __future__ import annotations

import importlib
import pkgutil

from tflint_perf.analysis import models
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Instance, Method, Traced
from tflint_perf.analysis.domain.values import Choice, External, Value
from tflint_perf.analysis.interpreter.machine import Machine
from tflint_perf.analysis.models import data, opaque, registry, tracing
from tflint_perf.analysis.models.options import flag_or_name as name
from tflint_perf.analysis.models.registry import best_known, kind_of_subclass, member
from tflint_perf.analysis.models.weights import use_whole as operate_on

__all__ = ["best_known", "call", "kind_of_subclass", "member", "merged", "name", "operate_on"]

for _module in pkgutil.iter_modules(models.__path__):
    importlib.import_module(f"{models.__name__}.{_module.name}")


def call(m: Machine, callee: Value, call: Call) -> Value:
    if type(callee) is External:
        return registry.call_external(m, callee, call)
    if isinstance(callee, Traced):
        return tracing.call_traced(m, callee, call)
    if not isinstance(callee, Method):
        return opaque.call(m, callee, call)
    if isinstance(callee.receiver, Traced):
        return tracing.call_traced_method(m, callee.receiver, callee.name, call)
    if isinstance(callee.receiver, Instance):
        return registry.call_method(m, callee.receiver, callee.name, call)
    return opaque.call_method(m, callee.receiver, callee.name, call)


def merged(m: Machine, choice: Choice, method: str) -> Instance | None:
    opaque.note_look_alikes(m, choice, method)
    return data.merged(m, choice, method)
