"""Questions about source text that are answered without parsing it."""

from __future__ import annotations

import ast
import re
import warnings

from tflint_perf.source.document import UnreadableSource

MAX_DEPTH = 500
"""How deep an expression or an `elif` chain may be. LibCST's parser overflows the C stack a few thousand levels in."""

_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]*
    |\"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*\"\"\"
    |'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''
    |"[^"\\\n]*(?:\\.[^"\\\n]*)*"
    |'[^'\\\n]*(?:\\.[^'\\\n]*)*'
    """,
    re.VERBOSE | re.DOTALL,
)
_FORMAT_PREFIX = re.compile(r"\b(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_FORMAT_FIELD = re.compile(r"(?<!\{)\{([^{}]+)")
_FLATTEN_FIELD = str.maketrans("([)]'\"#\\\n", "..       ")
_NESTING_TOKEN = re.compile(
    r"\\\n|\n[ \t]*(?:(?:el)?if\b)?|[()\[\]{},;]|[-+*/%@|&^~.<>]|\b(?:or|and|if|not|lambda|await|for)\b"
)


class NestedTooDeeply(UnreadableSource):
    def __init__(self, line: int) -> None:
        super().__init__(f"the code is nested more than {MAX_DEPTH} levels deep", line)


def strip_comments_and_strings(code: str) -> str:
    """`code` with comments dropped and strings emptied, on the same lines. The fields of f-strings stay."""

    def replacement(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] == "#":
            return ""
        kept = '""'
        if "{" in text and _FORMAT_PREFIX.search(code, max(match.start() - 2, 0), match.start()):
            kept = "(" + ",".join(_FORMAT_FIELD.findall(text)).translate(_FLATTEN_FIELD) + ")"
        return kept + "\\\n " * text.count("\n")

    return _COMMENT_OR_STRING.sub(replacement, code)


def line_too_deep(code: str) -> int | None:
    """The line at which the syntax tree could pass `MAX_DEPTH`, if there is one. It errs on the deep side."""
    if len(code) < MAX_DEPTH or _operators_in(text := strip_comments_and_strings(code)) < MAX_DEPTH:
        return None
    depth = 0
    bracket_depths: list[int] = []
    elif_counts: dict[str, int] = {}
    for match in _NESTING_TOKEN.finditer(text):
        token = match[0]
        if token in "([{":
            depth += 1
            bracket_depths.append(depth)
        elif token in ")]}":
            depth = bracket_depths.pop() if bracket_depths else 0
        elif token in ",;":
            depth = bracket_depths[-1] if bracket_depths else 0
        elif token[0] == "\n" and bracket_depths:
            depth += token.endswith("if")
        elif token[0] == "\n":
            depth = 0
            if token.endswith("if"):
                indent = token.rstrip("elif")
                depth = elif_counts[indent] = elif_counts.get(indent, 0) + 1 if token.endswith("elif") else 0
        elif token != "\\\n":
            depth += 1
        if depth > MAX_DEPTH:
            return text.count("\n", 0, match.end()) + 1
    return None


def _operators_in(text: str) -> int:
    """At least as many as there are tokens that make a tree deeper."""
    return sum(map(text.count, (*"([{-+*/%@|&^~.<>", "or", "and", "if", "not", "lambda", "await")))


def parse_with_python(code: str) -> ast.Module:
    """Raises `NestedTooDeeply`, or whatever `ast.parse` does."""
    # Once the recursion limit is raised, Python's own parser can overflow the stack too, though much later.
    if _operators_in(code) > 20 * MAX_DEPTH and (line := line_too_deep(code)) is not None:
        raise NestedTooDeeply(line)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def explained(refusal: SyntaxError) -> UnreadableSource:
    cause = f"it looks like Python 2 ({refusal.msg})" if is_python_2(refusal) else f"syntax error: {refusal.msg}"
    return UnreadableSource(cause, refusal.lineno or 1, max(refusal.offset or 1, 1))


def is_python_2(refusal: SyntaxError) -> bool:
    return "Missing parentheses in call" in refusal.msg or "leading zeros" in refusal.msg


def python_accepts(code: str) -> bool:
    try:
        return line_too_deep(code) is None and bool(parse_with_python(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
