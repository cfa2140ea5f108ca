"""Tells what a branch depends on: a user's switch, the Estimator mode, being on a TPU, or the data."""

from __future__ import annotations

from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import Const, External, Iteration, PathCondition, Unknown, Value, provenance
from tflint_perf.analysis.naming import Guess, names_the_job

_TESTS_OF_PARTS = frozenset(
    {Op.NOT, Op.AND, Op.OR, Op.BOOL, Op.EQUAL, Op.LESS, Op.IN, Op.EITHER, Op.LEN, Op.LOWER, Op.UPPER, Op.REBOUND}
)


def as_omitted(parameter: str, default: Value) -> Value:
    """The value of a parameter that a call leaves out.

    The default counts as a constant, so branches on it are decided. One that says how or where to run stays
    configurable, because people change those.
    """
    is_configurable = isinstance(default, Unknown) and default.op is Op.CONFIGURABLE and default.name == parameter
    if is_configurable and isinstance(default.literal, bool | str) and not Guess.HOW_TO_RUN.fits(parameter):
        return Const(default.literal)
    return default


def tests_the_job(test: Value) -> bool:
    """Whether `test` only asks if this is training, or if it runs on a TPU."""
    if isinstance(test, External):
        return "ModeKeys" in test.name
    if isinstance(test, Const):
        return isinstance(test.literal, str) and names_the_job(test.literal)
    if not isinstance(test, Unknown):
        return all(option is not test and tests_the_job(option) for option in test.possible())
    if names_the_job(test.name):
        return True
    if test.op is Op.EQUAL:
        return any(map(tests_the_job, test.operands))
    parts = [operand for operand in test.operands if not isinstance(operand, Const)]
    return test.op in _TESTS_OF_PARTS and bool(parts) and all(map(tests_the_job, parts))


def tests_the_installation(test: Value) -> bool:
    """Whether `test` only asks if a package is installed."""
    while isinstance(test, Unknown) and test.op in (Op.NOT, Op.BOOL, Op.EQUAL):
        test = test.operands[0]
    return isinstance(test, Unknown) and any(part.name == "importlib.util.find_spec" for part in test.operands[:1])


def is_switch(test: Value) -> bool:
    """Whether a user can decide `test` with a flag, a setting or an argument, and still run the same job."""
    if isinstance(test, Const | Iteration) or tests_the_job(test) or tests_the_installation(test):
        return False
    if not isinstance(test, Unknown):
        return isinstance(test, External) or any(o is not test and is_switch(o) for o in test.possible())
    if test.op in _TESTS_OF_PARTS:
        return any(map(is_switch, test.operands))
    return (
        test.op not in (Op.RAISES, Op.FILLED, Op.GRAPH_TEST, Op.HASATTR) and value_kind_of(test) is not ValueKind.TENSOR
    )


def may_skip_steps(test: Value) -> bool:
    """Whether a branch on `test` inside a training step may be skipped on some steps, or on request."""
    return not isinstance(test, Iteration) and not tests_the_job(test) and test.op is not Op.RAISES


def periods(test: Value) -> list[Value]:
    """The 100 of a test like `step % 100 == 0`. Empty if the test is not periodic."""
    return [
        part.operands[1] for part in provenance(test, limit=12) if isinstance(part, Unknown) and part.op is Op.MODULO
    ]


def selects_debugging(conditions: PathCondition) -> bool:
    """Whether a test on the way is about eager execution or debugging, so that being slow there is the point."""
    parts = (part for test, _ in conditions for part in provenance(test, limit=6))
    return any(Guess.DEBUGGING.fits(part.name, str(part.literal)) for part in parts)


def has_switch(conditions: PathCondition) -> bool:
    return any(is_switch(test) for test, _ in conditions)
