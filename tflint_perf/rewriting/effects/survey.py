"""Goes through code that is to be traced, and all that it calls: what it reads, writes and needs from Python."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tflint_perf.analysis.library_names import last
from tflint_perf.rewriting.effects import facts, library, library_calls, parts, risks, syntax
from tflint_perf.rewriting.effects.facts import TENSORS, Fact, Facts, Frame, Sort
from tflint_perf.rewriting.effects.inference import Inference
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.syntax import Function, Variable

_MAX_NODES = 8_000
_PLAIN_NODES = (
    *(ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Pass, ast.Delete, ast.With, ast.withitem, ast.FunctionDef),
    *(ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Starred, ast.Slice, ast.keyword, ast.Lambda, ast.JoinedStr),
    *(ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.Global, ast.Nonlocal),
)
_CALLED_BY_KERAS = ("call", "build", "__call__", "update_state", "result", "update_step")


class Place(NamedTuple):
    """Where the survey is."""

    frame: Frame
    at: ast.AST | None = None
    """The part of the surveyed statements that leads here. None among those statements themselves."""
    is_conditional: bool = False
    """A Python setting decides whether this runs."""
    is_traced: bool = False
    """It is in a `tf.function` already, so tracing its caller changes nothing."""

    def is_given(self, test: ast.expr) -> bool:
        """Whether the caller works the test out for each call."""
        return test in self.frame.inputs and not isinstance(test, syntax.Reference)


class Read(NamedTuple):
    node: ast.Name | ast.Attribute
    at: ast.AST
    owners: Facts = ()


class Coercion(NamedTuple):
    """An input meets a tensor. Eagerly it takes that tensor's dtype, and in a graph it must have it."""

    operand: ast.AST
    dtype: str | None
    """None for the model's floating-point type."""


class Survey:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.risks: list[Risk] = []
        self.code: list[ast.AST] = []
        """The surveyed statements, and the functions that they reach."""
        self.variables: dict[Variable, Read] = {}
        """Those from outside the code."""
        self.attributes: list[Read] = []
        self.objects: dict[Fact, None] = {}
        """The Keras objects that it uses, with their parts."""
        self.containers: dict[ast.AST, Read] = {}
        """The lists, dicts and arrays from outside that it reads, by the expression that made each."""
        self.coercions: dict[str, list[Coercion]] = defaultdict(list)
        self.indices: set[str] = set()
        """The inputs that are used as whole numbers."""
        self.python_inputs: set[str] = set()
        """The inputs that must stay Python values."""
        self.optional_inputs: set[str] = set()
        """The inputs that are tested for None."""
        self.tapes: set[ast.AST] = set()
        self.updates: set[ast.AST] = set()
        self.state_uses: set[ast.AST] = set()
        """The parts of the surveyed statements that may read or change a TensorFlow variable."""
        self.needs_static_shapes = False
        self.adds_losses = False
        self.squashes = False
        self.cross_entropies: list[ast.AST | None] = []
        """For each that is taken of probabilities: those, if they are seen to come straight from `sigmoid`."""
        self._entered: set[tuple[Frame, bool, ast.AST | None]] = set()
        self._budget = _MAX_NODES

    def run(self, statements: Sequence[ast.AST], frame: Frame) -> Survey:
        self.code += statements
        self.visit_all(statements, Place(frame))
        return self

    def of(self, node: ast.AST, place: Place) -> Facts:
        return self.inference.of(node, place.frame)

    def note(self, risk: Risk, node: ast.AST, place: Place) -> None:
        if not place.is_traced:
            weight = max(risk.weight, Weight.MAY_CHANGE) if place.is_conditional else risk.weight
            self.risks.append(risk._replace(weight=Weight(weight), node=node, at=place.at or node))

    def is_own(self, fact: Fact) -> bool:
        """Whether the surveyed code itself makes that container or array."""
        if fact.node is None:
            return fact.sort is Sort.SEQUENCE and not fact.exact
        return fact.sort is not Sort.INSTANCE and not fact.feeds and syntax.is_within(fact.node, self.code)

    def enter(self, callee: Fact, call: ast.Call | None, node: ast.AST, place: Place) -> None:
        """Surveys a function of the project. Without `call`, a library calls it."""
        function, calls = callee.node, self.inference.calls
        assert isinstance(function, Function)
        frame = calls.frame_for(callee, call, place.frame)
        if frame is None or isinstance(function, ast.AsyncFunctionDef):
            self.note(risks.unseen(getattr(function, "name", "lambda")), node, place)
            return
        decorators = (getattr(each, "func", each) for each in getattr(function, "decorator_list", ()))
        is_traced = any(fact.name == "tf.function" for each in decorators for fact in self.inference.of(each))
        if is_traced:
            self.note(Risk("calls a `tf.function`, which is then traced anew", Weight.UNPROVEN), node, place)
        inner = Place(frame, place.at or node, place.is_conditional, place.is_traced or is_traced)
        if (key := (frame, inner.is_conditional, inner.at)) not in self._entered:
            self._entered.add(key)
            self.code += [] if function in self.code else [function]
            self.visit_all(syntax.statements_of(function), inner)

    def use(self, objects: Facts, node: ast.AST, place: Place) -> None:
        """Keras runs these objects, and so all that they are made of."""
        self.state_uses.add(place.at or node)
        for part in parts.parts_of(self.inference, tuple(each for each in objects if each not in self.objects)):
            if part not in self.objects:
                self.objects[part] = None
                self._use_part(part, node, place)

    def _use_part(self, part: Fact, node: ast.AST, place: Place) -> None:
        keywords, where = parts.keywords_of(part), part.node or node
        within = place._replace(at=place.at or node)
        self.adds_losses |= "activity_regularizer" in keywords or part.name.endswith("ActivityRegularization")
        self.note_probabilities(part.name, part.node, within)
        if part.sort is Sort.FUNCTION:
            self.enter(part, None, node, place)
        elif part.sort is Sort.INSTANCE:
            self.enter_hooks(part, _CALLED_BY_KERAS, node, place)
        elif part.sort not in (Sort.OBJECT, Sort.LIBRARY):
            text = f"uses a Keras object that is made from `{risks.spelled(where)}`, which cannot be seen"
            self.note(Risk(text, Weight.UNPROVEN), where, within)
        elif keywords & {"dropout", "recurrent_dropout"} or (
            library.is_random_op(part.name) and library.role_of(part.name) is not Role.SETTING
        ):
            self.note(risks.TF_RANDOM, where, within)
        elif not self._is_plain(part):
            self.note(risks.unlisted(last(part.name)), where, within)

    def note_probabilities(self, name: str, call: ast.AST | None, place: Place) -> None:
        """In a graph, Keras's cross-entropies look behind TensorFlow's own `sigmoid` and `softmax` for the logits."""
        self.squashes |= name in library.SQUASHING_OPS
        if not name.lower().endswith("crossentropy") or place.is_traced:
            return
        if not isinstance(call, ast.Call):
            self.cross_entropies.append(None)
        elif getattr(syntax.argument(call, None, "from_logits"), "value", None) is not True:
            given = syntax.argument(call, 1, "y_pred", "output") if name.endswith("binary_crossentropy") else None
            is_direct = given and place.at is None and all(fact.name == "sigmoid" for fact in self.of(given, place))
            self.cross_entropies.append(given if is_direct else None)

    @staticmethod
    def _is_plain(part: Fact) -> bool:
        if library.role_of(part.name) is Role.OPTIMIZER:
            return parts.is_plain_optimizer(part)
        if parts.keywords_of(part) & {"stateful", "dynamic", "**"}:
            return False
        return library.is_plain_part(part.name) or library.is_pure_op(part.name) or part.name.endswith("float32")

    def enter_hooks(self, instance: Fact, names: Iterable[str], node: ast.AST, place: Place) -> None:
        if instance.name and not library.is_plain_part(instance.name):
            self.note(risks.unlisted(getattr(instance.node, "name", "")), node, place)
        for member in (each for name in names for each in self.inference.calls.class_members(instance, name)):
            for method in self.inference.of(member):
                if method.sort is Sort.FUNCTION:
                    self.enter(method._replace(owner=instance), None, node, place)
                else:
                    self.note(risks.unlisted(getattr(member, "name", "call")), member, place)

    def coerce(self, operands: Sequence[ast.AST], place: Place, *, divides: bool = False) -> None:
        found = [list(facts.leaves(self.of(operand, place))) for operand in operands]
        every = [fact for group in found for fact in group]
        partners = [fact for fact in every if not fact.feeds and fact.sort in (*TENSORS, Sort.UNKNOWN)]
        dtypes = {fact.dtype for fact in every if fact.feeds}
        is_mixed = len({fact.feeds for fact in every if fact.feeds}) > 1 and (len(dtypes) > 1 or None in dtypes)
        is_fractional = divides or any(fact.dtype == "float" for fact in every) or "bool" in dtypes
        if partners or is_mixed or (is_fractional and not dtypes <= {"float32", "float64"}):
            dtype = next((fact.dtype for fact in partners if fact.dtype), None)
            for operand, group in zip(operands, found, strict=True):
                for label in sorted(facts.feeds_of(tuple(group))):
                    self.coercions[label].append(Coercion(operand, dtype))

    def visit_all(self, nodes: Iterable[ast.AST], place: Place) -> None:
        for node in nodes:
            self._budget -= 1
            if self._budget == 0:
                self.note(risks.TOO_LARGE, node, place)
            if self._budget <= 0 or node in place.frame.inputs:
                continue
            if isinstance(node, ast.If):
                self._visit_branches(node, place)
                continue
            if not isinstance(node, Function):
                children = (child for child in ast.iter_child_nodes(node) if "file" in vars(child))
                self.visit_all((each for each in children if each is not getattr(node, "annotation", None)), place)
            self._visit(node, place)

    def _visit_branches(self, node: ast.If, place: Place) -> None:
        self.visit_all([node.test], place)
        self._test(node.test, place)
        found = self.of(node.test, place)
        settings = {fact.name if fact.sort is Sort.FLAG else "" for fact in found}
        is_setting = not (facts.feeds_of(found) or facts.may_be(found, *TENSORS) or place.is_given(node.test))
        inner = place._replace(is_conditional=True) if is_setting and settings - {"True", "False"} else place
        self.visit_all(node.body if settings != {"False"} else (), inner)
        self.visit_all(node.orelse if settings != {"True"} else (), inner)

    def _visit(self, node: ast.AST, place: Place) -> None:
        match node:
            case ast.Name():
                self._name(node, place)
            case ast.Attribute(ctx=ast.Load()):
                self._attribute(node, place)
            case ast.Attribute():
                self._attribute_store(node, place)
            case ast.Subscript():
                self._subscript(node, place)
            case ast.Call():
                library_calls.visit(self, node, place)
            case ast.BinOp(op=ast.Mod()) if facts.must_be(self.of(node.left, place), Sort.TEXT):
                self.formats([node.right], "%s" not in ast.unparse(node.left), node, place)
            case ast.BinOp() if self._joins_lists(node, place):
                pass
            case ast.BinOp():
                self.coerce([node.left, node.right], place, divides=isinstance(node.op, ast.Div))
            case ast.AugAssign():
                self.coerce([node.value, node.target], place)
                if any(f.sort is Sort.ARRAY and not self.is_own(f) for f in self.of(node.target, place)):
                    self.note(risks.CHANGES_STATE._replace(weight=Weight.MAY_CHANGE), node, place)
            case ast.Compare():
                if not any(isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn) for op in node.ops):
                    self.coerce([node.left, *node.comparators], place)
                else:
                    self.optional_inputs |= facts.feeds_of(self.of(node.left, place))
            case ast.UnaryOp():
                if isinstance(node.op, ast.Not | ast.Invert) and facts.feeds_of(self.of(node.operand, place)):
                    self.note(risks.TESTS_AN_INPUT, node, place)
            case ast.IfExp() | ast.Assert() | ast.While():
                self._test(node.test, place)
            case ast.BoolOp():
                for value in node.values[:-1]:
                    self._test(value, place)
            case ast.For() | ast.comprehension():
                self._loop(node, place)
            case ast.FormattedValue():
                self.formats([node.value], node.format_spec is not None, syntax.parent(node), place)
            case ast.Try():
                self.note(risks.CATCHES, node, place)
            case ast.Yield() | ast.YieldFrom() | ast.Await() if place.at is None:
                self.note(risks.GENERATOR, node, place)
            case _ if not isinstance(node, _PLAIN_NODES):
                self.note(risks.unlisted(type(node).__name__.lower()), node, place)

    def _joins_lists(self, node: ast.BinOp, place: Place) -> bool:
        sides = (*self.of(node.left, place), *self.of(node.right, place))
        return facts.may_be(sides, Sort.SEQUENCE) and not facts.may_be(sides, Sort.ARRAY, *TENSORS)

    def formats(self, values: Iterable[ast.AST], has_format: bool, node: ast.AST, place: Place) -> None:
        found = [leaf for value in values for leaf in facts.leaves(self.of(value, place))]
        if facts.may_be(found, *TENSORS) or facts.feeds_of(tuple(found)):
            self.note(risks.NEEDS_A_VALUE if has_format else risks.FORMATS, node, place)

    def _name(self, node: ast.Name, place: Place) -> None:
        variable = syntax.variable_of(node)
        is_local = isinstance(variable.scope, syntax.Comprehension) or variable.scope in self.code
        if not isinstance(node.ctx, ast.Load):
            if not is_local and variable.scope is not syntax.body_of(node):
                self.note(risks.CHANGES_STATE, node, place)
            return
        among_statements = syntax.body_of(node) is variable.scope and variable.scope is place.frame.open[0]
        if not is_local and not (among_statements and self._is_bound_inside(node, place)):
            self._read(Read(node, place.at or node), place)
        elif facts.may_be(self.of(node, place), Sort.VARIABLE):
            self.state_uses.add(place.at or node)

    def _is_bound_inside(self, node: ast.Name, place: Place) -> bool:
        is_parameter = node.id in place.frame.arguments
        return is_parameter or all(syntax.is_within(each, self.code) for each in syntax.reaching(node))

    def _read(self, read: Read, place: Place) -> None:
        node, found = read.node, self.of(read.node, place)
        if facts.may_be(facts.leaves(found), Sort.VARIABLE):
            self.state_uses.add(read.at)
        if place.is_traced:
            return
        if isinstance(node, ast.Name):
            self.variables.setdefault(syntax.variable_of(node), read)
        else:
            self.attributes.append(read)
        for fact in (*found, *facts.leaves(found)):
            if fact.node and fact.sort in (Sort.ARRAY, *facts.CONTAINERS) and not self.is_own(fact):
                self.containers.setdefault(fact.node, read)
        is_unknown = facts.may_be(facts.leaves(found), *facts.OPAQUE) and not syntax.call_of(node)
        if is_unknown and not isinstance(syntax.parent(node), ast.Attribute):
            text = f"reads `{risks.spelled(node)}`, whose later changes a graph may not see"
            self.note(Risk(text, Weight.UNPROVEN), node, place)

    def _attribute(self, node: ast.Attribute, place: Place) -> None:
        owners = self.of(node.value, place)
        if node.attr in ("shape", "get_shape") and not facts.must_be(owners, Sort.VARIABLE):
            self.needs_static_shapes |= not syntax.suits_any_length(node)
        if facts.feeds_of(owners) and node.attr in (*library.ARRAY_METHODS, "T", "size"):
            self.note(risks.NEEDS_NUMPY, syntax.call_of(node) or node, place)
        elif facts.must_be(owners, Sort.ARRAY, Sort.TENSOR) and node.attr not in library.TENSOR_ATTRIBUTES:
            if not syntax.call_of(node):
                self.note(risks.unlisted(risks.spelled(node)), node, place)
        elif not facts.must_be(owners, Sort.LIBRARY, Sort.ARRAY, *TENSORS) or not facts.must_be(
            self.of(node, place), Sort.LIBRARY, Sort.METHOD, Sort.SHAPE, Sort.TEXT
        ):
            self._read(Read(node, place.at or node, owners), place)
        for owner in (owner for owner in owners if owner.sort is Sort.INSTANCE):
            for member in self.inference.calls.class_members(owner, node.attr):
                if isinstance(member, ast.FunctionDef) and syntax.has_decorator(member, "property"):
                    self.enter(Fact(Sort.FUNCTION, node=member, owner=owner), None, node, place)

    def _attribute_store(self, node: ast.Attribute, place: Place) -> None:
        if syntax.is_self(node.value) and getattr(syntax.body_of(node), "name", "") in ("build", "__init__"):
            return
        readers = self.inference.sources.references(node.attr)
        is_scratch = all(syntax.body_of(each) is syntax.body_of(node) for each in readers) and place.at is not None
        if is_scratch and not isinstance(syntax.parent(node), ast.AugAssign):
            self.note(risks.CHANGES_STATE._replace(weight=Weight.MAY_CHANGE), node, place)
        else:
            self.note(risks.CHANGES_STATE, node, place)

    def _subscript(self, node: ast.Subscript, place: Place) -> None:
        owners = self.of(node.value, place)
        pieces = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        bounds = (b for p in pieces for b in ((p.lower, p.upper, p.step) if isinstance(p, ast.Slice) else (p,)) if b)
        index = facts.union(self.of(bound, place) for bound in bounds)
        is_python = any(fact.sort in (Sort.ARRAY, *facts.CONTAINERS) and not fact.feeds for fact in owners)
        if not isinstance(node.ctx, ast.Load):
            self.changes(node.value, node, place)
            if facts.may_be(owners, Sort.ARRAY) and facts.may_be(self.of(node, place), *TENSORS):
                self.note(risks.NEEDS_A_VALUE, node, place)
        elif labels := facts.feeds_of(index):
            self.indices |= labels
            fails = is_python or facts.may_be(index, Sort.ARRAY)
            self.note(risks.NEEDS_NUMPY._replace(weight=Weight.BREAKS if fails else Weight.MAY_CHANGE), node, place)
        elif facts.may_be(index, *TENSORS) and (is_python or facts.may_be(owners, Sort.ARRAY)):
            self.note(risks.INDEXES, node, place)
        elif facts.feeds_of(owners) and facts.may_be(index, Sort.ARRAY, Sort.SEQUENCE):
            self.note(risks.NEEDS_NUMPY, node, place)
        elif facts.may_be(owners, Sort.INSTANCE, Sort.OBJECT):
            self.note(risks.unseen(risks.spelled(node)), node, place)

    def changes(self, container: ast.AST, node: ast.AST, place: Place) -> None:
        """Something is changed in place."""
        owners = self.of(container, place)
        if all(map(self.is_own, owners)):
            return
        is_result = isinstance(container, ast.Name) and all(
            isinstance(each, ast.Name) and syntax.is_within(each, self.code) for each in syntax.reaching(container)
        )
        is_unclear = is_result and facts.may_be(owners, Sort.UNKNOWN, *TENSORS) and not facts.feeds_of(owners)
        self.note(risks.unlisted(risks.spelled(container)) if is_unclear else risks.CHANGES_STATE, node, place)

    def _test(self, test: ast.expr, place: Place) -> None:
        found = self.of(test, place)
        if labels := facts.feeds_of(found):
            self.python_inputs |= labels
            if not isinstance(test, ast.Name):
                self.note(risks.TESTS_AN_INPUT, test, place)
        elif facts.may_be(found, *TENSORS, Sort.UNKNOWN):
            is_setting = not facts.may_be(found, *TENSORS) and syntax.dotted(test) is not None
            self.note(risks.BRANCHES._replace(weight=Weight.UNPROVEN) if is_setting else risks.BRANCHES, test, place)

    def _loop(self, node: ast.For | ast.comprehension, place: Place) -> None:
        for test in getattr(node, "ifs", ()):
            self._test(test, place)
        source = node.iter
        is_range = isinstance(source, ast.Call) and syntax.dotted(source.func) == "range"
        found = facts.union(self.of(each, place) for each in (source.args if is_range else [source]))  # type: ignore[attr-defined]
        inputs = [fact for fact in found if fact.feeds or (not fact.steady and facts.feeds_of((fact,)))]
        if inputs:
            self.python_inputs |= facts.feeds_of(tuple(inputs)) if is_range else set()
            is_known = facts.may_be(inputs, Sort.NUMBER, Sort.ARRAY, Sort.SEQUENCE)
            self.note(risks.LOOP_VARIES if is_known else risks.LOOPS, source, place)
        elif facts.may_be(found, *TENSORS, Sort.DATASET, *facts.OPAQUE, Sort.INSTANCE):
            is_tensor = any(fact.sort in TENSORS and (is_range or fact.name != "nest") for fact in found)
            collects = isinstance(node, ast.comprehension) or any(
                isinstance(part, ast.Attribute) and part.attr == "append" for part in syntax.walk(node)
            )
            self.note(risks.ITERATES if is_tensor and collects else risks.LOOPS, source, place)
