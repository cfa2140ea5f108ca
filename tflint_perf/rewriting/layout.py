"""Inserts, deletes, moves and indents whole statements, with their comments."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting import blocks
from tflint_perf.source.tree import SourceTree


def indent_of(tree: SourceTree, statement: cst.CSTNode) -> str:
    line = tree.lines[first_line(tree, statement) - 1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(tree: SourceTree, near: cst.CSTNode) -> str:
    """One level of indentation, as the block around `near` has it, or else the file."""
    indents = [indent_of(tree, statement) for statement in blocks.enclosing_statements(tree, near)]
    if len(indents) > 1 and indents[0].startswith(indents[1]) and indents[0] != indents[1]:
        return indents[0][len(indents[1]) :]
    return tree.module.default_indent


def quote(tree: SourceTree, text: str) -> str:
    """A string literal for plain `text`, in the quotes that the file uses most."""
    code = tree.code.replace('"""', "").replace("'''", "")
    mark = "'" if code.count("'") > code.count('"') else '"'
    return f"{mark}{text}{mark}"


def first_line(tree: SourceTree, statement: cst.CSTNode) -> int:
    """Where the statement starts, decorators included."""
    decorators = getattr(statement, "decorators", None)
    return tree.span(decorators[0] if decorators else statement).line


def last_line(tree: SourceTree, statement: cst.CSTNode) -> int:
    return tree.span(statement).end_line


def first_comment_line(tree: SourceTree, statement: cst.CSTNode) -> int:
    """Where the comments start that stand directly above the statement, at its own indentation."""
    line, opening = first_line(tree, statement), indent_of(tree, statement) + "#"
    neighbours = blocks.siblings(tree, statement)
    index = neighbours.index(statement)
    if index == 0 and tree.parent(statement) is tree.module:
        return line  # Comments above a file's first statement are about the file.
    floor = last_line(tree, neighbours[index - 1]) if index else 0
    cell = tree.document.locate(line)[0]
    while line - 1 > floor and tree.lines[line - 2].startswith(opening) and tree.document.locate(line - 1)[0] == cell:
        line -= 1
    return line


def is_in_one_cell(tree: SourceTree, *nodes: cst.CSTNode) -> bool:
    """Whether the nodes start in the same cell of a notebook. In a script they always do."""
    return len({tree.document.locate(tree.span(node).line)[0] for node in nodes}) == 1


def indented(code: str, indent: str) -> str:
    """New code, which holds no multi-line string, as whole lines at `indent`."""
    return "".join(f"{indent}{line}\n" if line else "\n" for line in code.split("\n"))


def insert_lines(tree: SourceTree, line: int, text: str) -> Edit:
    """Puts whole lines before `line`, which may be one past the last."""
    at = tree.offset(line)
    if at and tree.code[at - 1] != "\n":
        text = "\n" + text.removesuffix("\n")
    return Edit(tree.path, at, at, text)


def replace_lines(tree: SourceTree, first: int, last: int, text: str) -> Edit:
    start, end = tree.offset(first), tree.offset(last + 1)
    if text and tree.code[end - 1] != "\n":
        text = text.removesuffix("\n")
    return Edit(tree.path, start, end, text)


def insert_before(tree: SourceTree, statement: cst.CSTNode, code: str) -> Edit:
    """Puts unindented `code` above the statement and its comments."""
    return insert_lines(tree, first_comment_line(tree, statement), indented(code, indent_of(tree, statement)))


def assign_before(tree: SourceTree, statement: cst.CSTNode, name: str, value: cst.CSTNode) -> Edit:
    """Puts `name = value` above the statement, with the expression as it is written elsewhere."""
    indent, text = indent_of(tree, statement), tree.text(value)
    if "\n" in text and not _string_lines(tree, [value]):
        text = text.replace("\n" + indent_of(tree, blocks.enclosing_statement(tree, value)), "\n" + indent)
    if isinstance(value, cst.Call) and "\n" in tree.text(value.func):
        text = f"({text})"
    return insert_lines(tree, first_comment_line(tree, statement), f"{indent}{name} = {text}\n")


def insert_after(tree: SourceTree, statement: cst.CSTNode, code: str) -> Edit:
    return insert_lines(tree, last_line(tree, statement) + 1, indented(code, indent_of(tree, statement)))


def delete(tree: SourceTree, statement: cst.CSTNode) -> Edit:
    """Removes the statement and its comments, leaving `pass` in a block that would be empty."""
    first, last = first_comment_line(tree, statement), last_line(tree, statement)
    neighbours = blocks.siblings(tree, statement)
    if len(neighbours) == 1 and tree.parent(statement) is not tree.module:
        return replace_lines(tree, first, last, indented("pass", indent_of(tree, statement)))
    # Of the blank lines on both sides, the longer run stays.
    above, below = _blank_lines(tree, first - 1, -1), _blank_lines(tree, last + 1, 1)
    if statement is neighbours[0]:
        last += below
    elif statement is neighbours[-1]:
        first -= above
    else:
        last += min(above, below)
    return replace_lines(tree, first, last, "")


def delete_all(tree: SourceTree, statements: Sequence[cst.CSTNode]) -> list[Edit]:
    """Removes several statements, given in order, of a block that keeps others."""
    cuts: list[Edit] = []
    for cut in (delete(tree, statement) for statement in statements):
        start = cuts.pop().start if cuts and cut.start <= cuts[-1].end else cut.start
        cuts.append(Edit(tree.path, start, cut.end, ""))
    return cuts


def _blank_lines(tree: SourceTree, line: int, step: int) -> int:
    cell, count = tree.document.locate(line - step)[0], 0
    while 0 < line < len(tree.lines) and not tree.lines[line - 1].strip() and tree.document.locate(line)[0] == cell:
        line, count = line + step, count + 1
    return count


def lifted(
    tree: SourceTree,
    statements: Sequence[cst.CSTNode],
    indent: str,
    edits: Sequence[Edit] = (),
    *,
    lines: tuple[int, int] | None = None,
) -> str:
    """Neighbouring statements and their comments, moved to `indent`, with `edits` made inside them.

    `lines` gives another first and last line to take. The inside of a multi-line string stays as it is.
    """
    first, last = lines or (first_comment_line(tree, statements[0]), last_line(tree, statements[-1]))
    old, in_strings = indent_of(tree, statements[0]), _string_lines(tree, statements)
    changes = []
    for line in range(first, last + 1):
        at, text = tree.offset(line), tree.lines[line - 1]
        is_edited = any(edit.start < at <= edit.end for edit in edits)
        if text.strip() and text.startswith(old) and line not in in_strings and not is_edited:
            changes.append((at, at + len(old), indent))
    changes += [(edit.start, edit.end, edit.text.replace("\n" + old, "\n" + indent)) for edit in edits]
    pieces, reached = [], tree.offset(first)
    for start, end, text in sorted(changes, key=lambda change: change[:2]):
        pieces += [tree.code[reached:start], text]
        reached = end
    return "".join([*pieces, tree.code[reached : tree.offset(last + 1)]]).removesuffix("\n") + "\n"


def _string_lines(tree: SourceTree, statements: Sequence[cst.CSTNode]) -> set[int]:
    """The lines that start inside a string."""
    nodes = blocks.walk(tree, *statements)
    spans = (tree.span(node) for node in nodes if isinstance(node, cst.SimpleString | cst.FormattedString))
    return {line for span in spans for line in range(span.line + 1, span.end_line + 1)}


def move_before(tree: SourceTree, statement: cst.CSTNode, anchor: cst.CSTNode) -> list[Edit]:
    text = lifted(tree, [statement], indent_of(tree, anchor))
    if isinstance(statement, cst.FunctionDef):
        text = gap_above(tree, anchor) + text + definition_gap(tree, anchor)
    return [insert_lines(tree, first_comment_line(tree, anchor), text), delete(tree, statement)]


def move_after(tree: SourceTree, statement: cst.CSTNode, anchor: cst.CSTNode) -> list[Edit]:
    text = lifted(tree, [statement], indent_of(tree, anchor))
    return [insert_lines(tree, last_line(tree, anchor) + 1, text), delete(tree, statement)]


def wrap(tree: SourceTree, statements: Sequence[cst.CSTNode], header: str) -> Edit:
    """Puts neighbouring statements in a new block under `header`, such as `with scope:`. Comments above stay above."""
    indent = indent_of(tree, statements[0])
    lines = first_line(tree, statements[0]), last_line(tree, statements[-1])
    body = lifted(tree, statements, indent + indent_unit(tree, statements[0]), lines=lines)
    return replace_lines(tree, *lines, indented(header, indent) + body)


def unwrap(
    tree: SourceTree, block: cst.For, kept: Sequence[cst.CSTNode], edits: Sequence[Edit] = (), above: str = ""
) -> Edit:
    """Replaces a loop with some of its statements, edited, below the whole lines `above`.

    The comments of the header stay, and those at either end of the body if the statement there does.
    """
    indent, body, top = indent_of(tree, block), block.body.body, header_end(tree, block)
    first = top + 1 if kept[0] is body[0] else first_comment_line(tree, kept[0])
    last = block_end(tree, block) if blocks.contains(tree, body[-1], kept[-1]) else last_line(tree, kept[-1])
    comment = block.body.header.comment if isinstance(block.body, cst.IndentedBlock) else None
    text = (indented(comment.value, indent) if comment else "") + above
    text += lifted(tree, kept, indent, edits, lines=trimmed(tree, first, last))
    return replace_lines(tree, first_line(tree, block), block_end(tree, block), text)


def header_end(tree: SourceTree, loop: cst.For) -> int:
    return tree.span(loop.iter.rpar[-1] if loop.iter.rpar else loop.iter).end_line


def block_end(tree: SourceTree, statement: cst.CSTNode) -> int:
    """The last line of a compound statement, with the comments that are indented below it."""
    end = line = last_line(tree, statement)
    depth, cell = len(indent_of(tree, statement)), tree.document.locate(end)[0]
    while (line := line + 1) <= len(tree.lines) and tree.document.locate(line)[0] == cell:
        text = tree.lines[line - 1]
        if text.strip():
            if not text.lstrip().startswith("#") or len(text) - len(text.lstrip()) <= depth:
                break
            end = line
    return end


def trimmed(tree: SourceTree, first: int, last: int) -> tuple[int, int]:
    """A range of lines without the blank ones at its ends."""
    return first + _blank_lines(tree, first, 1), last - _blank_lines(tree, last, -1)


def definition_gap(tree: SourceTree, statement: cst.CSTNode) -> str:
    """The blank lines around a definition that stands beside the statement."""
    return "\n" if indent_of(tree, statement) else "\n\n"


def gap_above(tree: SourceTree, statement: cst.CSTNode) -> str:
    """The blank lines that a definition needs in the statement's place. None may part it from its comments."""
    line = first_line(tree, statement)
    starts_cell = tree.document.locate(line)[1] == 1
    if starts_cell or first_comment_line(tree, statement) < line or blocks.siblings(tree, statement)[0] is statement:
        return ""
    return "\n" * (len(definition_gap(tree, statement)) - _blank_lines(tree, line - 1, -1))
