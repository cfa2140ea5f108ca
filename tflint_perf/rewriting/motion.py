"""Whether a statement means the same at another place."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from tflint_perf.rewriting import blocks, imports, names
from tflint_perf.source.tree import SourceTree, memoized


def disturbed(tree: SourceTree, *statements: cst.CSTNode) -> set[str]:
    """The paths that the statements rebind, and those that a call made only for its effect is given."""
    paths = names.paths_changed(tree, *statements)
    for part in blocks.walk_scope(tree, *statements):
        if isinstance(part, cst.Expr) and isinstance(call := part.value, cst.Call):
            given = [] if names.dotted(call.func) == "print" else [argument.value for argument in call.args]
            if isinstance(call.func, cst.Attribute) and imports.resolve(tree, call.func) is None:
                given.append(call.func.value)
            paths.update(filter(None, map(names.dotted, given)))
    return paths


def can_pass(tree: SourceTree, statement: cst.CSTNode, others: Sequence[cst.CSTNode]) -> bool:
    """Whether `statement` and `others` share no variable that either changes, so that their order is free."""
    changed = names.paths_changed(tree, statement)
    if names.overlap(changed, names.paths_read(tree, *others) | names.paths_changed(tree, *others)):
        return False
    if names.overlap(names.paths_read(tree, statement), disturbed(tree, *others)):
        return False
    if any(blocks.jumps_out(tree, other) for other in (statement, *others)):
        return False
    return not (_may_run_own_code(tree, others) and names.overlap(changed, read_by_inner_functions(tree, statement)))


def _may_run_own_code(tree: SourceTree, statements: Sequence[cst.CSTNode]) -> bool:
    """Whether they call, or hand to a library, anything of this file's."""
    scope = blocks.body_around(tree, statements[0]) if statements else ()
    parts = blocks.walk_scope(tree, *scope)
    defined = {part.name.value for part in parts if isinstance(part, cst.FunctionDef | cst.ClassDef)}
    own = names.bound(tree, *scope)
    calls = [part for part in blocks.walk_scope(tree, *statements) if isinstance(part, cst.Call)]
    return any(
        defined & names.read(tree, call)
        or (names.root(names.dotted(call.func) or "") in own and imports.resolve(tree, call.func) is None)
        for call in calls
    )


def read_by_inner_functions(tree: SourceTree, at: cst.CSTNode) -> set[str]:
    """The variables of the scope around `at` that functions defined in it may read."""
    return _read_by_functions_in(tree, blocks.enclosing_scope(tree, at))


@memoized
def _read_by_functions_in(tree: SourceTree, scope: cst.CSTNode) -> set[str]:
    found: set[str] = set()
    pending = list(blocks.walk_scope(tree, *blocks.scope_body(tree, scope)))
    for part in pending:
        if isinstance(part, cst.ClassDef):
            pending += blocks.walk_scope(tree, *part.body.body)
        elif isinstance(part, cst.FunctionDef | cst.Lambda):
            inside = blocks.scope_body(tree, part)
            found |= names.read(tree, *inside) - (names.local_to(tree, part) - names.declared(tree, inside))
    return found


def is_bound_before(tree: SourceTree, path: str, statement: cst.CSTNode) -> bool:
    """Whether the same function binds `path` on every way to `statement`."""
    scope = blocks.enclosing_scope(tree, statement)
    for outer in blocks.enclosing_statements(tree, statement):
        if outer is scope:
            break
        block = blocks.siblings(tree, outer)
        if _binds(tree, block[: block.index(outer)], path):
            return True
        if isinstance(holder := blocks.owner(tree, outer), cst.With) and _binds(tree, holder.items, path):
            return True
        if isinstance(holder, cst.For) and path in names.paths_read(tree, holder.target):
            return True
    return path in names.parameters(scope)


def _binds(tree: SourceTree, block: Sequence[cst.CSTNode], path: str) -> bool:
    """Whether control leaves the end of `block` only with `path` bound."""
    return any(_statement_binds(tree, statement, path) for statement in block)


def _statement_binds(tree: SourceTree, statement: cst.CSTNode | None, path: str) -> bool:
    match statement:
        case cst.With():
            return _binds(tree, [*statement.items, *statement.body.body], path)
        case cst.SimpleStatementLine() | cst.Else() | cst.ExceptHandler():
            body = statement.body
            return _binds(tree, body.body if isinstance(body, cst.BaseSuite) else body, path)
        case cst.If():
            return _binds(tree, statement.body.body, path) and _statement_binds(tree, statement.orelse, path)
        case cst.Try():
            tried = _binds(tree, statement.body.body, path) or _statement_binds(tree, statement.orelse, path)
            return tried and all(_statement_binds(tree, handler, path) for handler in statement.handlers)
        case cst.ClassDef():
            return statement.name.value == path
        case cst.Raise() | cst.Return():
            return True
        case cst.Assign() | cst.AnnAssign() | cst.Import() | cst.ImportFrom() | cst.FunctionDef() | cst.WithItem():
            return path in map(names.dotted, names.bindings(tree, statement))
    return False


def is_local_to(tree: SourceTree, name: str, region: Sequence[cst.CSTNode]) -> bool:
    """Whether every read of `name` in `region` sees a value that the same run of `region` gave it."""
    for node, path in names.reads(tree, *region):
        if names.root(path) == name and not _has_its_own_binding(tree, node, name, tree.parent(region[0])):
            earlier: list[cst.CSTNode] = []
            for statement in blocks.enclosing_statements(tree, node):
                block = region if statement in region else blocks.siblings(tree, statement)
                earlier += block[: block.index(statement)]
                if isinstance(statement, cst.With) and blocks.contains(tree, statement.body, node):
                    earlier += statement.items
                if statement in region:
                    break
            if not _binds(tree, earlier, name):
                return False
    return True


def is_read_outside(tree: SourceTree, name: str, region: Sequence[cst.CSTNode]) -> bool:
    """Whether code outside `region` may see the value that `region` gives a variable."""
    if name in read_by_inner_functions(tree, region[0]) - names.read(tree, *_definitions(tree, region)):
        return True
    scope = blocks.enclosing_scope(tree, region[0])
    body = blocks.scope_body(tree, scope)
    if name in names.declared(tree, body):
        return True
    inside = set(blocks.walk(tree, *region))
    return any(
        names.root(path) == name
        and node not in inside
        and blocks.enclosing_scope(tree, node) is scope
        and not _has_its_own_binding(tree, node, name, region[0])
        for node, path in names.reads(tree, *body)
    )


def _definitions(tree: SourceTree, region: Sequence[cst.CSTNode]) -> list[cst.CSTNode]:
    parts = blocks.walk_scope(tree, *region)
    return [part for part in parts if isinstance(part, cst.FunctionDef | cst.Lambda)]


def _has_its_own_binding(tree: SourceTree, read: cst.CSTNode, name: str, other: cst.CSTNode) -> bool:
    """Whether `read` is under a loop or comprehension that binds `name` and does not hold `other`."""
    for above in tree.ancestors(read):
        if blocks.contains(tree, above, other):
            break
        if isinstance(above, cst.For) and name in names.read(tree, above.target):
            return not blocks.contains(tree, above.iter, read)
        if isinstance(above, blocks.COMPREHENSIONS) and name in names.read(tree, above.for_in.target):
            return True
    return False
