"""Walks a piece of an `ast` tree, and lists the names that it mentions and the places that it writes to."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any, NamedTuple

from tflint_perf.index.records import Import

_MUTATORS = frozenset(
    {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "popleft", "remove", "clear"}
)
_CALLS_ITS_ARGUMENT_ONCE = ("app.run", "Fire", "typer.run", "isinstance", "super")
_LEAVES = frozenset({ast.Constant, ast.Pass, ast.Break, ast.Continue, type(None), str, int})
_NOT_CODE = frozenset({"ctx", "op", "ops", "type_comment", "returns", "conversion", "simple", "is_async"})
_FIELDS: dict[type, tuple[str, ...]] = {}

Mention = tuple[str, bool]
"""A dotted chain, and whether it may be evaluated or called in a loop.

A chain on the result of a call starts with a dot, and one that is called ends with `(`. A keyword is `name=`, a
decorator `@chain`, a function `def:name`, and a loop `for`.
A keyword that is given 1 or a length is also `name:1=` or `name:len=`. A call whose result is read into
Python, as in `model(x).numpy()` or `int(tf.argmax(y))`, is also `call:read=`.
"""


class Store(NamedTuple):
    """An assignment. `target` is a name or an `.attribute`, and `value` the span of its value's mentions."""

    target: str
    value: slice


class Mentions:
    """Of one function with its closures, or of statements outside any function."""

    def __init__(self, imports: list[Import]) -> None:
        self.found: list[Mention] = []
        self.stores: list[Store] = []
        self.written: set[str] = set()
        """The first name of each chain whose attributes or items are changed."""
        self.stored_on_self: set[str] = set()
        self.aliases: set[str] = set()
        """The variables that are assigned from something that was there before, such as `self.rows`."""
        self.declared_outer: set[str] = set()
        self.asserts = False
        self._imports = imports
        self._in_closure = False
        self._results: dict[str, ast.Call] = {}
        """The call that each variable was last assigned from."""

    def visit_all(self, nodes: Iterable[Any], looped: bool) -> None:
        for node in nodes:
            self.visit(node, looped)

    def visit(self, node: Any, looped: bool) -> None:
        kind = type(node)
        if kind is ast.Name:
            # What is not called on the spot may be handed to code that calls it in a loop.
            self.found.append((node.id, True))
        elif kind is ast.Call:
            self._call(node, looped)
        elif kind is ast.Attribute:
            self.found.append((self._chain(node, looped), True))
        elif kind not in _LEAVES:
            if special := _SPECIAL.get(kind):
                special(self, node, looped)
                return
            if (fields := _FIELDS.get(kind)) is None:
                fields = _FIELDS[kind] = tuple(name for name in kind._fields if name not in _NOT_CODE)
            for field in fields:
                child = getattr(node, field)
                if type(child) is list:
                    for part in child:
                        self.visit(part, looped)
                elif type(child) not in _LEAVES:
                    self.visit(child, looped)

    def called(self, node: ast.expr, looped: bool, mark: str = "") -> None:
        """Visit something that is used where it stands, as a callee, a base class or a decorator is."""
        if type(node) is ast.Call and mark:
            self._call(node, looped, mark)
        elif type(node) in (ast.Name, ast.Attribute):
            self.found.append((mark + self._chain(node, looped), looped))
        else:
            self.visit(node, looped)

    def signature(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, looped: bool) -> None:
        if not isinstance(node, ast.Lambda):
            self.found.append((f"def:{node.name}", looped))
            if node.name == "call" and _indexes_its_input_in_a_loop(node):
                self.found.append(("def:call:rows", looped))
            for decorator in node.decorator_list:
                self.called(decorator, looped, "@")
        self.visit_all((*node.args.defaults, *node.args.kw_defaults), looped)

    def _chain(self, node: ast.expr, looped: bool) -> str:
        chain = ""
        while type(node) is ast.Attribute:
            chain, node = f".{node.attr}{chain}", node.value
        if type(node) is ast.Name:
            return node.id + chain
        if type(node) is ast.Call and getattr(node.func, "id", "") == "super":
            return "super" + chain
        self.visit(node, looped)
        return chain

    def _call(self, node: ast.Call, looped: bool, mark: str = "") -> None:
        callee = node.func
        if type(callee) is ast.Attribute or type(callee) is ast.Name:
            chain = self._chain(callee, looped)
            self.found.append((mark + chain if mark else chain + "(", looped))
            if type(callee) is ast.Attribute and callee.attr in _MUTATORS:
                self.written.add(_root(callee))
        else:
            chain = ""
            self.visit(callee, looped)
        if _reads_a_result(node, chain, self._results):
            self.found.append(("call:read=", looped))
        once = chain.endswith(_CALLS_ITS_ARGUMENT_ONCE)
        for argument in node.args:
            if once:
                self.called(argument, looped)
            elif type(argument) is not ast.Constant:
                self.visit(argument, looped)
        if chain == "getattr" and len(node.args) > 1 and isinstance(name := getattr(node.args[1], "value", None), str):
            self.found.append((f".{name}", True))
        for keyword in node.keywords:
            self.found.append((f"{keyword.arg}=", looped))
            if form := _form(keyword.value):
                self.found.append((f"{keyword.arg}:{form}=", looped))
            self.visit(keyword.value, looped)

    def _bind(self, targets: Iterable[ast.expr | None], value: ast.expr | None, looped: bool) -> None:
        start = len(self.found)
        self.visit(value, looped)
        span, is_alias = slice(start, len(self.found)), type(value) in (ast.Name, ast.Attribute, ast.Subscript)
        pending = list(targets)
        for target in pending:
            if isinstance(target, ast.Name):
                if not self._in_closure:
                    self.stores.append(Store(target.id, span))
                if type(value) is ast.Call:
                    self._results[target.id] = value
                if is_alias:
                    self.aliases.add(target.id)
            elif isinstance(target, ast.Attribute | ast.Subscript):
                self.written.add(_root(target))
                holder = target if isinstance(target, ast.Attribute) else target.value
                if isinstance(holder, ast.Attribute | ast.Name):
                    self.stores.append(Store(f".{holder.attr}" if isinstance(holder, ast.Attribute) else "", span))
                if isinstance(target, ast.Attribute) and getattr(target.value, "id", "") == "self":
                    self.stored_on_self.add(f".{target.attr}")
                self.called(target, looped)
            elif isinstance(target, ast.Tuple | ast.List):
                pending += target.elts
            elif isinstance(target, ast.Starred):
                pending.append(target.value)

    def _assign(self, node: ast.Assign | ast.Delete, looped: bool) -> None:
        self._bind(node.targets, getattr(node, "value", None), looped)

    def _assign_one(self, node: ast.AnnAssign | ast.AugAssign | ast.NamedExpr, looped: bool) -> None:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self.visit(node.target, looped)
        self._bind([node.target], node.value, looped)

    def _with_item(self, node: ast.withitem, looped: bool) -> None:
        self._bind([node.optional_vars], node.context_expr, looped)

    def _for(self, node: ast.For, looped: bool) -> None:
        self.found.append(("for", looped))
        self._bind([node.target], node.iter, looped)
        self.visit_all(node.body, True)
        self.visit_all(node.orelse, looped)

    def _while(self, node: ast.While, looped: bool) -> None:
        self.visit_all((node.test, *node.body), True)
        self.visit_all(node.orelse, looped)

    def _comprehension(self, node: ast.ListComp | ast.DictComp, looped: bool) -> None:
        for position, clause in enumerate(node.generators):
            self.visit(clause.iter, looped or position > 0)
            self.visit_all(clause.ifs, True)
        self.visit_all((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,), True)

    def _closure(self, node: ast.FunctionDef | ast.Lambda | ast.ClassDef, looped: bool) -> None:
        start, was_in_closure, self._in_closure = len(self.found), self._in_closure, True
        if isinstance(node, ast.ClassDef):
            self.visit_all((*node.bases, *node.decorator_list), True)
        else:
            self.signature(node, True)
        self.visit_all(node.body if isinstance(node.body, list) else [node.body], True)
        self._in_closure = was_in_closure
        if not was_in_closure and not isinstance(node, ast.Lambda):
            self.stores.append(Store(node.name, slice(start, len(self.found))))

    def _import(self, node: ast.Import | ast.ImportFrom, looped: bool) -> None:
        self._imports += imports_of(node)

    def _declare(self, node: ast.Global, looped: bool) -> None:
        self.declared_outer.update(node.names)

    def _assert(self, node: ast.Assert, looped: bool) -> None:
        self.asserts = True
        self.visit(node.test, looped)


_SPECIAL: dict[type, Any] = {
    **dict.fromkeys((ast.Assign, ast.Delete), Mentions._assign),
    **dict.fromkeys((ast.AnnAssign, ast.AugAssign, ast.NamedExpr), Mentions._assign_one),
    **dict.fromkeys((ast.For, ast.AsyncFor), Mentions._for),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), Mentions._comprehension),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef), Mentions._closure),
    **dict.fromkeys((ast.Import, ast.ImportFrom), Mentions._import),
    ast.withitem: Mentions._with_item,
    ast.While: Mentions._while,
    ast.Global: Mentions._declare,
    ast.Assert: Mentions._assert,
    ast.MatchSingleton: lambda mentions, node, looped: None,
}


def imports_of(node: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(node, ast.Import):
        return [Import(alias.name, 0, "", alias.asname or "") for alias in node.names]
    return [Import(node.module or "", node.level, alias.name, alias.asname or "") for alias in node.names]


def _reads_a_result(node: ast.Call, chain: str, results: dict[str, ast.Call]) -> bool:
    if chain == "int" and node.args:
        inner = node.args[0]
    elif chain.endswith(".numpy") and isinstance(node.func, ast.Attribute):
        inner = node.func.value
    else:
        return False
    inner = inner.value if isinstance(inner, ast.Subscript) else inner
    inner = results.get(inner.id, inner) if isinstance(inner, ast.Name) else inner
    if not isinstance(inner, ast.Call):
        return False
    name = getattr(inner.func, "attr", "")
    return name in ("argmax", "categorical") or (chain != "int" and name != "result" and _root(inner.func) != "tf")


def _form(value: ast.expr) -> str | None:
    match value:
        case ast.Constant(value=1):
            return "1"
        case ast.Call(func=ast.Name(id="len")) | ast.Subscript(value=ast.Attribute(attr="shape")):
            return "len"
    return None


def _indexes_its_input_in_a_loop(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """`inputs[i, ...]` for each `i` of a range, or `inputs[i]` for a range over a shape."""
    inputs = [parameter.arg for parameter in node.args.args[1:2]]
    for loop in ast.walk(node):
        match loop:
            case ast.For(target=ast.Name(id=counter), iter=ast.Call(func=ast.Name(id="range"), args=[bound])):
                for part in ast.walk(loop):
                    if isinstance(part, ast.Subscript) and getattr(part.value, "id", None) in inputs:
                        alone = [part.slice] if isinstance(bound, ast.Subscript) else []
                        if any(
                            getattr(first, "id", None) == counter for first in getattr(part.slice, "elts", alone)[:1]
                        ):
                            return True
    return False


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
