"""What earlier runs of a function have shown. A summary says what a call may do; these say what it does.

Each choice of class or setting on the way to a call multiplies it, nearly always to the same effect.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Class, Deferred, DefinitionKey, DictValue, Function, Instance, held_by
from tflint_perf.analysis.domain.values import MISSING, Const, External, Unknown, Value
from tflint_perf.analysis.interpreter.call_cache import is_blank

_RUNS_AS_PROOF = 2


class CallHistory:
    def __init__(self) -> None:
        self._runs: dict[DefinitionKey, dict[Hashable, list[Hashable] | None]] = {}

    def note(
        self, definition: DefinitionKey | None, call: Call, result: Value, written: Iterable[Value], *, emitted: bool
    ) -> None:
        """`written` is what the run stored in older objects and variables."""
        if definition is None:
            return
        runs, circumstances, written = self._runs.setdefault(definition, {}), _circumstances(call), list(written)
        if emitted or any(_flag_in(value) is not MISSING for value in written):
            runs[circumstances] = None  # A flag may have been set otherwise in between.
        elif (quiet := runs.setdefault(circumstances, [])) is not None:
            # Another caller may put an object that is returned to another use, and other objects need their own writes.
            quiet.append((None if is_blank(result) else call.site.node, _objects(call) if written else None))

    def shows_effect_free(self, definition: DefinitionKey, call: Call) -> bool:
        """Whether calls like this one have emitted no event, and have already made any write that it would."""
        runs = self._runs.get(definition)
        if not (quiet := runs and runs.get(_circumstances(call))):
            return False
        matching = {(place, objects) for place in (None, call.site.node) for objects in (None, _objects(call))}
        return sum(run in matching for run in quiet) >= _RUNS_AS_PROOF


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


def _shape_of(value: Value, depth: int) -> Hashable:
    if isinstance(value, Unknown | Const):
        return _flag_in(value)
    if isinstance(value, Function):
        return value.node
    if isinstance(value, Deferred):
        return (value.module, value.name)
    if isinstance(value, Class | External):
        return value.key
    held = frozenset([_shape_of(part, depth - 1) for part in held_by(value)]) if depth else None
    return (value.cls if isinstance(value, Instance) else type(value), held)


def _flag_in(value: Value) -> Hashable:
    return value.literal if isinstance(value.literal, str | bool | None) else MISSING
