"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import libcst as cst

from tflint_perf.analysis.domain.context import Call, Tracer
from tflint_perf.analysis.domain.objects import DictValue
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import FALSE, NONE, TRUE, Const, ListValue, Unknown, Value, configurable
from tflint_perf.analysis.interpreter import attributes, calls, containers, definitions, loops, variables

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_KEYWORD_CONSTANTS = {"None": NONE, "True": TRUE, "False": FALSE}
_LITERALS = (cst.Integer, cst.Float, cst.SimpleString, cst.UnaryOperation, cst.BinaryOperation)
_OPERATORS = {
    "Add": Op.ADD,
    "Subtract": Op.SUBTRACT,
    "Multiply": Op.MULTIPLY,
    "Divide": Op.DIVIDE,
    "FloorDivide": Op.FLOOR_DIVIDE,
    "Modulo": Op.MODULO,
    "Power": Op.POWER,
    "MatrixMultiply": Op.MATMUL,
    "BitAnd": Op.BIT_AND,
    "BitOr": Op.BIT_OR,
    "BitXor": Op.BIT_XOR,
    "LeftShift": Op.LEFT_SHIFT,
    "RightShift": Op.RIGHT_SHIFT,
    "Minus": Op.NEGATE,
    "Plus": Op.PLUS,
    "BitInvert": Op.INVERT,
    "Not": Op.NOT,
}
# Each comparison as one of three tests, with its operands swapped or its result negated, so that `n > 1` in one
# place and `n <= 1` in another are seen to be opposites.
_COMPARISONS: dict[type[cst.CSTNode], tuple[Op, bool, bool]] = {
    cst.Equal: (Op.EQUAL, False, False),
    cst.Is: (Op.EQUAL, False, False),
    cst.NotEqual: (Op.EQUAL, False, True),
    cst.IsNot: (Op.EQUAL, False, True),
    cst.LessThan: (Op.LESS, False, False),
    cst.GreaterThan: (Op.LESS, True, False),
    cst.LessThanEqual: (Op.LESS, True, True),
    cst.GreaterThanEqual: (Op.LESS, False, True),
    cst.In: (Op.IN, False, False),
    cst.NotIn: (Op.IN, False, True),
}


def evaluate(m: Machine, node: cst.CSTNode) -> Value:
    evaluator = _EVALUATORS.get(type(node))
    return evaluator(m, node) if evaluator else Unknown()


def as_configurable(value: Value, node: cst.CSTNode, name: str) -> Value:
    """`value`, which `node` gave. If that spells out a constant other than None, it is a configurable constant."""
    if type(value) is not Const:
        return value
    is_spelled_out = node.value in ("True", "False") if type(node) is cst.Name else type(node) in _LITERALS
    return configurable(name, value.literal) if is_spelled_out else value


def operate(m: Machine, operator: cst.CSTNode, left: Value, right: Value) -> Value:
    name = type(operator).__name__.removesuffix("Assign")
    op = _OPERATORS[name]
    if isinstance(left, ListValue) or isinstance(right, ListValue):
        if op is Op.ADD:
            return containers.concatenated(m, left, right)
        if op is Op.MULTIPLY:
            return m.new_list(
                "list", [containers.element(m, left if isinstance(left, ListValue) else right)], exact=False
            )
    if isinstance(left.literal, str) and op is Op.MODULO:
        return formatted(right.items if isinstance(right, ListValue) else [right])
    m.library.operate_on(m, (left, right), m.site(operator))
    result = m.symbols.apply(op, left, right)
    if value_kind_of(result) is ValueKind.TENSOR:
        m.trace.operations.append("matmul" if op is Op.MATMUL else "operator")
    return result


def formatted(parts: Sequence[Value]) -> Value:
    value_kinds = {value_kind_of(part) for part in parts}
    return Unknown(
        Op.FORMAT, tuple(parts), value_kind=ValueKind.COUNTER if ValueKind.COUNTER in value_kinds else ValueKind.OPAQUE
    )


def call_of(m: Machine, node: cst.Call) -> Call:
    args: list[Value] = []
    keywords: dict[str, Value] = {}
    open_positions = open_keywords = False
    for argument in node.args:
        value = evaluate(m, argument.value)
        if argument.keyword is not None:
            keywords[argument.keyword.value] = value
        elif not argument.star and not open_positions:
            args.append(value)
        elif argument.star == "**":
            open_keywords |= not isinstance(value, DictValue) or bool(value.others)
            if isinstance(value, DictValue):
                keywords.update((key, entry) for key, entry in value.entries.items() if isinstance(key, str))
        elif argument.star == "*" and not (isinstance(value, ListValue) and value.exact):
            open_positions = True
            if value.layers or isinstance(value, ListValue) or (isinstance(value, Unknown) and value.op is Op.ZIP):
                args.append(containers.element(m, value))
        elif not open_positions and isinstance(value, ListValue):
            args += value.items
    return Call(m.site(node), m.here(), args, keywords, open=open_positions or open_keywords)


def _name(m: Machine, node: cst.Name) -> Value:
    return _KEYWORD_CONSTANTS.get(node.value) or variables.load(m, node.value)


def _attribute(m: Machine, node: cst.Attribute) -> Value:
    return attributes.load(m, evaluate(m, node.value), node.attr.value, node)


def _call(m: Machine, node: cst.Call) -> Value:
    callee = evaluate(m, node.func)
    return calls.invoke(m, callee, call_of(m, node))


def _integer(m: Machine, node: cst.Integer) -> Value:
    return Const(int(node.value, 0)) if len(node.value) < 30 else Unknown()


def _string(m: Machine, node: cst.SimpleString) -> Value:
    text = node.value
    is_plain = text[0] == text[-1] != text[1]  # No prefix and single quotes, so LibCST's slower look is not needed.
    return Const((text[1:-1] if is_plain else node.raw_value)[:200])


def _joined_string(m: Machine, node: cst.FormattedString | cst.ConcatenatedString) -> Value:
    parts: list[Value] = []
    pending: list[cst.CSTNode] = [node]
    while pending:
        current = pending.pop()
        if isinstance(current, cst.ConcatenatedString):
            pending += [current.right, current.left]
        elif isinstance(current, cst.FormattedString):
            for field in current.parts:
                if isinstance(field, cst.FormattedStringExpression):
                    parts.append(evaluate(m, field.expression))
    return formatted(parts)


def _sequence(m: Machine, node: cst.Tuple | cst.List | cst.Set) -> Value:
    made = m.new_list("tuple" if isinstance(node, cst.Tuple) else "list")
    for element in node.elements:
        value = evaluate(m, element.value)
        if type(element) is cst.StarredElement:
            containers.extend(m, made, value)
        else:
            made.add(value)
    return made


def _dict(m: Machine, node: cst.Dict) -> Value:
    table = m.new_dict()
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            key = evaluate(m, element.key)
            containers.put(m, table, key, as_configurable(evaluate(m, element.value), element.value, str(key.literal)))
        else:
            containers.update(m, table, evaluate(m, element.value))
    return table


def index_of(m: Machine, node: cst.Subscript) -> Value:
    parts: list[Value] = []
    for element in node.slice:
        part = element.slice
        if isinstance(part, cst.Index):
            parts.append(evaluate(m, part.value))
        elif isinstance(part, cst.Slice):
            bounds = (evaluate(m, bound) if bound else NONE for bound in (part.lower, part.upper, part.step))
            parts.append(Unknown(Op.SLICE, tuple(bounds)))
    return parts[0] if len(parts) == 1 else Unknown(Op.SLICE, tuple(parts))


def _subscript(m: Machine, node: cst.Subscript) -> Value:
    container = evaluate(m, node.value)
    index, value_kind = index_of(m, node), value_kind_of(container)
    if value_kind is ValueKind.TENSOR:
        m.trace.operations.append("subscript")
    elif m.context.tracer is Tracer.FUNCTION and value_kind is ValueKind.OPAQUE and isinstance(index, Unknown):
        index.is_python_index = True
    return containers.subscript(m, container, index)


def _binary(m: Machine, node: cst.BinaryOperation) -> Value:
    return operate(m, node.operator, evaluate(m, node.left), evaluate(m, node.right))


def _unary(m: Machine, node: cst.UnaryOperation) -> Value:
    name = type(node.operator).__name__
    return m.symbols.apply(_OPERATORS[name], evaluate(m, node.expression))


def _boolean(m: Machine, node: cst.BooleanOperation) -> Value:
    op = Op.AND if isinstance(node.operator, cst.And) else Op.OR
    left = evaluate(m, node.left)
    rights: list[Value] = []

    def go_on() -> Value:
        rights.append(evaluate(m, node.right))
        return rights[0]

    result = m.branch(left, go_on, lambda: left) if op is Op.AND else m.branch(left, lambda: left, go_on)
    if result is not None and rights and result is not rights[0]:
        sides = (*left.possible(), *rights[0].possible())
        # Between plain tests, one symbol says more than a choice of two.
        if all(isinstance(side, Unknown | Const) and not getattr(side, "role", None) for side in sides):
            return m.symbols.derive(op, left, rights[0])
    return result or Unknown()


def _comparison(m: Machine, node: cst.Comparison) -> Value:
    left = evaluate(m, node.left)
    result: Value | None = None
    for target in node.comparisons:
        right = evaluate(m, target.comparator)
        op, swapped, negated = _COMPARISONS[type(target.operator)]
        if op is Op.EQUAL:
            test = m.symbols.equal(left, right)
        elif op is Op.IN:
            test = containers.contains(m, right, left)
        else:
            test = m.symbols.apply(op, *((right, left) if swapped else (left, right)))
        test = m.symbols.apply(Op.NOT, test) if negated else test
        result = test if result is None else m.symbols.apply(Op.AND, result, test)
        left = right
    return result or Unknown()


def _conditional(m: Machine, node: cst.IfExp) -> Value:
    test = evaluate(m, node.test)
    return m.branch(test, lambda: evaluate(m, node.body), lambda: evaluate(m, node.orelse)) or Unknown()


def _named(m: Machine, node: cst.NamedExpr) -> Value:
    value = evaluate(m, node.value)
    variables.assign(m, node.target, value)
    return value


def _yield(m: Machine, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        value = containers.element(m, evaluate(m, node.value.item))
    else:
        value = evaluate(m, node.value) if node.value else NONE
    m.frame.yields.append((value, m.here()))
    m.frame.events_at_yield = len(m.trace.events)
    return m.fresh()


_EVALUATORS: dict[type[cst.CSTNode], Callable[[Machine, Any], Value]] = {
    cst.Name: _name,
    cst.Attribute: _attribute,
    cst.Call: _call,
    cst.Integer: _integer,
    cst.Float: lambda m, node: Const(float(node.value)),
    cst.SimpleString: _string,
    cst.FormattedString: _joined_string,
    cst.ConcatenatedString: _joined_string,
    cst.Tuple: _sequence,
    cst.List: _sequence,
    cst.Set: _sequence,
    cst.Dict: _dict,
    cst.Subscript: _subscript,
    cst.BinaryOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.BooleanOperation: _boolean,
    cst.Comparison: _comparison,
    cst.IfExp: _conditional,
    cst.NamedExpr: _named,
    cst.Yield: _yield,
    cst.Await: lambda m, node: evaluate(m, node.expression),
    cst.Lambda: lambda m, node: definitions.function(m, node, "<lambda>"),
    cst.ListComp: lambda m, node: loops.comprehension(m, node),
    cst.SetComp: lambda m, node: loops.comprehension(m, node),
    cst.GeneratorExp: lambda m, node: loops.comprehension(m, node),
    cst.DictComp: lambda m, node: loops.comprehension(m, node),
}
