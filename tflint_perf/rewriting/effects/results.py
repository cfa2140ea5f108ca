"""What operators, and the functions and methods of libraries, give."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tflint_perf.analysis.library_names import last
from tflint_perf.rewriting.effects import facts, library
from tflint_perf.rewriting.effects.facts import FLAG, NONE, NUMBER, TENSOR, TENSORS, TEXT, UNKNOWN, Fact, Facts, Sort
from tflint_perf.rewriting.effects.library import Role

_PYTHON_DTYPES = {"float": "float64", "int": "int64", "bool_": "bool"}
_OPTIONS = "argparse.Namespace"
OPTION: Facts = (Fact(Sort.NUMBER, steady=True),)
"""A value from the command line. To a trace, any plain Python value is as good as a number."""


class Given(NamedTuple):
    """A call, and what its arguments may be."""

    node: ast.Call
    args: Sequence[Facts]
    keywords: Mapping[str, Facts]
    runs_once: Callable[[], bool]

    def at(self, position: int | None, *names: str) -> Facts:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in names if name in self.keywords), ())

    @property
    def every(self) -> Facts:
        return tuple(fact for group in (*self.args, *self.keywords.values()) for fact in group)


def of_operator(left: Facts, right: Facts) -> Facts:
    return facts.union(_of_operator(one, other) for one in left for other in right)


def _of_operator(one: Fact, other: Fact) -> Facts:
    pair, steady, feeds = (one, other), one.steady and other.steady, one.feeds | other.feeds
    if facts.may_be(pair, Sort.NONE):
        return ()
    if one.sort is Sort.TEXT:
        return (Fact(Sort.TEXT, steady=steady),)
    if facts.may_be(pair, *TENSORS):
        dtype = next((fact.dtype for fact in pair if fact.sort in TENSORS and fact.dtype), None)
        return (Fact(Sort.TENSOR, dtype=dtype, steady=steady),)
    if facts.must_be(pair, Sort.NUMBER, Sort.FLAG):
        dtype = "float" if "float" in (one.dtype, other.dtype) else None
        return (Fact(Sort.NUMBER, dtype=dtype, steady=steady, feeds=feeds),)
    if facts.must_be(pair, Sort.NUMBER, Sort.FLAG, Sort.ARRAY):
        dtypes = {fact.dtype for fact in pair if fact.sort is Sort.ARRAY}
        dtype = "float64" if "float64" in dtypes else "float32" if dtypes == {"float32"} else None
        is_sized = all(fact.steady for fact in pair if fact.sort is Sort.ARRAY)
        rows = {fact.rows for fact in pair if fact.sort is Sort.ARRAY}
        return (
            Fact(Sort.ARRAY, dtype=dtype, steady=is_sized, rows=rows.pop() if len(rows) == 1 else None, feeds=feeds),
        )
    if facts.must_be(pair, Sort.SEQUENCE, Sort.NUMBER):
        return facts.sequence(facts.union([*one.items, *other.items]), steady=steady)
    return (Fact(Sort.UNKNOWN, feeds=feeds),)


def dtype_named(found: Facts) -> str | None:
    names = {last(fact.name).strip("'") if fact.sort in (Sort.TEXT, Sort.LIBRARY) else "" for fact in found}
    name = names.pop() if len(names) == 1 else ""
    return _PYTHON_DTYPES.get(name) or (name if name in library.DTYPES else None)


def of_function(name: str, given: Given) -> Facts:
    if name.startswith("builtins."):
        return _of_builtin(last(name), given)
    if library.role_of(name):
        return (Fact(Sort.OBJECT, name, given.node),)
    if name.startswith("numpy."):
        return _of_numpy(name.removeprefix("numpy."), given)
    if name.startswith("math.") or name in ("random.random", "random.uniform", "random.randint", "time.time"):
        return (Fact(Sort.NUMBER, steady=name.startswith("math.") and facts.is_steady(given.every)),)
    if name.startswith("tqdm") and last(name) in ("tqdm", "trange"):
        return _of_builtin("range", given) if name.endswith("trange") else given.at(0, "iterable")
    if name.startswith("tf.data."):
        return _dataset(last(name), given)
    if name.startswith("keras.datasets.") and name.endswith(".load_data"):
        pair = facts.sequence(*[(Fact(Sort.ARRAY, steady=True),)] * 2, exact=True)
        return facts.sequence(pair, pair, exact=True)
    if name == "tf.function":
        return given.at(0, "func") or UNKNOWN
    if name in ("tf.Variable", "keras.Variable"):
        return (Fact(Sort.VARIABLE, node=given.node, steady=True),)
    return _of_op(name, given) if library.is_tensorflow(name) else UNKNOWN


def _of_op(name: str, given: Given) -> Facts:
    short, first = last(name), given.at(0)
    if short == "clip_by_global_norm":
        return facts.sequence(facts.sequence(TENSOR), TENSOR, exact=True)
    if short in library.LIST_OPS:
        return facts.sequence(TENSOR)
    if name in ("keras.backend.ndim", "keras.ops.ndim"):
        return (Fact(Sort.NUMBER, dtype="int", steady=True),)
    if name in ("tf.is_tensor", "tf.executing_eagerly"):
        return FLAG
    is_random = name.startswith("tf.random.") and short in ("normal", "uniform")
    if not (library.is_pure_op(name) or is_random or short == "Input" or name.startswith(("tf.math.", "tf.image."))):
        return UNKNOWN
    dtype = dtype_named(given.at(1 if short in ("cast", "convert_to_tensor", "constant") else None, "dtype"))
    if short in ("argmax", "argmin", "shape", "size"):
        dtype = "int"
    elif short in library.ELEMENTWISE_OPS and len(first) == 1 and first[0].sort in (Sort.ARRAY, Sort.TENSOR):
        dtype = dtype or first[0].dtype
    if short in library.ELEMENTWISE_OPS or short.startswith("reduce_") or short in ("concat", "stack", "matmul"):
        steady = facts.must_be(first, Sort.NUMBER) or facts.is_steady(given.every)
    else:
        sizes = given.every[len(first) if short in library.SHAPING_OPS and short not in ("zeros", "ones") else 0 :]
        steady = (is_random or short in library.SHAPING_OPS) and _are_sizes(sizes) and facts.is_steady(first)
    rows = None if is_random else _rows(short, given)
    op = "sigmoid" if short == "sigmoid" and name in library.SQUASHING_OPS else ""
    return (Fact(Sort.TENSOR, op, dtype=dtype, steady=steady or given.runs_once(), rows=rows),)


def _are_sizes(found: Facts) -> bool:
    return facts.is_steady(found) and not facts.may_be(facts.leaves(found), Sort.ARRAY, *TENSORS)


def _of_numpy(name: str, given: Given) -> Facts:
    first, short = given.at(0), last(name)
    dtype = dtype_named(given.at(1 if name in ("array", "asarray", "zeros", "ones") else None, "dtype"))
    has_size = "size" in given.keywords or len(given.args) > (2 if short in ("normal", "uniform", "randint") else 0)
    if name.startswith("random.") and not has_size:
        return (Fact(Sort.NUMBER, dtype="int" if short == "randint" else "float"),)
    if name in library.KEEPING_DTYPE:
        kinds = {leaf.dtype for leaf in facts.leaves(first) if leaf.sort is Sort.ARRAY}
        is_kept = len(kinds) == 1 and all(leaf.sort is Sort.ARRAY for leaf in facts.leaves(first))
        dtype = dtype or (kinds.pop() if is_kept and kinds <= {"float32", "float64"} else None)
        steady = facts.is_steady(given.every)
    elif name in library.FLOAT64_MAKERS | library.INT64_MAKERS | library.OTHER_ARRAY_MAKERS:
        default = "float64" if name in library.FLOAT64_MAKERS else "int64" if name in library.INT64_MAKERS else None
        dtype = dtype or (name if name in library.DTYPES else default)
        steady = _are_sizes(given.at(None, "size") or given.every)
    else:
        return UNKNOWN
    steady, feeds = steady or given.runs_once(), facts.feeds_of(given.every)
    return (Fact(Sort.ARRAY, node=given.node, dtype=dtype, steady=steady, rows=_rows(name, given), feeds=feeds),)


def _rows(name: str, given: Given) -> int | None:
    """For the result of a function that NumPy and TensorFlow spell alike."""
    first = given.at(0)
    if name == "expand_dims":
        return 1 if facts.whole_number(given.at(1, "axis")) == 0 else None
    if name in ("array", "asarray", "stack", "constant", "convert_to_tensor", "copy", "cast") and len(first) == 1:
        is_listed = first[0].exact and not given.at(1 if name == "stack" else None, "axis", "shape", "ndmin")
        return len(first[0].items) if is_listed else first[0].rows
    places = {"reshape": 1, "random.choice": 1, "random.randint": 2, "random.normal": 2, "random.uniform": 2}
    is_sized = name in ("zeros", "ones", "empty", "random.rand", "random.randn", "random.random")
    return _first_size(given.at(places.get(name, 0), "size", "shape")) if is_sized or name in places else None


def _first_size(shape: Facts) -> int | None:
    size = facts.whole_number(shape[0].items[0] if len(shape) == 1 and shape[0].exact and shape[0].items else shape)
    return size if size and size > 0 else None


def _of_builtin(name: str, given: Given) -> Facts:
    first, every = given.at(0), given.every
    if name == "range":
        return facts.sequence((Fact(Sort.NUMBER, dtype="int"),), steady=facts.is_steady(every))
    if name in ("zip", "enumerate"):
        parts = [NUMBER, facts.element(first)] if name == "enumerate" else map(facts.element, given.args)
        return facts.sequence(facts.sequence(*parts, exact=True), steady=all(fact.steady for fact in every))
    if name in ("list", "tuple", "reversed", "sorted", "iter"):
        return facts.sequence(facts.element(first), steady=all(fact.steady for fact in first), node=given.node)
    if name == "dict" and not given.args:
        return (Fact(Sort.MAPPING, node=given.node, items=(facts.union([every]),), steady=True),)
    if name == "next":
        return facts.union([facts.element(first), given.at(1)])
    if name == "len":
        return (Fact(Sort.NUMBER, dtype="int", steady=all(fact.steady for fact in first)),)
    if name in ("int", "float", "round"):
        steady = facts.must_be(first, Sort.NUMBER, Sort.TEXT) and facts.is_steady(first)
        return (Fact(Sort.NUMBER, dtype="float" if name == "float" else None, steady=steady),)
    if name in ("sum", "min", "max", "abs"):
        found = facts.element(first) if name != "abs" and len(given.args) == 1 else every
        steady = facts.is_steady(every)
        return facts.union([[fact._replace(name="", steady=steady) for fact in found]]) or NUMBER
    if name in ("isinstance", "hasattr", "callable", "bool"):
        return FLAG
    return TEXT if name in ("str", "repr", "format") else NONE if name == "print" else UNKNOWN


def _dataset(name: str, given: Given) -> Facts:
    if name in ("from_tensor_slices", "from_tensors"):
        items = as_tensors(given.at(0, "tensors"), given.runs_once())
    else:
        items = (Fact(Sort.TENSOR, "nest", steady=name == "range"),)
    return (Fact(Sort.DATASET, items=(items,)),)


def as_tensors(found: Facts, steady: bool) -> Facts:
    """A dataset's element. A tensor named "nest" may also be a tuple or dict of them."""
    return tuple(
        fact._replace(items=tuple(as_tensors(item, steady) for item in fact.items), node=None)
        if fact.exact or fact.sort is Sort.MAPPING
        else Fact(Sort.TENSOR, "" if fact.dtype else "nest", dtype=fact.dtype, steady=steady or fact.steady)
        for fact in found
    )


def of_attribute(owner: Fact, name: str) -> Facts:
    """For what the project does not define."""
    if owner.name == _OPTIONS:
        return OPTION
    if name == "shape" and owner.sort in (Sort.ARRAY, Sort.UNKNOWN, *TENSORS):
        return (Fact(Sort.SHAPE, steady=owner.steady),)
    if name in library.WEIGHT_LISTS:
        return facts.sequence((Fact(Sort.VARIABLE, steady=True),), steady=True)
    if owner.sort in (Sort.ARRAY, *TENSORS) and name in ("dtype", "name", "ndim"):
        return (Fact(Sort.NUMBER if name == "ndim" else Sort.TEXT, steady=True),)
    if owner.sort is Sort.ARRAY and name == "T":
        return (owner._replace(rows=None),)
    role = library.role_of(owner.name) if owner.sort in (Sort.OBJECT, Sort.INSTANCE) else None
    if role in (Role.MODEL, Role.LAYER, Role.OPTIMIZER):
        layer = (Fact(Sort.OBJECT, "keras.layers.Layer", owner=owner),)
        known = {"losses": facts.sequence(TENSOR), "layers": facts.sequence(layer, steady=True), "trainable": FLAG}
        if name in known or name in library.OWN_VARIABLES:
            return known.get(name) or (Fact(Sort.VARIABLE, steady=True),)
    if role is Role.STRATEGY and name == "num_replicas_in_sync":
        return (Fact(Sort.NUMBER, dtype="int", steady=True),)
    if owner.sort is Sort.METHOD:
        owner = Fact(Sort.UNKNOWN, feeds=owner.feeds)
    return (Fact(Sort.METHOD, name, owner=owner, feeds=facts.parts_of(owner.feeds)),)


def of_method(owner: Fact, name: str, given: Given) -> Facts:
    role = library.role_of(owner.name) if owner.sort in (Sort.OBJECT, Sort.INSTANCE) else None
    if name == "gradient" and (role is Role.TAPE or owner.sort is Sort.UNKNOWN):
        sources = given.at(1, "sources")
        return TENSOR if facts.must_be(sources, *TENSORS) else facts.sequence(TENSOR, steady=True)
    if name == "numpy" or (name in ("predict", "predict_on_batch") and role is Role.MODEL):
        return (Fact(Sort.ARRAY, dtype=owner.dtype, steady=owner.steady),)
    if name == "parse_args":
        return (Fact(Sort.OBJECT, _OPTIONS, given.node),)
    if name == "item":
        return NUMBER
    if name == "astype" or (owner.sort is Sort.ARRAY and name in library.ARRAY_METHODS):
        is_kept = name in ("reshape", "copy", "flatten") or (owner.dtype or "").startswith("float")
        dtype = owner.dtype if is_kept and not name.startswith(("arg", "a")) else None
        dtype = dtype_named(given.at(0, "dtype")) if name == "astype" else dtype
        if owner.sort is not Sort.ARRAY:
            return (owner if owner.sort is Sort.OBJECT else Fact(Sort.UNKNOWN, dtype=dtype, feeds=owner.feeds),)
        steady = owner.steady and facts.is_steady(given.every)
        rows = _first_size(given.at(0)) if name == "reshape" else owner.rows if name in ("astype", "copy") else None
        return (owner._replace(dtype=dtype, steady=steady, rows=rows),)
    if owner.sort is Sort.DATASET:
        is_batch = name == "batch" and facts.is_steady(given.every)
        return (owner,) if is_batch or name in library.KEEPING_STAGES else _other_stage(name)
    if owner.sort is Sort.MAPPING and name in ("get", "values", "items"):
        held = facts.union(owner.items)
        item = held if name == "values" else facts.sequence(TEXT, held, exact=True)
        return facts.union([held, given.at(1) or NONE]) if name == "get" else facts.sequence(item, steady=True)
    if owner.sort is Sort.TEXT:
        return FLAG if name in ("startswith", "endswith") else TEXT if name in ("format", "lower") else UNKNOWN
    if role is Role.GENERATOR:
        return _of_numpy(f"random.{name}", given)
    if role is Role.STRATEGY and name == "experimental_distribute_dataset":
        return given.at(0, "dataset")
    if name == "add_weight":
        return (Fact(Sort.VARIABLE, steady=True),)
    if name == "get_layer" and role is Role.MODEL:
        return (Fact(Sort.OBJECT, "keras.layers.Layer", owner=owner),)
    gives_a_tensor = (role, name) in ((Role.STRATEGY, "reduce"), (Role.METRIC, "result")) or role is Role.DISTRIBUTION
    return TENSOR if gives_a_tensor or name in library.ASSIGNMENTS else UNKNOWN


def _other_stage(name: str) -> Facts:
    if name in ("as_numpy_iterator", "reduce", "cardinality", "get_single_element"):
        return UNKNOWN
    return (Fact(Sort.DATASET, items=((Fact(Sort.TENSOR, "nest"),),)),)
