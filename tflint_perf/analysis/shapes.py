"""What the source says of an array's shape."""

from __future__ import annotations

import re

from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import External, ListValue, Unknown, Value, whole_number

_TAKES_A_SHAPE = re.compile(r"(numpy|tf)\.(zeros|ones)|tf\.random\.(normal|uniform)|numpy\.random\.random")
_TAKES_SIZES = ("numpy.random.rand", "numpy.random.randn")
CONVERTERS = ("numpy.array", "numpy.asarray", "tf.constant", "tf.convert_to_tensor")


def maker_of(value: Value) -> str:
    """The library function that returned `value`; empty if none did."""
    is_a_call = isinstance(value, Unknown) and value.op is Op.CALL and value.made and value.operands
    first = value.operands[0] if isinstance(value, Unknown) and is_a_call else None
    return first.name if isinstance(first, External) else ""


def stated_shape(value: Value) -> list[Value]:
    """The sizes that an array is made with, outermost first; empty if they are not stated."""
    if not (isinstance(value, Unknown) and value.made):
        return []
    name = maker_of(value)
    if name in _TAKES_SIZES:
        return list(value.made.args)
    if name == "numpy.linspace":
        return list(filter(None, [value.made.given(2, "num")]))
    shape = value.made.given(0, "shape", "size") if _TAKES_A_SHAPE.fullmatch(name) else None
    return shape.items if isinstance(shape, ListValue) and shape.exact else []


def rows_of(value: Value) -> int | None:
    """The length of an array's first axis, where the source gives it."""
    if maker_of(value) in CONVERTERS and isinstance(value, Unknown) and value.made:
        rows = value.made.first()
        return rows.size if isinstance(rows, ListValue) else None
    return whole_number(next(iter(stated_shape(value)), None))
