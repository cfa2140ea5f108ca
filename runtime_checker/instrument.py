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
        Loop=loops.Loop, each=loops.each, again=loops.again, comprehend=loops.comprehend, callee=_callee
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
    visitor = _Router(path, {*CLOCK_NAMES, *filter(None, aliases)})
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


class _Router(ast.NodeTransformer):
    def __init__(self, path: str, clocks: set[str]) -> None:
        self._path = path
        self._clocks = clocks

    def _site(self, node: ast.stmt | ast.expr) -> list[ast.expr]:
        return [ast.Constant(self._path), ast.Constant(node.lineno), ast.Constant(node.end_lineno)]

    def _visit_statement(self, node: ast.For | ast.While) -> ast.stmt:
        wanted = _can_be_cut(node)
        self.generic_visit(node)
        if not wanted:
            return node
        if isinstance(node, ast.For):
            node.iter = _call("each", node.iter, node.iter)
        else:
            again = _call("again", node.test, ast.Constant(node.lineno))
            node.test = ast.copy_location(ast.BoolOp(ast.And(), [node.test, again]), node.test)
        return ast.copy_location(ast.With([ast.withitem(_call("Loop", node, *self._site(node)))], [node]), node)

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> ast.expr:
        first = node.generators[0]
        wanted = _can_be_cut(node) and not first.is_async
        self.generic_visit(node)
        if wanted:
            first.iter = _call("comprehend", first.iter, ast.Tuple(self._site(node), ast.Load()), first.iter)
        return node

    visit_For = visit_While = _visit_statement
    visit_ListComp = visit_SetComp = visit_DictComp = _visit_comprehension

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(node.func, "attr", getattr(node.func, "id", None)) in self._clocks:
            node.func = _call("callee", node, node.func)
        return node
