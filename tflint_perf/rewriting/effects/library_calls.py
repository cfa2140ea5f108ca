"""What each call in surveyed code means for a trace."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from tflint_perf.analysis.library_names import last
from tflint_perf.rewriting.effects import calls, facts, library, parts, risks, syntax
from tflint_perf.rewriting.effects.facts import TENSORS, Fact, Facts, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Risk, Weight

if TYPE_CHECKING:
    from tflint_perf.rewriting.effects.survey import Place, Survey

_HOLDS_VARIABLES = (Role.MODEL, Role.LAYER, Role.METRIC, Role.OPTIMIZER)
_ITERATING = ("zip", "enumerate", "list", "tuple", "reversed", "sorted", "sum", "dict")
_EAGER_FUNCTIONS = re.compile(r"keras\.(backend\.(eval|\w*[gs]et_value)|ops\.convert_to_numpy)|tf\.saved_model\.save")
_GIVEN_WEIGHTS = Risk("is given what it differentiates, and Keras 3 would turn weights into tensors", Weight.MAY_CHANGE)
_ACCUMULATES = Risk("accumulates gradients in the optimizer, which a traced replica cannot do", Weight.BREAKS)


def visit(survey: Survey, call: ast.Call, place: Place) -> None:
    for callee in survey.inference.calls.callees(call, place.frame):
        if callee.sort is Sort.FUNCTION:
            risk = _own_function(survey, callee, call, place)
        elif callee.sort is Sort.LIBRARY:
            risk = _function(survey, callee.name, call, place)
        elif callee.sort is Sort.METHOD and callee.owner:
            risk = _method(survey, callee.owner, callee.name, call, place)
        elif callee.sort in (Sort.OBJECT, Sort.INSTANCE) and library.role_of(callee.name):
            survey.use((callee,), call, place)
            risk = risks.TF_RANDOM if callee.name.startswith("keras.initializers.") else None
        else:
            risk = None if callee.sort is Sort.NONE else _unseen(survey, call, place)
        if risk:
            survey.note(risk, call, place)


def _unseen(survey: Survey, call: ast.Call, place: Place) -> Risk:
    survey.state_uses.add(place.at or call)
    return risks.unseen(risks.spelled(call.func))


def _given(survey: Survey, call: ast.Call, place: Place) -> Facts:
    return tuple(leaf for each in syntax.arguments(call) for leaf in facts.leaves(survey.of(each, place)))


def _is_symbolic(found: Facts) -> bool:
    return facts.may_be(found, *TENSORS) or bool(facts.feeds_of(found))


def _own_function(survey: Survey, callee: Fact, call: ast.Call, place: Place) -> Risk | None:
    owner, name = callee.owner, getattr(callee.node, "name", "")
    if owner and name == "__init__" and library.role_of(owner.name) in _HOLDS_VARIABLES:
        return _makes_state(call)
    if owner and owner.name and name == "call":
        survey.objects[owner] = None
        survey.state_uses.add(place.at or call)
        survey.enter_hooks(owner, ["build"], call, place)
    survey.enter(callee, call, call, place)
    return None


def _makes_state(call: ast.Call) -> Risk | None:
    """Keras builds a layer once, outside the graph."""
    return None if getattr(syntax.body_of(call), "name", "") == "build" else risks.MAKES_STATE


def _function(survey: Survey, name: str, call: ast.Call, place: Place) -> Risk | None:
    package, given = name.partition(".")[0], _given(survey, call, place)
    if package == "builtins":
        return _builtin(survey, name, call, place)
    if library.is_tensorflow(name):
        return _tensorflow(survey, name, call, place)
    if package == "random" or name.startswith("numpy.random."):
        return risks.PYTHON_RANDOM
    if package in ("time", "datetime", "timeit"):
        return risks.CLOCK
    if package in ("logging", "warnings") or name.startswith("absl.logging."):
        return risks.PRINTS
    if package in ("numpy", "math", "scipy", "sklearn") and _is_symbolic(given):
        return risks.NEEDS_A_VALUE if facts.may_be(given, *TENSORS) else risks.NEEDS_NUMPY
    if package in ("numpy", "math") and facts.may_be(given, Sort.UNKNOWN):
        return risks.MAY_NEED_A_VALUE
    if package == "math" or facts.must_be(survey.of(call, place), Sort.ARRAY):
        return None
    return risks.unlisted(name) if package == "numpy" else _unseen(survey, call, place)


def _builtin(survey: Survey, name: str, call: ast.Call, place: Place) -> Risk | None:
    short, direct = last(name), facts.union(survey.of(each, place) for each in call.args)
    inputs = [fact for fact in direct if fact.feeds]
    if short == "print":
        return risks.PRINTS
    if short == "next":
        return risks.ADVANCES
    if short in ("str", "repr", "format"):
        survey.formats(call.args, short == "format", call, place)
        return None
    if name in library.NUMBER_BUILTINS or short == "bool":
        return risks.CONVERTS if short != "abs" and _is_symbolic(direct) else None
    if short == "len":
        survey.needs_static_shapes |= bool(inputs) or facts.may_be(direct, Sort.TENSOR, Sort.UNKNOWN)
    elif short in _ITERATING:
        if facts.may_be(inputs, Sort.ARRAY) or any(f.sort in TENSORS and f.name != "nest" for f in direct):
            return risks.ITERATES
        if inputs or facts.may_be(direct, Sort.TENSOR, Sort.DATASET):
            return risks.LOOPS._replace(weight=Weight.UNPROVEN)
    elif short in ("isinstance", "hasattr") and _is_symbolic(direct):
        return risks.unlisted(short)
    return None if name in library.PURE_BUILTINS else risks.unlisted(short)


def _tensorflow(survey: Survey, name: str, call: ast.Call, place: Place) -> Risk | None:
    short, role, given = last(name), library.role_of(name), _given(survey, call, place)
    if role is Role.TAPE:
        survey.tapes.add(place.at or call)
        return None
    if short == "Variable" or (role in _HOLDS_VARIABLES and short not in library.STATELESS_LAYERS):
        return _makes_state(call)
    if _EAGER_FUNCTIONS.fullmatch(name):
        survey.state_uses.add(place.at or call)
        return risks.NEEDS_A_VALUE
    if name.startswith("tf.summary."):
        return risks.SUMMARIES
    if name.startswith(("tf.debugging.", "tf.assert", "tf.Assert", "tf.check_numerics")):
        return risks.CHECKS
    if short == "constant" and _is_symbolic(given):
        return risks.NEEDS_A_VALUE
    if short == "convert_to_tensor" and facts.feeds_of(given):
        return _conversion(survey, call, place)
    if short not in ("py_function", "numpy_function"):
        _enter_functions(survey, given, call, place)
    _note_inputs(survey, short, call, place)
    survey.note_probabilities(name, call, place)
    if library.is_random_op(name) and role is not Role.SETTING:
        return risks.TF_RANDOM
    return None if library.is_pure_op(name) or library.is_plain_part(name) else risks.unlisted(name)


def _conversion(survey: Survey, call: ast.Call, place: Place) -> Risk | None:
    """Given a dtype, `convert_to_tensor` casts an array, but refuses a tensor of another dtype."""
    if place.at is None:
        return risks.CONVERTS
    if syntax.argument(call, 1, "dtype") and call.args:
        survey.coerce([call.args[0], call], place)
    return None


def _enter_functions(survey: Survey, given: Facts, call: ast.Call, place: Place) -> None:
    for function in (fact for fact in given if fact.sort is Sort.FUNCTION):
        survey.enter(function, None, call, place)


def _note_inputs(survey: Survey, op: str, call: ast.Call, place: Place) -> None:
    values = [each for each in syntax.arguments(call) if getattr(syntax.parent(each), "arg", "") != "axis"]
    if op in library.COERCING_OPS:
        survey.coerce(values[:1] if op in ("concat", "concatenate", "stack") else values[op == "where" :], place)
    elif op in library.INDEXING_OPS:
        indices = values[op in ("gather", "gather_nd", "embedding_lookup", "take") :]
        survey.indices |= facts.feeds_of(*(survey.of(each, place) for each in indices))
    else:
        sizes = syntax.arguments(call)[op not in ("zeros", "ones", "eye", "fill", "normal", "uniform") :]
        numbers = (leaf for each in sizes for leaf in facts.leaves(survey.of(each, place)) if leaf.sort is Sort.NUMBER)
        survey.indices |= facts.feeds_of(tuple(number for number in numbers if number.dtype != "float"))
    survey.needs_static_shapes |= op in ("unstack", "int_shape") or (
        op == "squeeze" and len(syntax.arguments(call)) < 2
    )


def _method(survey: Survey, owner: Fact, name: str, call: ast.Call, place: Place) -> Risk | None:
    role = library.role_of(owner.name) if owner.sort in (Sort.OBJECT, Sort.INSTANCE) else None
    is_unknown = owner.sort is Sort.UNKNOWN
    if name in library.EAGER_METHODS:
        survey.state_uses |= set() if owner.sort in (Sort.TENSOR, Sort.ARRAY) else {place.at or call}
        return None if owner.sort is Sort.ARRAY and not owner.feeds else risks.NEEDS_A_VALUE
    if name in library.UPDATES and (role is Role.OPTIMIZER or (is_unknown and name != "apply")):
        return _update(survey, owner, call, place)
    if name in library.TAPE_METHODS and (role is Role.TAPE or is_unknown):
        survey.state_uses.add(place.at or call)
        if name == "gradient" and (weighting := syntax.argument(call, 2, "output_gradients")):
            survey.coerce([weighting, call], place)
        sources = syntax.argument(call, 1, "sources") if name == "gradient" else None
        if sources and any(fact.feeds and fact.sort is Sort.UNKNOWN for fact in survey.of(sources, place)):
            return _GIVEN_WEIGHTS
        return None if role else risks.unlisted(risks.spelled(call.func))
    if name in library.ASSIGNMENTS or (name in library.METRIC_METHODS and role is Role.METRIC):
        survey.use((owner,) if role else (), call, place)
        if name in library.ASSIGNMENTS:
            survey.coerce([*call.args[:1], call], place)
        return risks.unlisted(risks.spelled(call.func)) if is_unknown else None
    if (step := calls.step_of(call)) and (role is Role.STRATEGY or is_unknown):
        return _run(survey, survey.of(step, place), call, place) or (None if role else risks.unlisted("run"))
    if role is Role.STRATEGY:
        return None if name in ("reduce", "experimental_local_results", "scope") else risks.unlisted(name)
    if name in library.MUTATING_METHODS and isinstance(call.func, ast.Attribute) and role is None:
        if is_unknown and name in ("add", "update", "write"):
            return _unseen(survey, call, place)
        survey.changes(call.func.value, call, place)
        return None
    return _other_method(survey, owner, role, name, call, place)


def _other_method(
    survey: Survey, owner: Fact, role: Role | None, name: str, call: ast.Call, place: Place
) -> Risk | None:
    if owner.sort is Sort.TEXT:
        if name == "format":
            survey.formats(syntax.arguments(call), bool(re.search(r":[^{}]+\}", owner.name)), call, place)
        return None
    if role is Role.GENERATOR:
        return risks.PYTHON_RANDOM
    if name == "as_default":
        return risks.SUMMARIES
    if role is Role.DISTRIBUTION:
        if name in ("log_prob", "prob") and "Categorical" not in owner.name:
            survey.coerce([*call.args[:1], call], place)
        return risks.TF_RANDOM if name == "sample" else risks.unlisted(last(owner.name))
    if role in (Role.MODEL, Role.LAYER) and name in ("add_weight", "add_loss", "build", "call", "__init__"):
        survey.adds_losses |= name == "add_loss"
        survey.use((owner,) if name == "call" else (), call, place)
        return _makes_state(call) if name == "add_weight" else None
    if owner.sort in (Sort.ARRAY, Sort.SHAPE, *facts.CONTAINERS) and name in (*library.READING_METHODS, "as_list"):
        return None
    if owner.sort in TENSORS:
        return None if name in library.TENSOR_ATTRIBUTES else risks.unlisted(name)
    return _unseen(survey, call, place)


def _run(survey: Survey, steps: Facts, call: ast.Call, place: Place) -> Risk | None:
    for step in steps:
        if step.sort is not Sort.FUNCTION:
            return _unseen(survey, call, place)
        survey.enter(step, call, call, place)
    return None


def _update(survey: Survey, optimizer: Fact, call: ast.Call, place: Place) -> Risk | None:
    survey.updates.add(place.at or call)
    functions = facts.union(survey.of(each, place) for each in call.args[:1])
    if getattr(call.func, "attr", "") == "minimize" and not syntax.argument(call, None, "tape"):
        survey.tapes.add(place.at or call)
        _enter_functions(survey, functions, call, place)
    survey.use((optimizer,) if optimizer.sort is not Sort.UNKNOWN else (), call, place)
    if "gradient_accumulation_steps" in parts.keywords_of(optimizer) and survey.inference.sources.method_calls("scope"):
        return _ACCUMULATES
    for above in syntax.enclosing(call):
        if (
            isinstance(above, ast.If)
            and syntax.is_within(above, survey.code)
            and (risk := _guard(survey, above, place))
        ):
            return risk
    return risks.unlisted(risks.spelled(call.func)) if optimizer.sort is Sort.UNKNOWN else None


def _guard(survey: Survey, branch: ast.If, place: Place) -> Risk | None:
    """A `tf.function` may create the optimizer's state only in its first call, and never under `tf.cond`."""
    found = survey.of(branch.test, place)
    if (
        place.is_given(branch.test)
        or facts.may_be(found, *TENSORS)
        or any(f.feeds and f.sort is not Sort.UNKNOWN for f in found)
    ):
        return risks.CONDITIONAL_UPDATE
    if {fact.name for fact in found} in ({"True"}, {"False"}):
        return None
    text = f"updates only for some values of `{risks.spelled(branch.test)}`, and fails unless its first call does"
    return Risk(text, Weight.MAY_CHANGE)
