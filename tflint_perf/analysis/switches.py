"""Tells what a branch depends on: a user's switch, the Estimator mode, being on a TPU, or the data."""

from __future__ import annotations

import re

from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import Const, External, Iteration, PathCondition, Unknown, Value, provenance

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_DEBUGGING = re.compile(r"debug|eager", re.IGNORECASE)
_HOW_TO_RUN = re.compile(
    r"gpu|tpu|device|dist|strat|mirror|parallel|multi|train|debug|eager|graph|func|jit|xla|compile|trace|host|summar"
    r"|log|verbose|profil|optim|model|net|agent|algo",
    re.IGNORECASE,
)
_FILLER = {"is", "do", "use", "using", "on", "in", "run", "running", "with", "for", "not", "no", "self", "cloud"}
_MODE_WORDS = {"mode", "train", "training", "eval", "evaluation", "predict", "prediction", "infer", "inference"}
_TPU_WORDS = {"tpu", "tpus", "xla", "compiled", "master", "strategy"}
_TESTS_OF_PARTS = frozenset(
    {Op.NOT, Op.AND, Op.OR, Op.BOOL, Op.EQUAL, Op.LESS, Op.IN, Op.EITHER, Op.LEN, Op.LOWER, Op.UPPER, Op.REBOUND}
)


def _names_the_job(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)} - _FILLER
    words -= {"name", "address"} if "tpu" in words else set()
    return bool(words) and words <= _MODE_WORDS | _TPU_WORDS


def as_omitted(parameter: str, default: Value) -> Value:
    """A default that a visible call leaves in place is firm, unless it says how or where the program is to run."""
    is_configurable = isinstance(default, Unknown) and default.op is Op.CONFIGURABLE and default.name == parameter
    if is_configurable and isinstance(default.literal, bool | str) and not _HOW_TO_RUN.search(parameter):
        return Const(default.literal)
    return default


def tests_the_job(test: Value) -> bool:
    """Whether `test` only asks if this is training, or if it runs on a TPU."""
    if isinstance(test, External):
        return "ModeKeys" in test.name
    if isinstance(test, Const):
        return isinstance(test.literal, str) and _names_the_job(test.literal)
    if not isinstance(test, Unknown):
        return all(option is not test and tests_the_job(option) for option in test.possible())
    if _names_the_job(test.name):
        return True
    if test.op is Op.EQUAL:
        return any(map(tests_the_job, test.operands))
    parts = [operand for operand in test.operands if not isinstance(operand, Const)]
    return test.op in _TESTS_OF_PARTS and bool(parts) and all(map(tests_the_job, parts))


def is_switch(test: Value) -> bool:
    """Whether a user can decide `test` with a flag, a setting or an argument, and still run the same job."""
    if isinstance(test, Const | Iteration) or tests_the_job(test):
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
    return any(_DEBUGGING.search(f"{getattr(part, 'name', '')} {part.literal}") for part in parts)


def has_switch(conditions: PathCondition) -> bool:
    return any(is_switch(test) for test, _ in conditions)
