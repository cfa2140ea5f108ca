"""Compiles the user's code with its loops and clock calls routed through the checker.

Only the code object differs: files, line numbers and local variables stay as they are. AutoGraph reads the file, so
it converts the original.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from types import CodeType, SimpleNamespace
from typing import Any

from . import loops, state
from .comparing import results
from .cutting import shapes

_HANDLE = "__tflint_perf__"
_CLOCKS = {"time", "perf_counter", "monotonic", "process_time", "thread_time"}
CLOCK_NAMES = {*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS), "default_timer", "now", "utcnow", "today"}
_READ_BYTECODE = {"numba", "joblib", "cloudpickle", "dill", "ray", "dask", "pyspark", "apache_beam"}
"""Libraries that compile a function's bytecode or send it to another process, where the handle does not exist."""

callee_watchers: list[Callable[[Any], None]] = []
state.on_reset(callee_watchers.clear)


def _callee(function: Any) -> Any:
    for watcher in callee_watchers:
        watcher(function)
    return function


def install() -> None:
    handle = SimpleNamespace(
        Loop=loops.Loop,
        each=loops.each,
        again=loops.again,
        comprehend=loops.comprehend,
        completed=loops.completed,
        callee=_callee,
        printer=lambda function: results.printer(function, lambda: loops.training_steps),
    )
    setattr(builtins, _HANDLE, handle)


def compile_source(source: bytes, filename: str, path: str) -> CodeType:
    """`filename` is where the code can be read; `path` is the user's file that it stands for."""
    tree = ast.parse(source, filename)
    try:
        code: CodeType = compile(router(tree, path)(tree), filename, "exec", dont_inherit=True)
    except (SyntaxError, RecursionError):
        # Too deeply nested for the added blocks, or wrong in a way that the plain compile reports.
        code = compile(source, filename, "exec", dont_inherit=True)
    return code


def router(whole: ast.Module, path: str) -> Callable[[ast.Module], ast.Module]:
    """What instruments this file's tree, or that of one of its cells."""
    nodes = list(ast.walk(whole))
    imports = [node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))]
    modules = {getattr(node, "module", None) or alias.name for node in imports for alias in node.names}
    packages = {name.partition(".")[0] for name in modules}
    if not any(getattr(node, "attr", getattr(node, "id", None)) == "Parallel" for node in nodes):
        packages.discard("joblib")  # Usually there only to save a scaler.
    if not _READ_BYTECODE.isdisjoint(packages):
        return lambda tree: tree
    aliases = {alias.asname for node in imports for alias in node.names if alias.name in CLOCK_NAMES}
    visitor = _Router(path, whole, {*CLOCK_NAMES, *filter(None, aliases)})
    return lambda tree: ast.fix_missing_locations(visitor.visit(tree))


def _call(name: str, at: ast.AST, *args: ast.expr) -> ast.Call:
    node = ast.Call(ast.Attribute(ast.Name(_HANDLE, ast.Load()), name, ast.Load()), list(args), [])
    for added in (node, node.func):
        ast.copy_location(added, at)
        added.end_lineno, added.end_col_offset = added.lineno, added.col_offset
    return node


def _can_be_cut(loop: ast.AST) -> bool:
    """A loop without calls runs no model, and one that yields is paced by its consumer."""
    kinds = {type(node) for node in ast.walk(loop)}
    return ast.Call in kinds and kinds.isdisjoint({ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith})


def _mentions(node: ast.AST) -> set[str]:
    """Its names, and those of its attributes."""
    return {name for each in ast.walk(node) if (name := getattr(each, "attr", getattr(each, "id", None)))}


def _timings(whole: ast.Module, clocks: set[str]) -> set[str]:
    """The clocks, and the names whose values come from them."""
    flows: list[tuple[set[str], str]] = []
    for node in ast.walk(whole):
        if isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            flows += [(_mentions(node.value), name) for each in targets for name in _mentions(each) - {"self"}]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "append":
            flows += [(_mentions(node), name) for name in _mentions(node.func.value) - {"self"}]
    timings = set(clocks)
    while more := {name for sources, name in flows if name not in timings and sources & timings}:
        timings |= more
    return timings


class _Router(ast.NodeTransformer):
    def __init__(self, path: str, whole: ast.Module, clocks: set[str]) -> None:
        self._path = path
        self._clocks = clocks
        self._timings = _timings(whole, clocks) if state.request.comparable else None
        self._scopes: list[ast.AST] = [whole]

    def _site(self, node: ast.stmt | ast.expr, shape: shapes.Shape) -> list[ast.expr]:
        values: tuple[Any, ...] = (self._path, node.lineno, node.end_lineno, tuple(shape))
        return [ast.Constant(value) for value in values]

    def _visit_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self._scopes.append(node)
        self.generic_visit(node)
        return self._scopes.pop()

    def _visit_statement(self, node: ast.For | ast.While) -> ast.stmt:
        shape = shapes.of_statement(node, self._scopes[-1]) if _can_be_cut(node) else None
        self.generic_visit(node)
        if shape is None:
            return node
        if isinstance(node, ast.For):
            node.iter = _call("each", node.iter, node.iter)
        else:
            again = _call("again", node.test, ast.Constant(node.lineno))
            node.test = ast.copy_location(ast.BoolOp(ast.And(), [node.test, again]), node.test)
        return ast.copy_location(ast.With([ast.withitem(_call("Loop", node, *self._site(node, shape)))], [node]), node)

    def _visit_comprehension(self, node: shapes.Comprehension) -> ast.expr:
        first = node.generators[0]
        shape = shapes.of_comprehension(node) if _can_be_cut(node) and not first.is_async else None
        self.generic_visit(node)
        if shape is None:
            return node
        first.iter = _call("comprehend", first.iter, ast.Tuple(self._site(node, shape), ast.Load()), first.iter)
        return _call("completed", node, node) if shapes.is_one_for_each(node) else node

    visit_FunctionDef = visit_AsyncFunctionDef = _visit_function
    visit_For = visit_While = _visit_statement
    visit_ListComp = visit_SetComp = visit_DictComp = _visit_comprehension

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "attr", getattr(node.func, "id", None))
        is_result = name == "print" and self._timings is not None and self._timings.isdisjoint(_mentions(node))
        self.generic_visit(node)
        if is_result or name in self._clocks:
            node.func = _call("printer" if is_result else "callee", node, node.func)
        return node
