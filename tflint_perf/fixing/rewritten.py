"""Turns edits into whole files, and makes sure that those are still Python."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence
from pathlib import Path

from tflint_perf.core.findings import Edit
from tflint_perf.engine import Engine
from tflint_perf.source.document import CannotRewrite, Document, UnreadableSource
from tflint_perf.source.loading import load_document


def rewrite_all(engine: Engine, edits: Sequence[Edit]) -> dict[Path, bytes]:
    """The new content of each edited file. Raises `CannotRewrite`."""
    contents = {}
    for path in sorted({edit.path for edit in edits}):
        try:
            old = engine.document(path)
            contents[path] = old.rewrite([edit for edit in edits if edit.path == path])
            _require_valid(old, load_document(path, contents[path]))
        except UnreadableSource as error:
            raise CannotRewrite(f"the result would not parse ({error.cause})") from None
    return contents


def _require_valid(old: Document, new: Document) -> None:
    if len(new.problems) > len(old.problems):
        raise UnreadableSource(next(problem.cause for problem in new.problems if problem not in old.problems))
    if (fault := _compile_fault(new.code)) is None:
        return
    if _compile_fault(old.code) is None:
        raise UnreadableSource(fault)
    from tflint_perf.source.tree import SourceTree  # Imports LibCST, which knows syntax newer than this interpreter.

    SourceTree(new, lazy=False)


def _compile_fault(code: str) -> str | None:
    """Compiling finds more than parsing does, such as a `break` that has lost its loop."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, "<fixed>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return error.msg
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return None
