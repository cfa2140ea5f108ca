"""Spells a TensorFlow or Keras name as the file does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis.library_names import canonical
from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks, layout, names
from tflint_perf.source.tree import SourceTree

_PRIVATE = re.compile(r"\.(python|contrib|src|_\w+)(\.|$)")


class Spelling(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    """The import that `text` needs, if the file has none."""


class Import(NamedTuple):
    local: str
    target: str
    """What `local` stands for, as written: `tensorflow.compat.v1`."""
    module: str
    statement: cst.CSTNode


def spell(tree: SourceTree, at: cst.CSTNode, name: str) -> Spelling:
    """How the code at `at` can write a canonical name, such as `tf.function` or `keras.callbacks.Callback`."""
    imports = [found for found in visible_imports(tree, at) if canonical(found.module).startswith(("tf", "keras"))]
    # `keras`, `tf_keras` and `tf.keras` may be different libraries, so a file's Keras names come from one.
    homes = (names.root(found.module) for found in imports if canonical(found.module).startswith("keras"))
    home = next(homes, "tensorflow") if name.startswith("keras.") else "tensorflow"
    whole = name.replace("keras", home, 1) if home != "tensorflow" else "tensorflow." + name.removeprefix("tf.")
    spellings = [
        found.local + whole[len(target) :]
        for found in imports
        if not _PRIVATE.search(found.target)
        and (whole + ".").startswith((target := re.sub(r"\.compat\.v[12]", "", found.target)) + ".")
    ]
    if spellings:
        return Spelling(min(spellings, key=lambda text: text.count(".")))
    local = "tf" if home == "tensorflow" else home
    binders = (tree.parent(tree.parent(each)) for each in names.bindings_around(tree, tree.module.body[0], local))
    is_same = all(isinstance(each, cst.ImportAlias) and each.evaluated_name == home for each in binders)
    if not is_same or local in _local_names(tree, at):
        local = (
            home if home not in _local_names(tree, at) and local != home else names.unused_name(tree, f"{home}_library")
        )
    code = f"import {home}" if local == home else f"import {home} as {local}"
    return Spelling(local + whole[len(home) :], (_add_import(tree, at, imports, code),))


def resolve(tree: SourceTree, node: cst.CSTNode) -> str | None:
    """The canonical name of an imported name, or of an attribute of one."""
    path = names.dotted(node)
    imported = path and _as_imported(tree, node, path)
    return canonical(imported) if imported else None


def is_version_1(tree: SourceTree, at: cst.CSTNode, path: str) -> bool:
    """Whether `path` goes through one of TensorFlow 1's namespaces, which hold other names than today's."""
    return not {"v1", "contrib"}.isdisjoint((_as_imported(tree, at, path) or path).split("."))


def _as_imported(tree: SourceTree, at: cst.CSTNode, path: str) -> str | None:
    """A dotted path with its import alias written out, such as `tensorflow.compat.v1.summary.scalar`."""
    matches = (found for found in visible_imports(tree, at) if found.local == names.root(path))
    return next((found.target + path[len(found.local) :] for found in matches), None)


def visible_imports(tree: SourceTree, at: cst.CSTNode) -> Iterator[Import]:
    """The absolute imports that have run when `at` does and that no local variable hides, nearest first."""
    hidden, deferred = _local_names(tree, at), False
    for statement in blocks.enclosing_statements(tree, at):
        block = blocks.siblings(tree, statement)
        deferred |= isinstance(statement, cst.FunctionDef) and statement is not at
        is_global = tree.parent(statement) is tree.module
        for other in block if deferred and is_global else block[: block.index(statement)]:
            for found in _imports_in(other):
                if not (is_global and found.local in hidden):
                    yield found


def _local_names(tree: SourceTree, at: cst.CSTNode) -> set[str]:
    return {name for function in blocks.enclosing_functions(tree, at) for name in names.local_to(tree, function)}


def _imports_in(statement: cst.CSTNode) -> Iterator[Import]:
    if isinstance(statement, cst.Try):
        for inner in statement.body.body:
            yield from (found._replace(statement=statement) for found in _imports_in(inner))
    for small in statement.body if isinstance(statement, cst.SimpleStatementLine) else ():
        if isinstance(small, cst.Import):
            for alias in small.names:
                module, local = alias.evaluated_name, alias.evaluated_alias
                yield Import(local or names.root(module), module if local else names.root(module), module, statement)
        elif isinstance(small, cst.ImportFrom) and small.module and not small.relative:
            package = str(names.dotted(small.module))
            if isinstance(small.names, cst.ImportStar):
                yield Import("*", package + ".*", package, statement)
                continue
            for alias in small.names:
                target = f"{package}.{alias.evaluated_name}"
                yield Import(alias.evaluated_alias or alias.evaluated_name, target, target, statement)


def _add_import(tree: SourceTree, at: cst.CSTNode, related: list[Import], code: str) -> Edit:
    """Beside the file's other TensorFlow imports, so that settings which must come before those still do."""
    if related:
        first = min((found.statement for found in related), key=lambda statement: tree.span(statement).start)
        line = layout.first_line(tree, first)
        return layout.insert_lines(tree, line, layout.indented(code, layout.indent_of(tree, first)))
    return below_the_imports(tree, at, code)


def below_the_imports(tree: SourceTree, use: cst.CSTNode, code: str, gap: str = "") -> Edit:
    """Puts `code` after the last top-level import before `use`. `gap` parts it from its neighbour."""
    *_, outermost = blocks.enclosing_statements(tree, use)
    earlier = tree.module.body[: tree.module.body.index(outermost)]
    imports = [line for line in earlier if isinstance(blocks.only_statement(line), cst.Import | cst.ImportFrom)]
    if imports:
        return layout.insert_after(tree, imports[-1], gap + code)
    return layout.insert_before(tree, outermost, code + gap)
