"""Lists, tuples, dicts and iteration."""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from typing import TYPE_CHECKING

from tflint_perf.analysis import shapes
from tflint_perf.analysis.domain.context import Call, Loop
from tflint_perf.analysis.domain.objects import Class, DictValue, Function, Instance, Kind
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, Trait, ValueKind
from tflint_perf.analysis.domain.values import (
    FALSE,
    MISSING,
    NONE,
    TRUE,
    Condition,
    Const,
    ListValue,
    Unknown,
    Value,
    configurable,
    either,
    guarded,
    join,
    whole_number,
)

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_MAX_ITEMS = 200


def element(m: Machine, source: Value, loop: Loop | None = None) -> Value:
    """Any one item of `source`; with `loop`, the item of the present iteration."""
    return m.map(source, lambda option: _element(m, option, loop.varies_with if loop else frozenset()))


def next_element(m: Machine, iterator: Value) -> Value:
    """What `next` gives, which differs on each iteration of every open loop."""
    return m.map(iterator, lambda option: _element(m, option, frozenset(m.context.loops)))


def _element(m: Machine, source: Value, varies_with: frozenset[Value]) -> Value:
    def inner(operand: Value) -> Value:
        return m.map(operand, lambda option: _element(m, option, varies_with))

    if isinstance(source, ListValue):
        return _picked(source.items, varies_with, source)
    if isinstance(source, Instance) and source.kind is Kind.GRADIENTS:
        return source
    value_kind = value_kind_of(source)
    if isinstance(source, Instance) and source.kind is Kind.DATASET:
        value_kind = ValueKind.TENSOR
    elif isinstance(source, Unknown):
        if source.op in (Op.ZIP, Op.PRODUCT):
            return ListValue("tuple", map(inner, source.operands))
        if source.op is Op.ENUMERATE:
            return ListValue(
                "tuple",
                [Unknown(Op.INDEX, value_kind=ValueKind.COUNTER, varies_with=varies_with), inner(source.operands[0])],
            )
        if source.op is Op.ITER:
            return inner(source.operands[0])
        if source.op is Op.RANGE:
            value_kind = ValueKind.COUNTER
    return Unknown(Op.ITEM, (source,), value_kind=value_kind, varies_with=varies_with)


def _picked(items: list[Value], varies_with: frozenset[Value], source: Value) -> Value:
    """One of `items`, chosen anew on each iteration of the loops in `varies_with`."""
    objects = [item for item in items if item.literal is MISSING]
    if len(objects) < len(items) or not items:
        counts = not objects and len(items) > 1 and not any(isinstance(item.literal, bool) for item in items)
        objects.append(
            Unknown(
                Op.ITEM,
                (source,),
                value_kind=ValueKind.COUNTER if counts else ValueKind.OPAQUE,
                varies_with=varies_with,
            )
        )
    if all(isinstance(item, Unknown) and not item.role for item in objects):
        value_kind = value_kind_of(objects[0]) if len(set(map(value_kind_of, objects))) == 1 else ValueKind.OPAQUE
        return Unknown(Op.ITEM, tuple(objects), value_kind=value_kind, varies_with=varies_with)
    return guarded(either(objects), frozenset(Condition(loop, True) for loop in varies_with))


def size(m: Machine, source: Value) -> int | None:
    """How many items `source` has as the code stands, at most."""
    sizes = [_size(m, option) for option, _ in m.live(source)]
    return None if None in sizes or not sizes else max(size or 0 for size in sizes)


def _size(m: Machine, source: Value) -> int | None:
    if isinstance(source, ListValue):
        # An empty list is there to be filled, perhaps by code that was not followed.
        return source.size or None
    if isinstance(source, DictValue):
        return None if source.others else len(source.entries) or None
    if isinstance(source, Class) and any(getattr(base, "name", "").startswith("enum.") for base in source.ancestry):
        return sum(not isinstance(member, Function) for member in source.namespace.values.values()) or None
    if isinstance(source, Instance):
        return whole_number(source.get(Trait.SIZE))
    if not isinstance(source, Unknown):
        return None
    if source.op in (Op.RANGE, Op.ARANGE):
        bounds = [bound for bound in map(whole_number, source.operands) if bound is not None]
        return len(range(*bounds)) if len(bounds) == len(source.operands) and 0 not in bounds[2:] else None
    if source.op in (Op.ZIP, Op.ENUMERATE, Op.ITER):
        return min(filter(None, (size(m, operand) for operand in source.operands)), default=None)
    return _size_of_slice(m, *source.operands) if source.op is Op.SUBSCRIPT else shapes.rows_of(source)


def _size_of_slice(m: Machine, whole: Value, index: Value) -> int | None:
    """`[:10]`, `[5:10]` and `[-10:]` are short whatever they are taken from."""
    if not (isinstance(index, Unknown) and index.op is Op.SLICE and len(index.operands) == 3):
        return None
    lower, upper, step = index.operands
    if lower is upper is NONE:
        return size(m, whole)
    start, stop = 0 if lower is NONE else whole_number(lower), whole_number(upper)
    if start is None or step is not NONE:
        return None
    if start < 0:
        return -start
    return stop - start if stop is not None and stop > start else None


def unpacked(m: Machine, source: Value, index: int) -> Value:
    def part(option: Value) -> Value:
        if isinstance(option, ListValue) and option.exact and -len(option.items) <= index < len(option.items):
            return option.items[index]
        if isinstance(option, Instance) and option.cls and 0 <= index < len(option.cls.fields):
            return option.get(option.cls.fields[index]) or Unknown()
        return _subscript(m, option, Const(index))

    return m.map(source, part)


def subscript(m: Machine, container: Value, index: Value) -> Value:
    return m.map(container, lambda option: m.map(index, lambda key: _subscript(m, option, key)))


def _subscript(m: Machine, container: Value, index: Value) -> Value:
    if isinstance(container, DictValue):
        return lookup(m, container, index)
    if isinstance(container, ListValue):
        position = whole_number(index)
        if isinstance(index, Unknown) and index.op is Op.SLICE:
            return _sliced(container, index)
        if container.exact and position is not None and -len(container.items) <= position < len(container.items):
            return container.items[position]
        return _picked(container.items, index.varies_with, container)
    if isinstance(container, Instance) and container.kind is Kind.GRADIENTS:
        return container
    return m.symbols.derive(
        Op.SUBSCRIPT, container, index, name=index.literal if isinstance(index.literal, str) else ""
    )


def _sliced(container: ListValue, bounds: Unknown) -> ListValue:
    ends = [whole_number(bound) for bound in bounds.operands if bound is NONE or whole_number(bound) is not None]
    if container.exact and len(ends) == len(bounds.operands) == 3 and ends[2] != 0:
        return ListValue(container.kind, container.items[slice(*ends)])
    part = ListValue(container.kind, container.items, exact=False)
    part.varies_with |= bounds.varies_with
    return part


def lookup(m: Machine, table: DictValue, key: Value, default: Value | None = None) -> Value:
    known = _key(key)
    picks = frozenset(Condition(loop, True) for loop in key.varies_with)
    plain = all(isinstance(value, Unknown | Const) for value in table.values)
    if known is not MISSING and (isinstance(key, Const) or plain):
        if (found := table.entries.get(known)) is not None:
            return found
        if table.others and not plain:
            return either(table.others)
        # A missing key is a setting that the user may add.
        return m.symbols.derive(Op.SUBSCRIPT, table, key, name=str(known)) if plain or default is None else default
    if plain:
        return m.symbols.derive(Op.SUBSCRIPT, table, key)
    alternatives = [(value, picks) for value in table.others]
    for literal, value in list(table.entries.items()):
        chosen, _ = m.symbols.sides(m.symbols.equal(key, Const(literal)), m.context.conditions)
        if chosen is not None:
            alternatives.append((value, chosen | picks))
    return join(alternatives)


def _key(value: Value) -> Hashable:
    return value.literal if isinstance(value.literal, str | int | float | None) else MISSING


def put(m: Machine, table: DictValue, key: Value, value: Value) -> None:
    table.varies_with |= value.varies_with
    table.layers |= value.layers
    if (known := _key(key)) is not MISSING:
        m.store.write(table.namespace, known, value)
    elif len(table.others) < _MAX_ITEMS:
        table.others.append(value)


def update(m: Machine, table: DictValue, source: Value) -> None:
    if isinstance(source, DictValue):
        for key, value in list(source.entries.items()):
            put(m, table, Const(key), value)
        table.others += source.others[: _MAX_ITEMS - len(table.others)]
    else:
        put(m, table, Unknown(), unpacked(m, element(m, source), 1))


def mutate(m: Machine, container: ListValue) -> None:
    """Note a change to a list. Once it changes in a branch or loop that it was not made in, its order is lost."""
    m.store.writes += 1
    if container.born < m.store.clock:
        container.exact, container.length = False, None
        container.varies_with |= frozenset(m.context.loops)


def append(container: ListValue, value: Value) -> None:
    if len(container.items) >= _MAX_ITEMS:
        container.exact = False
    else:
        container.add(value)


def extend(m: Machine, container: ListValue, source: Value) -> None:
    if isinstance(source, ListValue):
        container.exact &= source.exact
        for item in list(source.items):
            append(container, item)
    else:
        container.exact = False
        append(container, element(m, source))


def concatenated(m: Machine, left: Value, right: Value) -> ListValue:
    joined = m.new_list(left.kind if isinstance(left, ListValue) else "list")
    extend(m, joined, left)
    extend(m, joined, right)
    return joined


def store(m: Machine, container: Value, index: Value, value: Value) -> None:
    for option, _ in m.live(container):
        if isinstance(option, DictValue):
            put(m, option, index, value)
        elif isinstance(option, ListValue):
            mutate(m, option)
            position = whole_number(index)
            if option.exact and position is not None and 0 <= position < len(option.items):
                option.items[position] = value
                option.varies_with |= value.varies_with
            else:
                option.exact = False
                is_on_a_branch = isinstance(value, Instance) and not m.context.loops
                append(option, guarded(value, m.context.branches) if is_on_a_branch else value)
        elif isinstance(option, Instance) and option.kind is Kind.GRADIENTS:
            m.set(option, Trait.ALTERED, TRUE)
        elif isinstance(option, Unknown):
            # An array that is filled in place holds new data on each iteration.
            is_an_array = option.value_kind is ValueKind.ARRAY
            option.varies_with |= frozenset(m.context.loops) if is_an_array else index.varies_with


def contains(m: Machine, container: Value, item: Value) -> Value:
    if isinstance(container, ListValue) and container.exact and 0 < len(container.items) <= 8:
        tests = [m.symbols.equal(item, candidate) for candidate in container.items]
        if any(test.key == TRUE.key for test in tests):
            return TRUE
        tests = [test for test in tests if test.key != FALSE.key]
        return reduce(lambda left, right: m.symbols.derive(Op.OR, left, right), tests) if tests else FALSE
    return m.symbols.apply(Op.IN, item, container)


def call_list_method(m: Machine, items: ListValue, name: str, call: Call) -> Value:
    if name in ("append", "add", "insert", "appendleft", "extend", "update") and call.args:
        mutate(m, items)
        items.exact &= name in ("append", "extend")
        if name in ("extend", "update"):
            extend(m, items, call.args[-1])
        else:
            append(items, call.args[-1])
        return NONE
    if name in ("pop", "popleft", "remove", "clear", "sort", "reverse"):
        mutate(m, items)
        items.exact = False
        return _picked(items.items, frozenset(m.context.loops), items)
    return m.new_list(items.kind, items.items, exact=items.exact) if name == "copy" else m.fresh(items)


def call_dict_method(m: Machine, table: DictValue, name: str, call: Call) -> Value:
    exact = not table.others
    if name in ("get", "pop", "setdefault") and call.args:
        default = call.given(1, "default") or NONE
        known = _key(call.args[0])
        if known is not MISSING and known not in table.entries and exact:
            if name == "setdefault":
                put(m, table, call.args[0], default)
            return default if default.literal is MISSING else configurable(str(known), default.literal)
        return m.map(call.args[0], lambda key: lookup(m, table, key, default))
    if name == "values":
        return ListValue("list", table.values, exact=exact)
    if name == "items":
        pairs = [ListValue("tuple", [Const(key), value]) for key, value in table.entries.items()]
        pairs += [ListValue("tuple", [Unknown(), value]) for value in table.others]
        return ListValue("list", pairs, exact=exact)
    if name not in ("copy", "update"):
        return m.fresh(table)
    target = m.new_dict() if name == "copy" else table
    for source in [table] if name == "copy" else call.args:
        update(m, target, source)
    for key, value in call.keywords.items():
        put(m, target, Const(key), value)
    if call.open:
        target.others.append(Unknown())
    return target
