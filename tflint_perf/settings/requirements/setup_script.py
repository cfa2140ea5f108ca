"""The requirements in a `setup.py`, which is read and never run."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from tflint_perf.settings.requirements.needs import Need, Needs, from_pip
from tflint_perf.source.lexing import parse_with_python

_ARGUMENTS = ("install_requires", "extras_require")
_Stores = dict[str, list[ast.expr]]
"""What is assigned or added to each name, anywhere in the script."""


def in_setup_script(text: str) -> Needs:
    stores: _Stores = defaultdict(list)
    given: list[ast.expr] = []
    for node in ast.walk(parse_with_python(text)):
        match node:
            case ast.Assign(targets=[target, *_], value=value) | ast.AugAssign(target=target, value=value):
                stores[_root_name(target)].append(value)
            case ast.AnnAssign(target=target, value=ast.expr() as annotated):
                stores[_root_name(target)].append(annotated)
            case ast.Call(func=ast.Attribute(value=owner, attr="append" | "extend" | "update"), args=[added]):
                stores[_root_name(owner)].append(added)
            case ast.keyword(arg=name, value=value) if name in _ARGUMENTS:
                given.append(value)
            case ast.Dict(keys=keys, values=values):
                given += [value for key, value in zip(keys, values, strict=True) if _text(key, {}) in _ARGUMENTS]
    seen: set[str] = set()
    found: list[Need] = []
    for requirement in (each for value in given for each in _requirements(value, stores, seen)):
        # Any of them may lie in a branch or an extra.
        found += from_pip(requirement, conditional=True)
    return Needs(found)


def _root_name(target: ast.expr) -> str:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def _requirements(node: ast.AST, stores: _Stores, seen: set[str]) -> Iterator[str]:
    if (text := _text(node, stores)) is not None:
        yield from text.splitlines()
    elif isinstance(node, ast.Name) and node.id not in seen:
        seen.add(node.id)
        for value in stores.get(node.id, ()):
            yield from _requirements(value, stores, seen)
    else:
        # An extra's name, like "tensorflow", is no requirement.
        for part in ast.iter_child_nodes(node):
            is_key = isinstance(node, ast.Dict) and part in node.keys
            if not is_key and not (isinstance(node, ast.Subscript) and part is node.slice):
                yield from _requirements(part, stores, seen)


def _text(node: ast.AST | None, stores: _Stores) -> str | None:
    """The string that an expression stands for, if it is put together from literals."""
    parts: list[ast.expr]
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.Name(id=name) if len(stores.get(name, ())) == 1:
            return _text(stores[name][0], {})
        case ast.FormattedValue(value=value):
            parts = [value]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            parts = [left, right]
        case ast.JoinedStr(values=values):
            parts = values
        case _:
            return None
    texts = [_text(part, stores) for part in parts]
    return None if None in texts else "".join(filter(None, texts))
