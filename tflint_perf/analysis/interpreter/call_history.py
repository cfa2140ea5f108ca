"""What earlier runs of a function have shown. A summary says what a call may do; these say what it does.

Each choice of class or setting on the way to a call multiplies it, nearly always to the same effect. So once two runs
in the same circumstances have emitted no event and returned no constant, a copy of their result stands for the next.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Class, Deferred, DictValue, Function, Instance, held_by
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import MISSING, NONE, Choice, Const, External, ListValue, Unknown, Value, either
from tflint_perf.analysis.interpreter.call_cache import is_blank

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_RUNS_AS_PROOF = 2


class Run(NamedTuple):
    result: Value
    place: object
    """The call in the source, if the result holds an object: another caller may put that to another use."""
    objects: tuple[Value, ...]
    wrote: bool
    made_from: int


class CallHistory:
    def __init__(self) -> None:
        self._runs: dict[Function | Class, dict[Hashable, list[Run] | None]] = {}

    def note(
        self,
        callee: Function | Class,
        call: Call,
        result: Value,
        written: Iterable[Value],
        made_from: int,
        *,
        emitted: bool,
    ) -> None:
        """`written` is what the run stored in older objects and variables."""
        runs, written = self._runs.setdefault(callee, {}), list(written)
        is_constant = result is not NONE and result.literal is not MISSING
        # A flag that it sets may have been set otherwise before the next call.
        if emitted or is_constant or any(_flag_in(value) is not MISSING for value in written):
            runs[_circumstances(call)] = None
        elif (quiet := runs.setdefault(_circumstances(call), [])) is not None:
            quiet.append(
                Run(result, None if is_blank(result) else call.site.node, _objects(call), bool(written), made_from)
            )

    def precedents(self, callee: Function | Class, call: Call) -> tuple[Run | None, Run | None]:
        """A run that is proof for the very same objects, and one for objects like them that it did not change."""
        runs = self._runs.get(callee)
        quiet = runs and runs.get(_circumstances(call))
        if not quiet or len(quiet) < _RUNS_AS_PROOF:
            return None, None
        objects, here = _objects(call), [run for run in quiet if run.place in (None, call.site.node)]
        same = [run for run in here if run.objects == objects]
        alike = [run for run in here if not run.wrote]
        return (same[-1] if len(same) >= _RUNS_AS_PROOF else None, alike[-1] if len(alike) >= _RUNS_AS_PROOF else None)


def copy_for(m: Machine, result: Value, call: Call, made_from: int, depth: int = 2) -> Value:
    """What a call gives, where an earlier one like it gave `result`.

    The objects from serial `made_from` on were made by that call, so this one has its own.
    """
    if isinstance(result, ListValue) and depth:
        return m.items(
            result.kind, [copy_for(m, item, call, made_from, depth - 1) for item in result.items], exact=result.exact
        )
    if isinstance(result, Choice) and depth and not is_blank(result):
        return either(copy_for(m, option, call, made_from, depth - 1) for option in result.possible())
    if isinstance(result, Instance) and result.cls and result.serial >= made_from:
        twin = m.create(result.kind, result.api, result.origin.at(call.context), result.cls)
        twin.spelling, twin.arguments = result.spelling, result.arguments
        twin.namespace.values.update(result.namespace.values)
        return twin
    if not isinstance(result, Unknown | Choice) or not is_blank(result) or result.literal is not MISSING:
        return result
    loops = frozenset(m.context.loops if result.varies_with else ())
    copy = Unknown(Op.CALL, call.values, name=result.name, value_kind=value_kind_of(result), varies_with=loops)
    # The earlier result is an operand too, so that any skipped call behind it can still be asked for.
    copy.operands, copy.layers = (*copy.operands, result), copy.layers | result.layers
    return copy


def _objects(call: Call) -> tuple[Value, ...]:
    return tuple(value for value in call.values if isinstance(value, Instance | DictValue))


def _circumstances(call: Call) -> Hashable:
    """What decides which way a call goes, as far as flags, classes and functions do."""
    context = call.context
    arguments = [_shape_of(value, 1) for value in call.values]
    return (
        context.tracer,
        bool(context.loops),
        bool(context.scopes),
        len(context.managers),
        *call.keywords,
        *arguments,
    )


def _shape_of(value: Value, depth: int) -> object:
    if type(value) is Unknown:
        return value.role or _flag_in(value)
    if type(value) is Const:
        return _flag_in(value)
    if isinstance(value, Function):
        return value.node
    if isinstance(value, Deferred):
        return (value.module, value.name)
    if isinstance(value, Class | External):
        return value.key
    held = frozenset([_shape_of(part, depth - 1) for part in held_by(value)]) if depth else None
    return ((value.cls, value.kind, value.api) if isinstance(value, Instance) else type(value), held)


def _flag_in(value: Value) -> object:
    return value.literal if isinstance(value.literal, str | bool | None) else MISSING
