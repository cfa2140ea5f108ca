"""What earlier runs of a function have shown. A summary says what a call may do; these say what it does.

Each choice of class or setting on the way to a call multiplies it, nearly always to the same effect. So once two runs
in the same circumstances have emitted no event and returned no constant, their writes and a copy of their result stand
for the next.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Class, Deferred, DictValue, Function, Instance, held_by
from tflint_perf.analysis.domain.store import Changes
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import MISSING, NONE, Choice, Const, External, ListValue, Unknown, Value, either
from tflint_perf.analysis.interpreter.call_cache import is_blank

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_RUNS_AS_PROOF = 2


class Run(NamedTuple):
    call: Call
    result: Value
    written: Changes
    """What it stored in older objects and variables."""
    made_from: int
    """The serial of the first object that it made."""

    def had_the_objects_of(self, call: Call) -> bool:
        return _objects(self.call) == _objects(call)


class CallHistory:
    def __init__(self) -> None:
        self._runs: dict[Hashable, list[Run] | None] = {}

    def note(self, key: Hashable, run: Run, *, emitted: bool) -> None:
        if emitted or (run.result is not NONE and run.result.literal is not MISSING):
            self._runs[key] = None
        elif (quiet := self._runs.setdefault(key, [])) is not None:
            quiet.append(run)

    def precedents(self, key: Hashable, call: Call) -> list[Run]:
        """The runs that stand for `call`, if there are enough."""
        # Another caller may put an object that is returned or stored to another use.
        runs = [run for run in self._runs.get(key) or () if run.call.site.node is call.site.node or _is_plain(run)]
        return runs if len(runs) >= _RUNS_AS_PROOF else []


def key_of(callee: Function | Class, call: Call) -> Hashable:
    """What decides which way a call goes, as far as flags, classes and functions do."""
    context = call.context
    arguments = [_shape_of(value, 1) for value in call.values]
    around = (context.tracer, bool(context.loops), bool(context.scopes), len(context.managers))
    return (callee, around, *call.keywords, *arguments)


def replay(m: Machine, run: Run, call: Call) -> Value:
    """Makes the run's writes again, on this call's objects, and gives a result like the run's."""
    now = {old.namespace: new.namespace for old, new in zip(_objects(run.call), _objects(call), strict=False)}
    for (namespace, name), value in run.written.items():
        m.store.write(now.get(namespace, namespace), name, _copy(m, value, call, run.made_from))
    m.trace.operations.append("unseen")
    given = dict(zip(run.call.values, call.values, strict=False))
    return given.get(run.result) or _copy(m, run.result, call, run.made_from)


def _copy(m: Machine, value: Value, call: Call, made_from: int, depth: int = 2) -> Value:
    if isinstance(value, ListValue) and depth:
        return m.items(
            value.kind, [_copy(m, item, call, made_from, depth - 1) for item in value.items], exact=value.exact
        )
    if isinstance(value, Choice) and depth and not is_blank(value):
        return either(_copy(m, option, call, made_from, depth - 1) for option in value.possible())
    if isinstance(value, Instance) and value.cls and value.serial >= made_from:
        twin = m.create(value.kind, value.api, value.origin.at(call.context), value.cls)
        twin.spelling, twin.arguments = value.spelling, value.arguments
        twin.namespace.values.update(value.namespace.values)
        return twin
    if not isinstance(value, Unknown | Choice) or not is_blank(value) or value.literal is not MISSING:
        return value
    loops = frozenset(m.context.loops if value.varies_with else ())
    copy = Unknown(Op.CALL, call.values, name=value.name, value_kind=value_kind_of(value), varies_with=loops)
    # The original is its first operand, so that any skipped call behind that can still be asked for.
    copy.operands, copy.layers = (value, *copy.operands), copy.layers | value.layers
    return copy


def _is_plain(run: Run) -> bool:
    return not run.written and is_blank(run.result)


def _objects(call: Call) -> list[Instance | DictValue]:
    return [value for value in call.values if isinstance(value, Instance | DictValue)]


def _shape_of(value: Value, depth: int) -> object:
    if type(value) is Unknown or type(value) is Const:
        is_a_flag = isinstance(value.literal, str | bool | None)
        return value.literal if is_a_flag else getattr(value, "role", None) or MISSING
    if isinstance(value, Function):
        return value.node
    if isinstance(value, Deferred):
        return (value.module, value.name)
    if isinstance(value, Class | External):
        return value.key
    held = frozenset([_shape_of(part, depth - 1) for part in held_by(value)]) if depth else None
    return ((value.cls, value.kind, value.api) if isinstance(value, Instance) else type(value), held)
