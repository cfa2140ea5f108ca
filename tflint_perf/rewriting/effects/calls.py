"""The project's own functions and classes: who calls them, with what, and what they give back."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tflint_perf.rewriting.effects import facts, library, results, syntax
from tflint_perf.rewriting.effects.facts import NONE, TENSOR, UNKNOWN, Fact, Facts, Frame, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.syntax import Function, Variable

if TYPE_CHECKING:
    from tflint_perf.rewriting.effects.inference import Inference

_MAX_CALL_DEPTH = 10
_TRANSPARENT = ("tf.function", "builtins.staticmethod", "builtins.classmethod", "builtins.property")
_EMPTY_BASES = ("builtins.object", "abc.ABC")


class CallSite(NamedTuple):
    """A call of a function, directly or through `strategy.run`."""

    call: ast.Call
    arguments: Mapping[str, ast.expr] | None
    """By parameter. None where `*` or `**` hides them."""


class Uses(NamedTuple):
    calls: list[CallSite]
    others: list[ast.AST]
    """The places where the function may be passed on or called unseen."""


class Calls:
    def __init__(self, inference: Inference) -> None:
        self._of = inference.of
        self._sources = inference.sources
        self._uses: dict[Function, Uses] = {}
        self._ancestry: dict[ast.ClassDef, tuple[list[ast.ClassDef], list[Fact]]] = {}
        self._frames: dict[tuple[object, ...], Frame] = {}
        self._once: dict[ast.AST, bool] = {}

    def is_transparent(self, decorator: ast.expr) -> bool:
        """Whether what it decorates is still called as it is written."""
        found = self._of(decorator.func if isinstance(decorator, ast.Call) else decorator)
        return all(fact.name in _TRANSPARENT for fact in found)

    def ancestry(self, cls: ast.ClassDef) -> tuple[list[ast.ClassDef], list[Fact]]:
        """The class with its bases in the project, and its other bases."""
        if cls not in self._ancestry:
            own, foreign = self._ancestry[cls] = [cls], []
            for base in (fact for node in cls.bases for fact in self._of(node)):
                if isinstance(base.node, ast.ClassDef) and base.sort is Sort.CLASS:
                    more, others = self.ancestry(base.node)
                    own += [each for each in more if each not in own]
                    foreign += others
                elif base.name not in _EMPTY_BASES:
                    foreign.append(base)
        return self._ancestry[cls]

    def instance(self, cls: ast.ClassDef) -> Fact:
        """All instances of a class share one fact. It is named after the library class that they extend."""
        return Fact(Sort.INSTANCE, next((base.name or "?" for base in self.ancestry(cls)[1]), ""), cls)

    def family(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """The class and those that extend it."""
        classes = (each for each in self._sources.definitions if isinstance(each, ast.ClassDef))
        return [each for each in classes if each is cls or (each.bases and cls in self.ancestry(each)[0])]

    def class_members(self, owner: Fact, name: str, *, inherited: bool = False) -> list[ast.AST]:
        classes = self.ancestry(owner.node)[0][inherited:] if isinstance(owner.node, ast.ClassDef) else []
        return next(filter(None, (syntax.bindings_of(Variable(cls, name)) for cls in classes)), [])

    def may_be_same(self, one: Fact, other: Fact) -> bool:
        if isinstance(one.node, ast.ClassDef) and isinstance(other.node, ast.ClassDef):
            return other.node in self.ancestry(one.node)[0]
        return one.node is not None and one.node is other.node

    def on(self, owner: Fact, method: str) -> list[ast.Call]:
        """The calls of a method whose receiver is known to be, at times, `owner`."""
        found = self._sources.method_calls(method)
        receivers = (self._of(call.func.value) if isinstance(call.func, ast.Attribute) else () for call in found)
        pairs = zip(found, receivers, strict=True)
        return [call for call, possible in pairs if any(self.may_be_same(owner, other) for other in possible)]

    def uses(self, function: Function) -> Uses:
        if function not in self._uses:
            self._uses[function] = Uses([], [function])
            self._uses[function] = self._find_uses(function)
        return self._uses[function]

    def _find_uses(self, function: Function) -> Uses:
        found = Uses([], [])
        owner = syntax.scope_of(function)
        references: list[ast.AST] = [function]
        if not isinstance(function, ast.Lambda):
            references = [*self._sources.references(function.name)]
            if function.name == "__init__" and isinstance(owner, ast.ClassDef):
                references += [node for cls in self.family(owner) for node in self._sources.references(cls.name)]
            elif self.is_hook(function) or not all(map(self.is_transparent, function.decorator_list)):
                found.others.append(function)
        for node in references:
            call, above = syntax.call_of(node), syntax.parent(node)
            possible = self.callees(call, None) if call else self._of(node)
            for callee in (fact for fact in possible if fact.sort is Sort.FUNCTION and fact.node is function):
                if call:
                    found.calls.append(CallSite(call, _matched(callee, call.args, call.keywords)))
                elif isinstance(above, ast.Call) and step_of(above) is node:
                    found.calls.append(CallSite(above, _matched_in_run(callee, above)))
                else:
                    found.others.append(node)
            is_unseen = facts.may_be(possible, Sort.UNKNOWN) or any(_is_of_unknown(fact) for fact in possible)
            is_reachable = isinstance(node, ast.Attribute) and isinstance(owner, ast.ClassDef)
            if is_unseen and is_reachable and getattr(function, "name", "") != "__init__":
                found.others.append(node)
        return found

    def is_hook(self, function: Function) -> bool:
        """Whether Python or a library may call it without the program naming it."""
        owner, name = syntax.scope_of(function), getattr(function, "name", "")
        if not isinstance(owner, ast.ClassDef) or name == "__init__":
            return False
        foreign = [library.role_of(base.name) for base in self.ancestry(owner)[1]]
        if foreign and all(role in (Role.MODEL, Role.LAYER) for role in foreign):
            return name in ("call", "build", "train_step", "test_step", "predict_step") or name.startswith("__")
        return name.startswith("__") or bool(foreign)

    def passed(self, parameter: ast.arg) -> Facts:
        function = syntax.scope_of(parameter)
        assert isinstance(function, Function)
        if parameter is syntax.receiver_of(function) and isinstance(cls := syntax.scope_of(function), ast.ClassDef):
            return tuple(map(self.instance, self.family(cls)))
        if parameter not in syntax.parameters(function):
            return UNKNOWN
        calls, others = self.uses(function)
        given = (None if site.arguments is None else site.arguments.get(parameter.arg) for site in calls)
        found = facts.union(self._of(node) if node else UNKNOWN for node in given)
        return facts.union([found, UNKNOWN]) if others or not found else found

    def runs_once(self, node: ast.AST) -> bool:
        if syntax.loops_around(node):
            return False
        if isinstance(body := syntax.body_of(node), Function) and body not in self._once:
            self._once[body] = False
            calls, others = self.uses(body)
            self._once[body] = len(calls) == 1 and not others and self.runs_once(calls[0].call)
        return self._once.get(body, True)

    def callees(self, call: ast.Call, frame: Frame | None) -> Facts:
        """What a call runs. A class stands for its `__init__`, and an instance for its `__call__` or `call`."""
        return facts.union(self._entered(callee, call) for callee in self._of(call.func, frame))

    def _entered(self, callee: Fact, call: ast.Call) -> Facts:
        owner, names, inherited = callee, ["__call__"], False
        match call.func:
            case ast.Attribute(value=ast.Call(func=ast.Name("super")), attr=name) if isinstance(
                cls := syntax.scope_of(syntax.body_of(call)), ast.ClassDef
            ):
                owner, names, inherited = self.instance(cls), [name], True
                callee = Fact(Sort.METHOD, name, owner=owner)
            case _ if callee.sort is Sort.CLASS and isinstance(callee.node, ast.ClassDef):
                owner, names = self.instance(callee.node), ["__init__"]
            case _ if callee.sort is not Sort.INSTANCE:
                return (callee,)
            case _ if callee.name:
                names.append("call")
        members = next(filter(None, (self.class_members(owner, name, inherited=inherited) for name in names)), [])
        return tuple(fact._replace(owner=owner) for member in members for fact in self._of(member)) or (callee,)

    def frame_for(self, callee: Fact, call: ast.Call | None, caller: Frame | None) -> Frame | None:
        """None for a recursive or very deep call. Without `call`, a library calls it with tensors."""
        function = callee.node
        assert isinstance(function, Function)
        if caller and (function in caller.open or len(caller.open) > _MAX_CALL_DEPTH):
            return None
        if (key := (callee, call, caller)) not in self._frames:
            given = self._given(callee, call, caller) if call else _given_by_a_library(function)
            if callee.owner and (receiver := syntax.receiver_of(function)):
                given[receiver.arg] = (callee.owner,)
            elif callee.owner and syntax.has_decorator(function, "classmethod"):
                given[syntax.parameters(function)[0].arg] = (Fact(Sort.CLASS, node=callee.owner.node),)
            # Calls with the same arguments share a frame, or a deep call graph would be walked once for each path.
            made = Frame(function, given, closure=callee.frame, caller=caller)
            self._frames[key] = self._frames.setdefault((callee, *given.items()), made)
        return self._frames[key]

    def _given(self, callee: Fact, call: ast.Call, caller: Frame | None) -> dict[str, Facts]:
        assert isinstance(callee.node, Function)
        names = [each.arg for each in syntax.parameters(callee.node)]
        is_step = (step := step_of(call)) is not None and any(f.node is callee.node for f in self._of(step, caller))
        matched = _matched_in_run(callee, call) if is_step else _matched(callee, call.args, call.keywords)
        if matched is None:
            packed = syntax.argument(call, 1, "args") if is_step else None
            if packed is None and [type(each) for each in syntax.arguments(call)] == [ast.Starred]:
                packed = call.args[0].value  # type: ignore[attr-defined]
            whole, own = self._of(packed, caller) if packed else UNKNOWN, names[bool(callee.owner) :]
            return {name: facts.unpacked(whole, place, len(own)) for place, name in enumerate(own)}
        found = {
            name: self._of(node, caller if syntax.is_within(node, [call]) else None) for name, node in matched.items()
        }
        is_by_keras = getattr(callee.node, "name", "") == "call" and getattr(call.func, "attr", "") != "call"
        if callee.owner and callee.owner.name and is_by_keras:
            # Keras passes `training` itself, and converts and casts a layer's input. Keras 2 casts no other argument.
            found |= {name: TENSOR for name in names[1:2] if facts.feeds_of(found.get(name, ()))}
            found |= {} if syntax.argument(call, None, "training") else {"training": facts.FLAG}
        return {name: found.get(name, UNKNOWN) for name in names}

    def returned(self, callee: Fact, call: ast.Call | None, caller: Frame | None) -> Facts:
        frame, function = self.frame_for(callee, call, caller), callee.node
        assert isinstance(function, Function)
        if frame is None:
            return UNKNOWN
        if isinstance(function, ast.Lambda):
            return self._of(function.body, frame)
        parts = list(syntax.walk(*function.body))
        if yields := [part for part in parts if isinstance(part, ast.Yield | ast.YieldFrom)]:
            each = (self._of(y.value, frame) if isinstance(y, ast.Yield) and y.value else UNKNOWN for y in yields)
            return facts.sequence(facts.union(each))
        found = [self._of(part.value, frame) if part.value else NONE for part in parts if isinstance(part, ast.Return)]
        return facts.union([*found, () if syntax.always_binds(function.body, Variable(function, "")) else NONE])

    def result(self, callee: Fact, call: ast.Call, frame: Frame | None) -> Facts:
        if callee.sort is Sort.CLASS and isinstance(callee.node, ast.ClassDef):
            return (self.instance(callee.node),)
        return facts.union(self._result(entered, call, frame) for entered in self._entered(callee, call))

    def _result(self, callee: Fact, call: ast.Call, frame: Frame | None) -> Facts:
        if callee.sort is Sort.FUNCTION:
            return self.returned(callee, call, frame)
        if callee.sort is Sort.NONE:
            return ()
        if callee.sort is Sort.OBJECT:
            roles = (Role.MODEL, Role.LAYER, Role.LOSS, Role.METRIC, Role.SETTING)
            return (Fact(Sort.TENSOR, "nest"),) if library.role_of(callee.name) in roles else UNKNOWN
        if callee.sort not in (Sort.LIBRARY, Sort.METHOD):
            return UNKNOWN
        keywords = {each.arg or "": self._of(each.value, frame) for each in call.keywords}
        given = results.Given(
            call, [self._of(each, frame) for each in call.args], keywords, lambda: self.runs_once(call)
        )
        if callee.owner is None:
            return results.of_function(callee.name, given)
        if (step := step_of(call)) and facts.must_be(steps := self._of(step, frame), Sort.FUNCTION):
            return facts.union(self.returned(each, call, frame) for each in steps)
        if callee.owner.sort is Sort.DATASET and callee.name == "map" and facts.must_be(given.at(0), Sort.FUNCTION):
            items = facts.union(self._mapped(function, callee.owner) for function in given.at(0))
            return (Fact(Sort.DATASET, items=(results.as_tensors(items, steady=False),)),)
        return results.of_method(callee.owner, callee.name, given)

    def _mapped(self, function: Fact, dataset: Fact) -> Facts:
        assert isinstance(function.node, Function)
        names = [each.arg for each in syntax.parameters(function.node)[bool(function.owner) :]]
        item = facts.element((dataset,))
        given = {name: facts.unpacked(item, n, len(names)) if len(names) > 1 else item for n, name in enumerate(names)}
        frame = Frame(function.node, given, closure=function.frame)
        return facts.union(self._of(value, frame) for value in returned_values(function.node)) or UNKNOWN


def returned_values(function: Function) -> Iterator[ast.expr]:
    if isinstance(function, ast.Lambda):
        yield function.body
    else:
        yield from (part.value for part in syntax.walk(*function.body) if isinstance(part, ast.Return) and part.value)


def step_of(call: ast.Call) -> ast.expr | None:
    """The function given to what may be `strategy.run`."""
    is_run = isinstance(call.func, ast.Attribute) and call.func.attr in library.RUNS
    return syntax.argument(call, 0, "fn") if is_run else None


def _is_of_unknown(fact: Fact) -> bool:
    return fact.sort is Sort.METHOD and fact.owner is not None and fact.owner.sort is Sort.UNKNOWN


def _given_by_a_library(function: Function) -> dict[str, Facts]:
    shape = (Fact(Sort.SHAPE, steady=True),)
    value = shape if getattr(function, "name", "") == "build" else (Fact(Sort.TENSOR, "nest"),)
    return {each.arg: facts.FLAG if each.arg == "training" else value for each in syntax.parameters(function)}


def _matched_in_run(callee: Fact, run: ast.Call) -> dict[str, ast.expr] | None:
    given = syntax.argument(run, 1, "args")
    if syntax.argument(run, 2, "kwargs") or not isinstance(given, ast.Tuple | ast.List | None):
        return None
    return _matched(callee, given.elts if given else [], [])


def _matched(callee: Fact, args: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> dict[str, ast.expr] | None:
    function = callee.node
    assert isinstance(function, Function)
    if any(isinstance(each, ast.Starred) for each in args) or any(each.arg is None for each in keywords):
        return None
    listed = function.args
    names = [each.arg for each in (*listed.posonlyargs, *listed.args)]
    defaults = dict(zip(reversed(names), reversed(listed.defaults), strict=False))
    defaults |= {each.arg: value for each, value in zip(listed.kwonlyargs, listed.kw_defaults, strict=True) if value}
    given = dict(zip(names[callee.owner is not None :], args, strict=False))
    return defaults | given | {each.arg: each.value for each in keywords if each.arg}
