"""Says which argument made a function trace or compile again."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, NamedTuple

from .. import events, private

_MOST_SHAPES = 4096
_LONGEST_VALUE = 30


class _Leaf(NamedTuple):
    cause: str
    text: str


class Retracing:
    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._traced_with: events.Notes[dict[str, _Leaf]] = events.Notes()
        self._compiled_for: events.Notes[set[int]] = events.Notes()

    def cause(self, function: Any, args: Any, kwargs: Any, traces_before: int) -> tuple[str, str] | None:
        """A `CallSite`'s `retrace_cause` and `retrace_detail`, if the call that just ended traced or compiled."""
        traced = function.experimental_get_tracing_count() > traces_before
        compiled = private.uses_xla(function) and self._has_new_shapes(function, args, kwargs)
        if not (traced or compiled):
            return None
        earlier, now = self._traced_with.keep(function, {}), self._leaves(function, args, kwargs)
        changed = [(name, earlier[name], leaf) for name, leaf in now.items() if earlier.get(name, leaf) != leaf]
        earlier.clear()
        earlier.update(now)
        if not traces_before:
            return "function", ""
        if not changed:
            return "object" if traced else "xla", ""
        name, old, new = changed[0]
        if new.cause == "object":
            return "object", f"`{name}` is a new {new.text.partition(' ')[0]} each time"
        what = f"the shape of `{name}`" if new.cause == "shape" else f"`{name}`"
        return new.cause if traced else "xla", f"{what} went from {old.text} to {new.text}"

    def _has_new_shapes(self, function: Any, args: Any, kwargs: Any) -> bool:
        """XLA compiles once for each set of shapes, and Python sees nothing of it."""
        leaves = self._tf.nest.flatten([args, kwargs])
        shapes = hash(tuple([tuple(leaf.shape) for leaf in leaves if self._is_array(leaf)]))
        seen = self._compiled_for.keep(function, set())
        if shapes in seen or len(seen) == _MOST_SHAPES:
            return False
        seen.add(shapes)
        return True

    def _is_array(self, leaf: Any) -> bool:
        return isinstance(leaf, self._tf.Tensor) or type(leaf).__name__ == "ndarray"

    def _leaves(self, function: Any, args: Any, kwargs: Any) -> dict[str, _Leaf]:
        named = {**{f"argument {number}": value for number, value in enumerate(args, 1)}, **kwargs}
        with contextlib.suppress(TypeError, ValueError):
            named = dict(inspect.signature(function.python_function).bind(*args, **kwargs).arguments)
        leaves = {}
        for name, value in named.items():
            try:
                parts = self._tf.nest.flatten(getattr(value, "element_spec", value))
            except (TypeError, ValueError):
                parts = [value]
            if len(parts) > 1:
                leaves[f"len({name})"] = _Leaf("value", str(len(parts)))
            for index, part in enumerate(parts[:50]):
                leaves[f"{name}[{index}]" if len(parts) > 1 else name] = self._leaf(part)
        return leaves

    def _leaf(self, value: Any) -> _Leaf:
        if self._is_array(value) or isinstance(value, self._tf.TensorSpec):
            return _Leaf("shape", str(tuple(value.shape)) if value.shape is not None else "unknown")
        if isinstance(value, float):
            return _Leaf("value", f"{value:.8g}")
        if value is None or isinstance(value, (bool, int, str, bytes)):
            return _Leaf("value", repr(value)[:_LONGEST_VALUE])
        if self._tf.is_tensor(value) and not isinstance(value, self._tf.Variable):
            return _Leaf("shape", str(getattr(value, "shape", "")))
        return _Leaf("object", f"{type(value).__name__} {id(value)}")
