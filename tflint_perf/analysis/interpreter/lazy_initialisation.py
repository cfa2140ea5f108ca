"""Recognises `if self.model is None: self.model = ...`, whose body runs once however often a loop comes by."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis.domain.context import Loop
from tflint_perf.analysis.domain.values import Value
from tflint_perf.analysis.interpreter import variables
from tflint_perf.analysis.naming import Guess

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_Place = tuple[str, ...]


def repeating_loops(m: Machine, node: cst.If) -> tuple[Loop, ...]:
    """The open loops on whose every iteration the body of `node` may run."""
    flag_place = _tested(node.test)
    if flag_place is None or not (flag_place in _assigned(node.body) or _set_by_a_method(node, flag_place)):
        return m.context.loops
    # `found = cache.get(key)`, then `if found is None: found = cache[key] = ...`
    return _loops_that_renew(m, _filled(node.body) or flag_place if len(flag_place) == 1 else flag_place)


def repeating_loops_of_handler(m: Machine, handler: cst.ExceptHandler | cst.ExceptStarHandler) -> tuple[Loop, ...]:
    """The same for `except KeyError: cache[key] = ...`."""
    is_a_miss = isinstance(handler.type, cst.Name) and handler.type.value in ("KeyError", "AttributeError")
    cache = _filled(handler.body) if is_a_miss and m.context.loops else None
    return _loops_that_renew(m, cache) if cache else m.context.loops


def _loops_that_renew(m: Machine, flag_place: _Place) -> tuple[Loop, ...]:
    renewing: Container[Value]
    if len(flag_place) > 1:
        renewing = variables.load(m, flag_place[0]).varies_with
    else:
        is_local = m.frame.function is not None and flag_place[0] in m.frame.namespace.values
        renewing = m.frame.context.loops if is_local else ()
    return tuple(loop for loop in m.context.loops if loop in renewing or flag_place[-1] in loop.cleared)


def _tested(test: cst.CSTNode) -> _Place | None:
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=cst.Call(func=cst.Name(value="hasattr")) as call):
            return _named_by(call)
        case cst.UnaryOperation(operator=cst.Not(), expression=flag):
            return _place(flag)
        case cst.Comparison(
            left=held,
            comparisons=[
                cst.ComparisonTarget(operator=cst.Is() | cst.Equal(), comparator=cst.Name(value="None" | "False"))
            ],
        ):
            return _place(held)
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.NotIn(), comparator=cache)]):
            return _place(cache)
    place = _place(test)
    return place if place and Guess.FIRST_TIME.fits(place[-1]) else None


def _targets(block: cst.BaseSuite) -> Iterator[cst.BaseExpression]:
    """What the block's own lines assign to. A call of `setattr` stands for its attribute."""
    for part in (part for line in block.body if isinstance(line, cst.SimpleStatementLine) for part in line.body):
        match part:
            case cst.Assign():
                yield from (each.target for each in part.targets)
            case cst.Expr(value=cst.Call(func=cst.Name(value="setattr")) as call):
                yield call


def _assigned(block: cst.BaseSuite) -> list[_Place | None]:
    holders = (target.value if isinstance(target, cst.Subscript) else target for target in _targets(block))
    return [_named_by(holder) if isinstance(holder, cst.Call) else _place(holder) for holder in holders]


def _filled(block: cst.BaseSuite) -> _Place | None:
    """A dict or an attribute in which the block keeps what it makes."""
    pairs = zip(_targets(block), _assigned(block), strict=True)
    return next((place for target, place in pairs if place and not isinstance(target, cst.Name)), None)


def _named_by(call: cst.Call) -> _Place | None:
    """The attribute that `hasattr` or `setattr` is given. A computed name is known by its variable."""
    match call.args:
        case [owner, cst.Arg(value=cst.SimpleString(raw_value=name) | cst.Name(value=name)), *_]:
            return (place := _place(owner.value)) and (*place, name)
    return None


def _set_by_a_method(node: cst.If, flag_place: _Place) -> bool:
    """`if not self.session: self.build()`."""
    match node.body.body:
        case [cst.SimpleStatementLine(body=[cst.Expr(value=cst.Call(func=cst.Attribute(value=owner, attr=method)))])]:
            return _place(owner) == flag_place[:-1] and Guess.SETS_UP.fits(method.value.replace("set_up", "setup"))
    return False


def _place(node: cst.CSTNode) -> _Place | None:
    if isinstance(node, cst.Attribute):
        return (owner := _place(node.value)) and (*owner, node.attr.value)
    return (node.value,) if isinstance(node, cst.Name) else None
