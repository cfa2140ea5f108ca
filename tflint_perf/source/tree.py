"""A file's LibCST tree, parsed a function at a time, with positions on demand.

LibCST parses far more slowly than `ast`, and the analysis enters few of a file's functions. So `ast` checks the
syntax and finds the function bodies, and LibCST gets a skeleton in which each body is a string of the same extent.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import libcst as cst

from tflint_perf.source.document import Document, UnreadableSource
from tflint_perf.source.lexing import NestedTooDeeply, explained, line_too_deep, parse_with_python
from tflint_perf.source.positions import Positions

_T = TypeVar("_T")
_STUB_OPENING = '"""\ue000'
_STUB_NUMBER = re.compile(_STUB_OPENING + r"(\d+)\n")
_INDENT_WITH_TABS = re.compile(r"^ *\t[ \t]*", re.MULTILINE)
_TRIVIA = ("whitespace", "leading_lines", "lines_after", "trailing_whitespace", "header", "footer")


class Span(NamedTuple):
    """Where a node is in `Document.code`. Lines count from 1 and columns from 0; `start` and `end` are offsets."""

    line: int
    column: int
    end_line: int
    end_column: int
    start: int
    end: int


class _Chunk:
    """A piece of the file that was parsed by itself."""

    def __init__(self, text: str, line_shift: int) -> None:
        self.line_shift = line_shift
        if (line := line_too_deep(text)) is not None:
            raise NestedTooDeeply(line + line_shift)
        try:
            self.module = _parse(text)
        except cst.ParserSyntaxError as error:
            cause = f"LibCST cannot parse it: {error.message.splitlines()[0]}"
            raise UnreadableSource(cause, error.raw_line + line_shift, error.raw_column + 1) from None
        except (cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError) as error:
            raise UnreadableSource(f"LibCST cannot parse it: {error}", 1 + max(line_shift, 0), 1) from None

    @functools.cached_property
    def positions(self) -> Positions:
        return Positions(self.module)


class SourceTree:
    """The syntax of one document. Read a function's statements with `body`, never through the node."""

    def __init__(self, document: Document, *, lazy: bool = True) -> None:
        self.document = document
        self.path = document.path
        self.code = document.code
        self._extents: list[tuple[int, int]] = []
        self._bodies: dict[cst.FunctionDef, Sequence[cst.CSTNode]] = {}
        self._homes: dict[cst.CSTNode, tuple[cst.CSTNode, _Chunk]] = {}
        self.answers: dict[tuple[object, cst.CSTNode], Any] = {}
        """Kept by `memoized`."""
        skeleton = self._parse_skeleton(lazy)
        self.module = skeleton.module
        self._unindexed: list[tuple[cst.CSTNode, Sequence[cst.CSTNode], _Chunk]] = [
            (self.module, self.module.body, skeleton)
        ]

    @functools.cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    @functools.cached_property
    def _line_offsets(self) -> list[int]:
        return [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def offset(self, line: int, column: int = 0) -> int:
        return min(self._line_offsets[min(line, len(self.lines) + 1) - 1] + column, len(self.code))

    def body(self, function: cst.FunctionDef) -> Sequence[cst.CSTNode]:
        """The function's statements. Raises `UnreadableSource` if LibCST refuses them."""
        if function not in self._bodies:
            self._bodies[function] = self._parse_body(function)
        return self._bodies[function]

    def children(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The nodes directly below `node`, without whitespace and comments, and not always in source order."""
        if type(node) is cst.FunctionDef:
            return [*node.decorators, node.params, *self.body(node)]
        return _parsed_children(node)

    def walk(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """`node` and everything below it."""
        pending = [node]
        while pending:
            yield (current := pending.pop())
            pending.extend(self.children(current))

    def identifiers(self, nodes: Sequence[cst.CSTNode]) -> str:
        """The names in `nodes`, with spaces between."""
        return " ".join(part.value for node in nodes for part in self.walk(node) if type(part) is cst.Name)

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        """The node above. A statement's is its `IndentedBlock` or, in some function bodies, the function itself."""
        return self._home(node)[0]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node is not self.module:
            yield (node := self.parent(node))

    def span(self, node: cst.CSTNode) -> Span:
        """The node's extent, without its own parentheses, decorators, or comments around it."""
        chunk = self._home(node)[1]
        line, column, end_line, end_column = chunk.positions.of(node)
        line, end_line = line + chunk.line_shift, end_line + chunk.line_shift
        return Span(line, column, end_line, end_column, self.offset(line, column), self.offset(end_line, end_column))

    def text(self, node: cst.CSTNode) -> str:
        span = self.span(node)
        return self.code[span.start : span.end]

    def bare_text(self, node: cst.CSTNode) -> str:
        """A short expression without its comments, spaces and trailing commas, to compare with another."""
        return re.sub(r",(?=[)\]])", "", re.sub(r"#.*|\\$|\s", "", self.text(node), flags=re.MULTILINE))

    def _home(self, node: cst.CSTNode) -> tuple[cst.CSTNode, _Chunk]:
        while node not in self._homes:
            owner, statements, chunk = self._unindexed.pop()
            pending = [(statement, owner) for statement in statements]
            while pending:
                current, parent = pending.pop()
                self._homes[current] = (parent, chunk)
                pending += [(child, current) for child in _parsed_children(current)]
        return self._homes[node]

    def _parse_skeleton(self, lazy: bool) -> _Chunk:
        try:
            outline = parse_with_python(self.code)
        except (RecursionError, MemoryError):
            return _Chunk(self.code, 0)
        except (SyntaxError, ValueError) as error:
            return self._parse_newer_syntax(error)
        return _Chunk(self._with_stubs(outline) if lazy else self.code, 0)

    def _parse_newer_syntax(self, refusal: SyntaxError | ValueError) -> _Chunk:
        """LibCST knows syntax that this interpreter does not. Where both refuse, Python's message is the clearer."""
        try:
            return _Chunk(self.code, 0)
        except UnreadableSource as error:
            if isinstance(error, NestedTooDeeply) or not isinstance(refusal, SyntaxError):
                raise
            raise explained(refusal) from None

    def _with_stubs(self, outline: ast.Module) -> str:
        pieces, copied = [], 0
        for function in _outermost_functions(outline):
            first, last = function.body[0], function.body[-1]
            decorators = getattr(first, "decorator_list", None)
            first_line = decorators[0].lineno if decorators else first.lineno
            last_line, opening = last.end_lineno or 0, self.lines[first_line - 1]
            indent = len(opening) - len(opening.lstrip(" \t"))
            end_column = len(self.lines[last_line - 1].encode()[: last.end_col_offset].decode())
            if last_line == first_line or indent != first.col_offset or end_column < 3:
                continue
            stub = f"{_STUB_OPENING}{len(self._extents)}" + "\n" * (last_line - first_line) + '"""'.rjust(end_column)
            pieces += [self.code[copied : self.offset(first_line, indent)], stub]
            copied = self.offset(last_line, end_column)
            self._extents.append((first_line, last_line))
        return "".join([*pieces, self.code[copied:]])

    def _parse_body(self, function: cst.FunctionDef) -> Sequence[cst.CSTNode]:
        match function.body.body:
            case [cst.SimpleStatementLine(body=[cst.Expr(value=cst.SimpleString(value=text))])] if (
                stub := _STUB_NUMBER.match(text)
            ) and int(stub[1]) < len(self._extents):
                first_line, last_line = self._extents[int(stub[1])]
            case statements:
                return statements
        chunk = _Chunk("\n".join(["def f():", *self.lines[first_line - 1 : last_line], ""]), first_line - 2)
        statements = cst.ensure_type(chunk.module.body[0], cst.FunctionDef).body.body
        self._unindexed.append((function, statements, chunk))
        return statements


def memoized(question: Callable[[SourceTree, cst.CSTNode], _T]) -> Callable[[SourceTree, cst.CSTNode], _T]:
    """Keeps the answer for each node as long as its tree lives. Callers must not change it."""

    @functools.wraps(question)
    def ask(tree: SourceTree, node: cst.CSTNode) -> _T:
        if (question, node) not in tree.answers:
            tree.answers[question, node] = question(tree, node)
        return cast(_T, tree.answers[question, node])

    return ask


def _parse(text: str) -> cst.Module:
    try:
        return cst.parse_module(text)
    except cst.ParserSyntaxError:
        if "\t" not in text:
            raise
    # LibCST refuses some mixtures of tabs and spaces that Python takes. A space for each tab keeps blocks and columns.
    return cst.parse_module(_INDENT_WITH_TABS.sub(lambda indent: " " * len(indent[0]), text))


def _outermost_functions(node: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for field in ("body", "handlers", "orelse", "finalbody"):
        for statement in getattr(node, field, ()):
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                yield statement
            else:
                yield from _outermost_functions(statement)


@functools.cache
def _child_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind) if not field.name.startswith(_TRIVIA))


def _parsed_children(node: cst.CSTNode) -> list[cst.CSTNode]:
    children: list[cst.CSTNode] = []
    for name in _child_fields(type(node)):
        value = getattr(node, name)
        if type(value) in (list, tuple):
            children += value
        elif hasattr(value, "_codegen"):  # Much quicker than isinstance on LibCST's abstract base class.
            children.append(value)
    return children
