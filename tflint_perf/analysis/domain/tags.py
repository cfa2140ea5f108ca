"""The enumerations by which abstract values say how they were derived and what is known about them."""

from __future__ import annotations

from enum import Enum, auto


class Tag(Enum):
    """An enumeration that hashes in C, as `Enum` does not."""

    __hash__ = object.__hash__


class ValueKind(Tag):
    """What little is known about an unknown."""

    OPAQUE = auto()
    TENSOR = auto()
    ARRAY = auto()
    COUNTER = auto()
    """A plain Python number or string that takes a new value on each iteration."""


class Op(Tag):
    """How an unknown was derived from its operands. `Op("len")` finds that of a built-in function."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[object]) -> str:
        return name.lower()

    SYMBOL = auto()
    """Nothing is known of where it came from."""
    CONFIGURABLE = auto()
    PARAMETER = auto()
    GLOBAL = auto()
    CALL = auto()
    ATTRIBUTE = auto()
    SUBSCRIPT = auto()
    SLICE = auto()
    FORMAT = auto()
    EITHER = auto()
    WIDENED = auto()
    """Its derivation was too large to keep."""
    EXIT = auto()

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FLOOR_DIVIDE = auto()
    MODULO = auto()
    POWER = auto()
    MATMUL = auto()
    BIT_AND = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    LEFT_SHIFT = auto()
    RIGHT_SHIFT = auto()
    NEGATE = auto()
    PLUS = auto()
    INVERT = auto()

    NOT = auto()
    AND = auto()
    OR = auto()
    EQUAL = auto()
    LESS = auto()
    IN = auto()
    FILLED = auto()
    """Whether a container has items."""
    MATCHES = auto()
    RAISES = auto()
    """Whether a `try` block raises, or a loop breaks before its `else`."""
    GRAPH_TEST = auto()
    """The predicate of a `tf.cond`."""
    HAS_STRATEGY = auto()

    RANGE = auto()
    ARANGE = auto()
    ZIP = auto()
    PRODUCT = auto()
    ENUMERATE = auto()
    ITER = auto()
    ITEM = auto()
    """Any one item of its operand."""
    INDEX = auto()
    """The counter of an `enumerate`."""
    COUNT = auto()
    """A number that a loop adds to."""
    REBOUND = auto()
    """A variable that a loop's body assigns, as a later iteration finds it."""

    CLOCK = auto()
    INPUT = auto()
    """A `keras.Input`."""
    WEIGHTS = auto()
    WEIGHT_ARRAYS = auto()
    """What `get_weights` returns."""
    NUMPY = auto()
    """A tensor's value, read into Python."""

    ABS = auto()
    ALL = auto()
    ANY = auto()
    BOOL = auto()
    CALLABLE = auto()
    DIVMOD = auto()
    FLOAT = auto()
    HASATTR = auto()
    HASH = auto()
    ID = auto()
    INT = auto()
    ISINSTANCE = auto()
    ISSUBCLASS = auto()
    LEN = auto()
    LOWER = auto()
    MAX = auto()
    MIN = auto()
    ROUND = auto()
    SUM = auto()
    UPPER = auto()


class Trait(Tag):
    """What the library models know about an instance or the process. Stored like an attribute, so branches undo it."""

    INPUT = auto()
    """The dataset that a stage reads."""
    SIZE = auto()
    PIXELS = auto()
    """Of the image that a `map` stage makes."""
    STRATEGY = auto()
    """The strategy of a scope."""
    INNER = auto()
    """The optimizer that another wraps."""
    TAPE = auto()
    SOURCES = auto()
    """What gradients are taken with respect to."""
    ALTERED = auto()
    """An item of the gradients was replaced."""
    LAYERS = auto()
    FUNCTION = auto()
    """What a `Lambda` layer calls."""
    IDS_PER_EXAMPLE = auto()
    BUILT = auto()
    COMPILED = auto()
    OPAQUE = auto()
    """The model's layers cannot be seen."""
    RUNNING = auto()
    DEFAULT_STRATEGY = auto()
    DEFAULT_WRITER = auto()
