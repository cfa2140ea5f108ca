"""Import statements, and project modules, which run when a name is first read from them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import libcst as cst

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Context
from tflint_perf.analysis.domain.objects import Deferred, Frame, Imported, Module
from tflint_perf.analysis.domain.store import Namespace
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import Choice, Const, External, Unknown, Value
from tflint_perf.analysis.interpreter import statements, variables
from tflint_perf.source.document import UnreadableSource

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine


def module_at(m: Machine, path: Path) -> Module:
    if path not in m.process.modules:
        m.process.modules[path] = Module(path, Namespace(0), m.here())
    return m.process.modules[path]


def run_module(m: Machine, module: Module) -> None:
    if module.started:
        return
    module.started = True
    if m.sources.is_folder(module.path):
        return
    try:
        tree = m.sources.tree(module.path)
    except UnreadableSource as error:
        m.trace.unreadable[module.path] = error
        return
    module.namespace.values["__name__"] = Const(
        "__main__" if module.path == m.process.entry_module else module.path.stem
    )
    context = Context(scopes=module.imported_in.scopes)
    # A module runs once, so what it does must outlive the branch that happened to need it first.
    with (
        m.inside(Frame(tree, module, module.namespace, context), context),
        m.store.permanently(),
        m.pruner.exactly(False),
    ):
        statements.execute_block(m, tree.module.body)


def attribute(m: Machine, module: Module, name: str) -> Value:
    found = _defined_in(m, module, name, set(), lazily=True) or variables.CUSTOMARY.get(name)
    return found or m.symbols.derive(Op.ATTRIBUTE, module, name=name)


def resolved(m: Machine, value: Value) -> Value:
    if not isinstance(value, Deferred):
        return value
    return _defined_in(m, value.module, value.name, set()) or Unknown()


def forced(m: Machine, value: Value) -> Value:
    """`value`, with any name that `from ... import` bound looked up."""
    if type(value) is Imported:
        return attribute(m, value.module, value.name)
    if type(value) is Choice and any(type(option) is Imported for option, _ in value.options):
        return m.map(value, lambda option: forced(m, option))
    return value


def from_stars(
    m: Machine, module: Module, name: str, seen: set[tuple[Module, str]] | None = None, *, lazily: bool = True
) -> Value | None:
    """What `from ... import *` may have bound to `name`."""
    candidates = []
    for source in reversed(module.stars):
        if isinstance(source, External):
            candidates.append(library_names.canonical(f"{source.name}.{name}"))
        elif not (isinstance(source, Module) and m.sources.may_export(source.path, name)):
            continue
        elif found := _defined_in(m, source, name, seen or set(), lazily=lazily):
            return found
    best = m.library.best_known(candidates)
    return External(best) if best else None


def _defined_in(
    m: Machine, module: Module, name: str, seen: set[tuple[Module, str]], *, lazily: bool = False
) -> Value | None:
    if lazily and not module.started and not m.sources.is_folder(module.path) and m.pruner.defers(m, module, name):
        return Deferred(module, name)
    if (module, name) not in seen:
        seen.add((module, name))
        if not m.sources.is_folder(module.path):
            m.sources.summary((module.path, name))  # The result depends on whether the module has such a function.
        run_module(m, module)
        value = module.namespace.values.get(name)
        if isinstance(value, Choice):

            def follow(option: Value) -> Value:
                found = _defined_in(m, option.module, option.name, seen) if isinstance(option, Imported) else option
                return found or Unknown()

            return m.map(value, follow) if any(type(option) is Imported for option, _ in value.options) else value
        if isinstance(value, Imported):
            value = _defined_in(m, value.module, value.name, seen, lazily=lazily)
        if value is not None:
            return value
        if not m.sources.submodule(module.path, name):
            return from_stars(m, module, name, seen, lazily=lazily)
    path = m.sources.submodule(module.path, name)
    return module_at(m, path) if path else None


def execute_import(m: Machine, node: cst.Import) -> None:
    for alias in node.names:
        dotted = _dotted(alias.name)
        path = m.sources.resolve(m.frame.tree.path, dotted, 0)
        if alias.asname is not None:
            variables.assign(
                m, alias.asname.name, module_at(m, path) if path else External(library_names.canonical(dotted))
            )
            continue
        top = dotted.partition(".")[0]
        for _ in range(dotted.count(".")):
            path = path and m.sources.package_of(path)
        variables.bind(m, top, module_at(m, path) if path else External(library_names.canonical(top)))


def execute_import_from(m: Machine, node: cst.ImportFrom) -> None:
    dotted = _dotted(node.module) if node.module else ""
    path = m.sources.resolve(m.frame.tree.path, dotted, len(node.relative))
    if path is None and node.relative:
        return
    source = module_at(m, path) if path else External(library_names.canonical(dotted))
    if isinstance(node.names, cst.ImportStar):
        m.frame.module.stars.append(source)
        return
    for alias in node.names:
        name = _dotted(alias.name)
        value = (
            Imported(source, name)
            if isinstance(source, Module)
            else External(library_names.canonical(f"{dotted}.{name}"))
        )
        variables.bind(m, _dotted(alias.asname.name) if alias.asname else name, value)


def _dotted(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""
