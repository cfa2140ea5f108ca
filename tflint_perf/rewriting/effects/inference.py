"""Works out on demand what an expression may be, from the bindings that reach it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from pathlib import Path

from tflint_perf.analysis.library_names import canonical, last
from tflint_perf.rewriting.effects import facts, library, results, syntax
from tflint_perf.rewriting.effects.calls import Calls
from tflint_perf.rewriting.effects.facts import FLAG, NONE, TENSOR, TENSORS, TEXT, UNKNOWN, Fact, Facts, Frame, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.sources import Sources
from tflint_perf.rewriting.effects.syntax import Variable

_MAX_DEPTH = 120
_MAX_EXPRESSIONS = 15_000
_BUILTINS = frozenset(dir(builtins))
_CONSTANT_SORTS = {bool: Sort.FLAG, int: Sort.NUMBER, float: Sort.NUMBER, str: Sort.TEXT, type(None): Sort.NONE}
_NUMPY_CONSTANTS = {"numpy.newaxis": NONE} | dict.fromkeys(
    ("numpy.pi", "numpy.e", "numpy.inf", "math.pi", "math.e"), (Fact(Sort.NUMBER, dtype="float", steady=True),)
)


class Inference:
    """Without a frame, a parameter is whatever any call in the program passes."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.calls = Calls(self)
        self._known: dict[tuple[ast.AST, Frame | None], Facts] = {}
        self._depth = 0

    @property
    def is_exhausted(self) -> bool:
        """From then on, whatever is not yet worked out is unknown."""
        return len(self._known) > _MAX_EXPRESSIONS

    def of(self, node: ast.AST, frame: Frame | None = None) -> Facts:
        """The facts of an expression, or of the value that a binding's target is given."""
        key = (node, frame)
        if key not in self._known:
            if self._depth > _MAX_DEPTH or self.is_exhausted:
                return UNKNOWN
            self._known[key] = UNKNOWN  # What depends on itself is unknown.
            self._depth += 1
            try:
                if frame and node in frame.inputs:
                    self._known[key] = facts.fed(self._input(node, frame), frame.inputs[node])
                elif isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                    self._known[key] = self._evaluate(node, frame)
                else:
                    self._known[key] = self._bound(node, frame)
            finally:
                self._depth -= 1
        return self._known[key]

    def _input(self, node: ast.AST, frame: Frame) -> Facts:
        return self._load(node, frame) if isinstance(node, ast.Name) else self.of(node)

    def _evaluate(self, node: ast.expr, frame: Frame | None) -> Facts:
        match node:
            case ast.Constant(value=value):
                dtype = type(value).__name__ if type(value) in (int, float) else None
                return (Fact(_CONSTANT_SORTS.get(type(value), Sort.NONE), repr(value), dtype=dtype, steady=True),)
            case ast.Name():
                return self._load(node, frame)
            case ast.Attribute():
                return facts.union(self.attribute(owner, node.attr) for owner in self.of(node.value, frame))
            case ast.Call():
                return facts.union(self.calls.result(callee, node, frame) for callee in self.of(node.func, frame))
            case ast.Subscript():
                return facts.union(self._item(owner, node, frame) for owner in self.of(node.value, frame))
            case ast.BinOp():
                return results.of_operator(self.of(node.left, frame), self.of(node.right, frame))
            case ast.UnaryOp(op=ast.Not()):
                return TENSOR if facts.may_be(self.of(node.operand, frame), *TENSORS) else FLAG
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return (Fact(Sort.NUMBER, str(-number), dtype="int", steady=True),)
            case ast.UnaryOp():
                return results.of_operator(self.of(node.operand, frame), (Fact(Sort.NUMBER, steady=True),))
            case ast.Compare():
                return self._comparison(node, frame)
            case ast.BoolOp():
                return facts.union(self.of(value, frame) for value in node.values)
            case ast.IfExp():
                return facts.union([self.of(node.body, frame), self.of(node.orelse, frame)])
            case ast.Tuple() | ast.List() | ast.Set():
                return self._display(node, frame)
            case ast.ListComp() | ast.GeneratorExp():
                steady = all(not g.ifs and all(f.steady for f in self.of(g.iter, frame)) for g in node.generators)
                return facts.sequence(self.of(node.elt, frame), steady=steady, node=node)
            case ast.Dict() | ast.DictComp():
                values = node.values if isinstance(node, ast.Dict) else [node.value]
                held = facts.union([*(self.of(value, frame) for value in values), self._added(node, frame)])
                return (Fact(Sort.MAPPING, node=node, items=(held,), steady=isinstance(node, ast.Dict)),)
            case ast.Starred():
                return facts.element(self.of(node.value, frame))
            case ast.NamedExpr():
                return self.of(node.value, frame)
            case ast.Lambda():
                return (Fact(Sort.FUNCTION, node=node, frame=frame),)
            case ast.JoinedStr():
                return TEXT
        return UNKNOWN

    def _display(self, node: ast.Tuple | ast.List | ast.Set, frame: Frame | None) -> Facts:
        items, added = [self.of(item, frame) for item in node.elts], self._added(node, frame)
        if added or isinstance(node, ast.Set) or any(isinstance(item, ast.Starred) for item in node.elts):
            return facts.sequence(facts.union([*items, added]), node=node)
        return facts.sequence(*items, exact=True, node=None if isinstance(node, ast.Tuple) else node)

    def _added(self, display: ast.expr, frame: Frame | None) -> Facts:
        """What is later put into a list or dict, through the name that it is assigned to."""
        statement = syntax.parent(display)
        if isinstance(display, ast.Tuple):
            return ()
        is_empty = not next(ast.iter_child_nodes(display), None) or getattr(display, "elts", None) == []
        added: list[Facts] = []
        for target in statement.targets if isinstance(statement, ast.Assign) else ():
            for use in self.sources.references(last(syntax.dotted(target) or "")):
                if isinstance(target, ast.Name) and not self._is_same_variable(use, target):
                    continue
                within = frame if syntax.body_of(use) is syntax.body_of(display) else None
                match above := syntax.parent(use):
                    case ast.Subscript(ctx=ast.Store()) if above.value is use:
                        added.append(self.of(above, within))
                    case ast.Attribute(attr="append") if (call := syntax.call_of(above)) and call.args:
                        added.append(self.of(call.args[0], within))
                    case ast.Attribute(attr=method) if method in library.MUTATING_METHODS:
                        added.append(UNKNOWN)
        return facts.union(added) or (UNKNOWN if is_empty else ())

    @staticmethod
    def _is_same_variable(use: ast.AST, target: ast.Name) -> bool:
        return isinstance(use, ast.Name) and syntax.variable_of(use) == syntax.variable_of(target)

    def _comparison(self, node: ast.Compare, frame: Frame | None) -> Facts:
        if all(isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn) for op in node.ops):
            return FLAG
        sides = [self.of(side, frame) for side in (node.left, *node.comparators)]
        every, feeds = facts.union(sides), facts.feeds_of(*sides)
        if facts.may_be(every, *TENSORS):
            return (Fact(Sort.TENSOR, dtype="bool", steady=facts.is_steady(every)),)
        if facts.may_be(every, Sort.TEXT, Sort.SHAPE) or facts.must_be(every, *facts.SCALARS):
            return (Fact(Sort.FLAG, steady=True, feeds=feeds),)
        sort = Sort.ARRAY if facts.may_be(every, Sort.ARRAY) else Sort.UNKNOWN
        return (Fact(sort, dtype="bool", steady=facts.is_steady(every), feeds=feeds),)

    def _item(self, owner: Fact, node: ast.Subscript, frame: Frame | None) -> Facts:
        if owner.sort is Sort.MAPPING:
            return facts.union(owner.items)
        if owner.sort in (Sort.SEQUENCE, Sort.SHAPE) and isinstance(node.slice, ast.Slice):
            return (owner._replace(exact=False, steady=owner.steady and self._keeps_size(node.slice, frame)),)
        if owner.sort is Sort.SHAPE:
            return (Fact(Sort.NUMBER, dtype="int", steady=owner.steady),)
        index = facts.whole_number(self.of(node.slice, frame))
        if owner.exact and index is not None and -len(owner.items) <= index < len(owner.items):
            return owner.items[index]
        if owner.sort in (Sort.ARRAY, *TENSORS):
            steady = owner.steady and self._keeps_size(node.slice, frame)
            return (facts.element((owner,))[0]._replace(steady=steady, rows=self._rows(node.slice, frame)),)
        is_sparse = owner.sort is Sort.OBJECT and library.role_of(owner.name) is Role.SPARSE
        return (owner,) if is_sparse else facts.element((owner,))

    def _rows(self, index: ast.expr, frame: Frame | None) -> int | None:
        """The most rows that indexing gives."""
        first = index.elts[0] if isinstance(index, ast.Tuple) and index.elts else index
        if isinstance(first, ast.Slice):
            width = slice_width(first) or (first.upper if first.lower is None else None)
            size = facts.whole_number(self.of(width, frame)) if width and first.step is None else None
            return size if size and size > 0 else None
        found = self.of(first, frame)
        if all(fact.sort is Sort.NONE and fact.name != "Ellipsis" for fact in found):
            return 1
        return found[0].rows if len(found) == 1 and found[0].sort is Sort.ARRAY and found[0].dtype != "bool" else None

    def _keeps_size(self, index: ast.expr, frame: Frame | None) -> bool:
        if isinstance(index, ast.Tuple):
            return all(self._keeps_size(part, frame) for part in index.elts)
        if not isinstance(index, ast.Slice):
            found = self.of(index, frame)
            picks = all(fact.sort is Sort.ARRAY and fact.dtype == "int64" and fact.steady for fact in found)
            return picks or facts.must_be(found, *facts.SCALARS)
        bounds = [width] if (width := slice_width(index)) else [index.lower, index.upper]
        return all(facts.is_steady(self.of(bound, frame)) for bound in (*bounds, index.step) if bound)

    def _load(self, name: ast.Name, frame: Frame | None) -> Facts:
        variable = syntax.variable_of(name)
        if not syntax.bindings_of(variable):
            return self._global(variable, set())
        holder = syntax.body_of(variable.scope) if isinstance(variable.scope, syntax.Comprehension) else variable.scope
        while frame is not None and frame.function is not holder:
            frame = frame.closure
        own = (self.of(each, frame if syntax.body_of(each) is holder else None) for each in syntax.reaching(name))
        return facts.union(own) or UNKNOWN

    def _global(self, variable: Variable, seen: set[Path]) -> Facts:
        if found := self._exported(syntax.file_of(variable.scope).path, variable.name, seen):
            return found
        return (Fact(Sort.LIBRARY, f"builtins.{variable.name}"),) if variable.name in _BUILTINS else UNKNOWN

    def _exported(self, path: Path, name: str, seen: set[Path]) -> Facts:
        """A module's own variable, or one that a `*` import gives it."""
        if (file := self.sources.files.get(path)) is None or path in seen:
            return ()
        if own := syntax.bindings_of(Variable(file.module, name)):
            return facts.union(map(self.of, own))
        for statement in file.imports:
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
                module = self.sources.resolve(statement, statement.module or "", statement.level)
                if module and (found := self._exported(module, name, {*seen, path})):
                    return found
                whole = canonical(f"{statement.module}.{name}")
                if not module and name not in _BUILTINS and library.is_plain_part(whole):
                    return (Fact(Sort.LIBRARY, whole),)
        return ()

    def _bound(self, target: ast.AST, frame: Frame | None) -> Facts:
        match target:
            case ast.arg():
                given = frame.arguments.get(target.arg) if frame else None
                return self.calls.passed(target) if given is None else given
            case ast.FunctionDef():
                is_plain = all(self.calls.is_transparent(each) for each in target.decorator_list)
                return (Fact(Sort.FUNCTION, node=target, frame=frame),) if is_plain else UNKNOWN
            case ast.ClassDef():
                return (Fact(Sort.CLASS, node=target),)
            case ast.alias():
                return self._imported(target)
        match above := syntax.parent(target):
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
                return self.of(value, frame)
            case ast.AugAssign():
                changed = results.of_operator(self._before(target, frame), self.of(above.value, frame))
                return tuple(fact._replace(steady=fact.steady and fact.sort in TENSORS) for fact in changed)
            case ast.For() | ast.comprehension():
                return facts.element(self.of(above.iter, frame))
            case ast.withitem():
                return tuple(f if f.sort is Sort.OBJECT else UNKNOWN[0] for f in self.of(above.context_expr, frame))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                count = -1 if any(isinstance(part, ast.Starred) for part in parts) else len(parts)
                return facts.unpacked(self.of(above, frame), [*parts].index(target), count)  # type: ignore[arg-type]
            case ast.Delete() | ast.AnnAssign():
                return ()
        return UNKNOWN

    def _before(self, target: ast.AST, frame: Frame | None) -> Facts:
        """What the target of `+=` held. A cycle of them adds nothing, so each stands for its right side."""
        if isinstance(target, ast.Name):
            earlier: list[ast.AST] = syntax.reaching(target)
        elif isinstance(target, ast.Attribute):
            earlier = [*self.sources.attribute_stores(target.attr)]
        else:
            return UNKNOWN
        parts = (above.value if isinstance(above := syntax.parent(t), ast.AugAssign) else t for t in earlier)
        return facts.union(self.of(p, frame if syntax.body_of(p) is syntax.body_of(target) else None) for p in parts)

    def _imported(self, alias: ast.alias) -> Facts:
        statement = syntax.parent(alias)
        if not isinstance(statement, ast.ImportFrom):
            return self._module(alias, alias.name if alias.asname else alias.name.partition(".")[0], 0)
        (package,) = self._module(alias, statement.module or "", statement.level)
        return self.attribute(package, alias.name)

    def _module(self, at: ast.AST, name: str, level: int) -> Facts:
        if path := self.sources.resolve(at, name, level):
            return (Fact(Sort.MODULE, str(path), at),)
        return UNKNOWN if level else (Fact(Sort.LIBRARY, canonical(name)),)

    def attribute(self, owner: Fact, name: str) -> Facts:
        if owner.sort is Sort.LIBRARY:
            whole = canonical(f"{owner.name}.{name}")
            if owner.name == "absl.flags.FLAGS":
                return results.OPTION
            return _NUMPY_CONSTANTS.get(whole) or (Fact(Sort.LIBRARY, whole),)
        if owner.sort is Sort.NONE:
            return ()
        if owner.sort is Sort.MODULE:
            return self._in_module(Path(owner.name), name)
        if owner.sort in (Sort.INSTANCE, Sort.CLASS) and (found := facts.union(self._members(owner, name))):
            return found
        if name == "optimizer" and library.role_of(owner.name) is Role.MODEL:
            given = (syntax.argument(call, 0, "optimizer") for call in self.calls.on(owner, "compile"))
            named = facts.union(self.of(each) if each else UNKNOWN for each in given)
            return tuple(fact if fact.sort is Sort.OBJECT else UNKNOWN[0] for fact in named) or UNKNOWN
        return results.of_attribute(owner, name)

    def _in_module(self, path: Path, name: str) -> Facts:
        folder = path.parent if path.name == "__init__.py" else path
        for inner in (folder / f"{name}.py", folder / name / "__init__.py", folder / name):
            if any(inner == file or inner in file.parents for file in self.sources.files) and (
                inner.suffix or not self._exported(path, name, set())
            ):
                return (Fact(Sort.MODULE, str(inner)),)
        return self._exported(path, name, set()) or UNKNOWN

    def _members(self, owner: Fact, name: str) -> Iterator[Facts]:
        for definition in self.calls.class_members(owner, name):
            if isinstance(definition, ast.FunctionDef) and syntax.has_decorator(definition, "property"):
                yield self.calls.returned(Fact(Sort.FUNCTION, node=definition, owner=owner), None, None)
            else:
                is_bound = owner.sort is Sort.INSTANCE and syntax.receiver_of(definition) is not None
                is_bound |= isinstance(definition, syntax.Def) and syntax.has_decorator(definition, "classmethod")
                yield tuple(fact._replace(owner=owner) if is_bound else fact for fact in self.of(definition))
        for store in self.sources.attribute_stores(name):
            receivers = self.of(store.value)
            if any(self.calls.may_be_same(owner, other) for other in receivers):
                yield self.of(store)
            elif facts.may_be(receivers, *facts.OPAQUE):
                yield UNKNOWN


def slice_width(index: ast.Slice) -> ast.expr | None:
    """The `n` of `i:i + n` or of `i * n:(i + 1) * n`."""
    match index.lower, index.upper:
        case ast.expr() as lower, ast.BinOp(left=left, op=ast.Add(), right=width) if ast.dump(lower) == ast.dump(left):
            return width
        case (
            ast.BinOp(left=counter, op=ast.Mult(), right=width),
            ast.BinOp(left=ast.BinOp(left=same, op=ast.Add(), right=ast.Constant(1)), op=ast.Mult(), right=other),
        ) if ast.dump(counter) == ast.dump(same) and ast.dump(width) == ast.dump(other):
            return width
    return None
