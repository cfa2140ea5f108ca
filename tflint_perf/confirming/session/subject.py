"""A script as the static check sees it, in the terms of a smoke run."""

from __future__ import annotations

import ast
import os
from pathlib import Path

from tflint_perf.confirming.protocol import Cell, Lines
from tflint_perf.confirming.session.entry import Entry, script_entry
from tflint_perf.confirming.session.run import FindingLocation
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path, display_place
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.source.document import Document, UnreadableSource


class Subject:
    """The script, the project files that it reaches, and their findings, as the engine had them when this was made."""

    def __init__(self, engine: Engine, program: Path | Entry, *, is_buffer: bool = False) -> None:
        """`is_buffer` says that the script is only a buffer of the engine's, as a live notebook is."""
        self.script = script = Path(os.path.abspath(program if isinstance(program, Path) else program.script))
        if not script.is_file() and not is_buffer:
            raise TflintPerfError(f"{display_path(script)}: {'not a file' if script.exists() else 'no such file'}")
        try:
            self._main = engine.document(script)
        except UnreadableSource as error:
            raise TflintPerfError(f"{display_path(script)}: cannot be run: {error}") from None
        if reason := self._main.skip_reason:
            raise TflintPerfError(f"{display_path(script)}: cannot be run: {reason}")
        self.entry = script_entry(script, self._main.code) if isinstance(program, Path) else program
        for root in self.entry.path:
            # Outside a repository, nothing else says that the folders beside a module's own are part of its program.
            if root in script.parents[1:]:
                engine.keep_together([script, root / "__main__.py"])
        self.files = sorted({script, *engine.reached_files(script)})
        self.report = engine.check(self.files)
        self.distributes = engine.uses_strategy(script)
        document = documents_of(engine)
        # By real path, as the run names them.
        self.documents = {path.resolve(): found for path in self.files if (found := document(path))}

    def notebook_code(self) -> dict[Path, str]:
        return {path: doc.code for path, doc in self.documents.items() if doc.needs_ipython}

    def cells(self) -> list[Cell]:
        """What IPython is to run, if the script needs it. An exported notebook is one cell."""
        main = self._main
        numbers = dict.fromkeys(main.locate(line)[0] for line in range(1, len(main.line_starts))) if main.code else {}
        cells = [Cell("\n".join(main.lines(number)), main.code_line(number, 1)) for number in numbers]
        has_lost_its_cells = None in numbers and any(magic.startswith("%%") for magic in main.magics)
        return cells if main.needs_ipython and not has_lost_its_cells else []

    def site(self, path: Path, cell: int | None, line: int, last_line: int) -> Lines:
        document = self.documents.get(path.resolve())
        if document is not None and cell is not None:
            line, last_line = document.code_line(cell, line), document.code_line(cell, last_line)
        return Lines(path.resolve(), line, last_line)

    def location(self, finding: Finding) -> FindingLocation:
        span = self.site(finding.path, finding.cell, finding.line, finding.end_line)
        trail = tuple(self.site(step.path, step.cell, step.line, step.line) for step in finding.trail)
        line = _running_line(self.documents.get(span.path), span, finding.end_column)
        return FindingLocation(span, line, trail, finding.facts)

    def name(self, site: Lines) -> str:
        document = self.documents.get(site.path)
        if document is None:
            return display_place(site.path, None, site.line)
        return display_place(document.path, *document.locate(site.line))


def _running_line(document: Document | None, span: Lines, end_column: int) -> int:
    """In a chain of calls over several lines, Python names the line of the method, not that of the chain's start."""
    if document is None or span.line == span.last_line:
        return span.line
    try:
        nodes = list(ast.walk(ast.parse(document.code)))
    except (SyntaxError, ValueError, RecursionError):
        return span.line
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and (node.lineno, node.end_lineno) == (span.line, span.last_line)
    ]
    nearest = min(calls, key=lambda call: abs((call.end_col_offset or 0) + 1 - end_column), default=None)
    return (nearest and nearest.func.end_lineno) or span.line
