"""Reads and edits the arguments of a call."""

from __future__ import annotations

import itertools

import libcst as cst

from tflint_perf.core.findings import Edit
from tflint_perf.rewriting.edits import extent, insert
from tflint_perf.source.tree import SourceTree


def is_open(call: cst.Call) -> bool:
    """Whether a `*` or `**` argument may hold more than the source shows."""
    return any(argument.star for argument in call.args)


def positional(call: cst.Call) -> list[cst.Arg]:
    return [argument for argument in call.args if argument.keyword is None and not argument.star]


def keywords(call: cst.Call) -> dict[str, cst.Arg]:
    return {argument.keyword.value: argument for argument in call.args if argument.keyword}


def find(call: cst.Call, position: int | None, *names: str) -> cst.Arg | None:
    if position is not None and position < len(positional(call)) and positional(call)[position] is call.args[position]:
        return call.args[position]
    return next((argument for name, argument in keywords(call).items() if name in names), None)


def assign(tree: SourceTree, call: cst.Call, position: int | None, name: str, value: str) -> list[Edit]:
    """Gives the argument a new value, or adds it as a keyword."""
    if (argument := find(call, position, name)) is not None:
        return [Edit(tree.path, *extent(tree, argument.value), value)]
    return append(tree, call, f"{name}={value}")


def append(tree: SourceTree, call: cst.Call, *texts: str) -> list[Edit]:
    """Adds arguments at the end: each on its own line where the call is laid out so."""
    if not call.args:
        return [insert(tree, tree.span(call).end - 1, ", ".join(texts))]
    last = call.args[-1]
    start, end = extent_of(tree, last)
    if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
        return [insert(tree, start, "("), insert(tree, end, "), " + ", ".join(texts))]
    lead = tree.code[tree.code.rfind("\n", 0, start) + 1 : start]
    if lead.strip():
        return [insert(tree, end, "".join(f", {text}" for text in texts))]
    added = ",".join(f"\n{lead}{text}" for text in texts)
    line_end = tree.code.find("\n", end, tree.span(call).end)
    if line_end in (-1, end):
        return [insert(tree, end, "," + added)]
    # A comment after the last argument stays with it.
    if isinstance(last.comma, cst.Comma) and tree.span(last.comma).start < line_end:
        return [insert(tree, line_end, added + ",")]
    return [insert(tree, end, ","), insert(tree, line_end, added)]


def remove(tree: SourceTree, call: cst.Call, *unwanted: cst.Arg) -> list[Edit]:
    """Removes arguments with their commas. A comment goes only if it is among the arguments that go."""
    runs = itertools.groupby(range(len(call.args)), key=lambda index: call.args[index] in unwanted)
    return [Edit(tree.path, *_cut(tree, call, list(run)), "") for goes, run in runs if goes]


def _cut(tree: SourceTree, call: cst.Call, run: list[int]) -> tuple[int, int]:
    """The offsets that take out the neighbouring arguments at `run`."""
    code, closing, last = tree.code, tree.span(call).end - 1, call.args[run[-1]]
    if len(run) == len(call.args):
        return code.index("(", extent(tree, call.func)[1]) + 1, closing
    start, end = extent_of(tree, call.args[run[0]])[0], extent_of(tree, last)[1]
    after = tree.span(last.comma).end if isinstance(last.comma, cst.Comma) else end
    line_start, line_end = code.rfind("\n", 0, start) + 1, code.find("\n", after, closing)
    if line_end >= 0 and not code[line_start:start].strip() and code[after:line_end].strip()[:1] in ("", "#"):
        return line_start, line_end + 1
    if last is not call.args[-1]:
        following = extent_of(tree, call.args[run[-1] + 1])[0]
        ends_line = "\n" in code[after:following] and run[0] > 0
        return (len(code[:start].rstrip(" ")), after) if ends_line else (start, following)
    previous = extent_of(tree, call.args[run[0] - 1])[1]
    return (start, after) if "#" in code[previous:start] else (previous, end)


def extent_of(tree: SourceTree, argument: cst.Arg) -> tuple[int, int]:
    start, end = extent(tree, argument.value)
    return min(start, tree.span(argument).start), end
