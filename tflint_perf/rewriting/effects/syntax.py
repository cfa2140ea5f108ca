"""An index of one file's `ast`: its scopes, and where each variable and attribute is bound and read."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from tflint_perf.source.lexing import parse_with_python

Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = Def | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Loop = ast.For | ast.AsyncFor | ast.While
Reference = ast.Name | ast.Attribute


class Variable(NamedTuple):
    scope: ast.AST
    name: str


class File:
    """Its nodes are its own, so each is given a link to its parent and to the scope that evaluates it."""

    def __init__(self, path: Path, code: str, module: ast.Module) -> None:
        self.path = path
        self.module = module
        self.lines = code.split("\n")
        self.bindings: dict[Variable, list[ast.AST]] = defaultdict(list)
        self.references: dict[str, list[Reference]] = defaultdict(list)
        """The loads of each name, as a variable or as an attribute."""
        self.attribute_stores: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.item_stores: list[ast.Subscript] = []
        self.calls: list[ast.Call] = []
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.definitions: list[Function | ast.ClassDef] = []
        self._declared: dict[Variable, ast.Global | ast.Nonlocal] = {}
        vars(module).update(parent=None, scope=module, file=self)
        bound = list(self._index())
        self._locals = {Variable(scope, name) for scope, name, _ in bound} - self._declared.keys()
        for scope, name, node in bound:
            self.bindings[self.variable(scope, name)].append(node)
        groups: list[list[Any]] = [*self.bindings.values(), *self.attribute_stores.values()]
        for nodes in (*groups, self.item_stores, self.calls):
            nodes.sort(key=start)

    def variable(self, scope: ast.AST, name: str) -> Variable:
        """The variable that `name` means in `scope`."""
        current = scope
        while current is not self.module:
            found = Variable(current, name)
            if isinstance(self._declared.get(found), ast.Global):
                break
            if found in self._locals and (current is scope or not isinstance(current, ast.ClassDef)):
                return found
            current = scope_of(current)
        return Variable(self.module, name)

    def starting_at(self, place: tuple[int, int]) -> Iterator[ast.AST]:
        """Outermost first."""
        pending: list[ast.AST] = [self.module]
        for node in pending:
            if start(node) == place:
                yield node
            for child in ast.iter_child_nodes(node):
                first = min(start(each)[0] for each in (child, *getattr(child, "decorator_list", ())))
                pending += [child] if first <= place[0] <= (getattr(child, "end_lineno", 0) or place[0]) else []

    def _index(self) -> Iterator[tuple[ast.AST, str, ast.AST]]:
        pending: list[ast.AST] = [self.module]
        while pending:
            node = pending.pop()
            scope = scope_of(node)
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr_context | ast.operator | ast.cmpop | ast.boolop | ast.unaryop):
                    vars(child).update(parent=node, scope=_scope_below(node, child, scope), file=self)
                    pending.append(child)
            if name := self._note(node, scope):
                while isinstance(parent(node), ast.NamedExpr) and isinstance(scope, Comprehension):
                    scope = scope_of(scope)
                yield scope, name, node

    def _note(self, node: ast.AST, scope: ast.AST) -> str | None:
        """Files the node, and gives the name that it binds."""
        match node:
            case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()):
                self.references[name].append(node)
            case ast.Name(id=name) | ast.arg(arg=name):
                return name
            case ast.Attribute(attr=name):
                self.attribute_stores[name].append(node)
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                self.item_stores.append(node)
            case ast.Call():
                self.calls.append(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                self.definitions.append(node)
                return getattr(node, "name", None)
            case ast.Import() | ast.ImportFrom():
                self.imports.append(node)
            case ast.alias():
                return node.asname or node.name.partition(".")[0]
            case ast.Global() | ast.Nonlocal():
                self._declared.update({Variable(scope, name): node for name in node.names})
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                return node.name
        return None


def _scope_below(node: ast.AST, child: ast.AST, scope: ast.AST) -> ast.AST:
    if isinstance(child, ast.arg):
        return parent(node)
    if isinstance(node, Def | ast.ClassDef):
        return node if isinstance(child, ast.stmt) else scope
    if isinstance(node, ast.Lambda):
        return node if child is node.body else scope
    if isinstance(node, ast.comprehension) and child is node.iter:
        return scope_of(scope) if cast(Comprehension, scope).generators[0] is node else scope
    return node if isinstance(node, Comprehension) else scope


@functools.lru_cache(maxsize=128)
def indexed(path: Path, code: str) -> File | None:
    """None for syntax that LibCST knows and this Python does not."""
    try:
        return File(path, code, parse_with_python(code))
    except (SyntaxError, ValueError, RecursionError):
        return None


def parent(node: ast.AST) -> ast.AST:
    return cast(ast.AST, vars(node)["parent"])


def scope_of(node: ast.AST) -> ast.AST:
    """The module, class, function or comprehension that evaluates `node`."""
    return cast(ast.AST, vars(node)["scope"])


def file_of(node: ast.AST) -> File:
    return cast(File, vars(node)["file"])


def body_of(node: ast.AST) -> ast.AST:
    """The module or function whose run evaluates `node`."""
    scope = scope_of(node)
    while isinstance(scope, Comprehension | ast.ClassDef):
        scope = scope_of(scope)
    return scope


def variable_of(name: ast.Name) -> Variable:
    return file_of(name).variable(scope_of(name), name.id)


def bindings_of(variable: Variable) -> list[ast.AST]:
    return file_of(variable.scope).bindings.get(variable, [])


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    while not isinstance(node, ast.Module):
        yield (node := parent(node))


def enclosing(node: ast.AST) -> Iterator[ast.AST]:
    """The ancestors of `node` within its function."""
    body = body_of(node)
    for above in ancestors(node):
        if above is body:
            return
        yield above


def is_within(node: ast.AST, outer: Iterable[ast.AST]) -> bool:
    return not {node, *ancestors(node)}.isdisjoint(outer)


def statement_of(node: ast.AST) -> ast.stmt:
    return next(each for each in (node, *ancestors(node)) if isinstance(each, ast.stmt))


def block_of(statement: ast.AST) -> list[ast.stmt]:
    above = parent(statement)
    blocks = (getattr(above, field, None) for field in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and statement in block), [])


def loops_around(node: ast.AST) -> list[ast.AST]:
    """The loops and comprehensions of its function that repeat `node`, innermost first."""
    found: list[ast.AST] = []
    below = node
    for above in enclosing(node):
        if isinstance(above, Loop | Comprehension) and below is not getattr(above, "iter", None):
            found.append(above)
        below = above
    return found


def walk(*nodes: ast.AST) -> Iterator[ast.AST]:
    """The nodes and what runs with them, in source order. That leaves out the bodies of functions and classes."""
    pending = list(reversed(nodes))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Function | ast.ClassDef):
            pending += [child for child in reversed(list(ast.iter_child_nodes(node))) if "file" in vars(child)]


def statements_of(body: ast.AST) -> list[ast.AST]:
    """Those of a module or a function, or a lambda's expression."""
    assert isinstance(body, ast.Module | Function)
    return [body.body] if isinstance(body, ast.Lambda) else [*body.body]


def loads(*nodes: ast.AST) -> list[ast.Name]:
    """The variables that the nodes read, also in nested functions and as the target of `+=`."""
    names = (part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name))
    return sorted((n for n in names if isinstance(n.ctx, ast.Load) or isinstance(parent(n), ast.AugAssign)), key=start)


def stores(*nodes: ast.AST) -> set[Variable]:
    """The variables that the nodes bind, apart from those of their comprehensions."""
    found = set()
    for part in walk(*nodes):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            found.add(variable_of(part))
        elif isinstance(part, Def | ast.ClassDef):
            found.add(file_of(part).variable(scope_of(part), part.name))
    return {variable for variable in found if not isinstance(variable.scope, Comprehension)}


def start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return f"{base}.{node.attr}" if (base := dotted(node.value)) else None
    return node.id if isinstance(node, ast.Name) else None


def call_of(node: ast.AST) -> ast.Call | None:
    """The call whose callee is `node`."""
    above = parent(node)
    return above if isinstance(above, ast.Call) and above.func is node else None


def argument(call: ast.Call, position: int | None, *names: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def has_decorator(function: Function, *names: str) -> bool:
    return any(dotted(each) in names for each in getattr(function, "decorator_list", ()))


def receiver_of(function: ast.AST) -> ast.arg | None:
    """A method's `self`."""
    is_method = isinstance(function, Def) and isinstance(scope_of(function), ast.ClassDef)
    if is_method and isinstance(function, Def) and not has_decorator(function, "staticmethod", "classmethod"):
        return next(iter(parameters(function)), None)
    return None


def is_self(node: ast.AST) -> bool:
    if not isinstance(node, ast.Name):
        return False
    variable = variable_of(node)
    return bindings_of(variable) == [receiver_of(variable.scope)]


def reaching(load: ast.Name) -> list[ast.AST]:
    """The bindings whose value `load` may see."""
    variable = variable_of(load)
    targets = bindings_of(variable)
    if len(targets) == 1 or isinstance(variable.scope, Comprehension) or body_of(load) is not variable.scope:
        return targets
    inside: dict[ast.AST, list[ast.AST]] = defaultdict(list)
    for target in targets:
        for holder in (target, *enclosing(target)):
            inside[holder].append(target)
    found = [t for t in targets if body_of(t) is not variable.scope or isinstance(parent(t), ast.NamedExpr)]
    for below in (load, *enclosing(load)):
        above, block = parent(below), block_of(below) if isinstance(below, ast.stmt) else []
        for earlier in reversed(block[: block.index(cast(ast.stmt, below))] if block else []):
            if earlier in inside:
                found += inside[earlier]
                if always_binds([earlier], variable):
                    return list(dict.fromkeys(found))
        if block and block is getattr(above, "body", None):
            headers = [above.target] if isinstance(above, ast.For) else getattr(above, "items", [])
            if own := [target for header in headers for target in inside.get(header, ())]:
                return list(dict.fromkeys([*found, *own]))
        repeats = isinstance(above, Loop) and below is not getattr(above, "iter", None)
        if repeats or (isinstance(above, ast.Try) and block is not above.body):
            found += inside.get(above, ())
    return list(dict.fromkeys([*found, *(t for t in targets if not isinstance(t, ast.Name | Def | ast.alias))]))


def always_binds(block: Iterable[ast.AST], variable: Variable) -> bool:
    """Whether control leaves the end of `block` only with the variable bound."""
    for statement in block:
        match statement:
            case ast.If():
                binds = always_binds(statement.body, variable) and always_binds(statement.orelse, variable)
            case ast.With():
                binds = variable in stores(*statement.items) or always_binds(statement.body, variable)
            case ast.Raise() | ast.Return():
                binds = True
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign(value=ast.expr()) | ast.FunctionDef():
                binds = variable in stores(statement)
            case _:
                binds = False
        if binds:
            return True
    return False


def suits_any_length(shape: ast.Attribute) -> bool:
    """Whether a use of a static shape still works once a dimension that varies is None."""
    above = parent(shape)
    if isinstance(above, ast.Subscript):
        return ast.unparse(above.slice) == "-1"
    is_rank = isinstance(above, ast.Call) and dotted(above.func) == "len"
    compares = isinstance(above, ast.Compare) and all(
        isinstance(side, ast.Attribute) and side.attr == "shape" for side in (above.left, *above.comparators)
    )
    return is_rank or compares or (isinstance(above, ast.Attribute) and above.attr in ("rank", "ndims"))
