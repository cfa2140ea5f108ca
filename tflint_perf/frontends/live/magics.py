"""`%load_ext tflint_perf`: checks each cell before it runs, and adds `%%tflint_profile`."""

from __future__ import annotations

import ast
import sys
from collections.abc import Hashable
from typing import Any

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.frontends.live.kernel import Cell, Session
from tflint_perf.reporting import text
from tflint_perf.reporting.terminal import Style
from tflint_perf.settings import Config, Options
from tflint_perf.settings.selection import UNREADABLE_SOURCE

_MAGIC = "tflint_profile"
_checkers: dict[Any, _CellChecker] = {}


def load(shell: Any) -> None:
    unload(shell)
    _checkers[shell] = checker = _CellChecker(shell)
    shell.events.register("pre_run_cell", checker.before_cell)
    shell.register_magic_function(checker.profile_cell, "cell", _MAGIC)


def unload(shell: Any) -> None:
    if checker := _checkers.pop(shell, None):
        shell.events.unregister("pre_run_cell", checker.before_cell)
        shell.magics_manager.magics["cell"].pop(_MAGIC, None)


class _CellChecker:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._shown: set[Hashable] = set()
        self._engine: tuple[Hashable, Engine] | None = None

    def before_cell(self, info: Any) -> None:
        """A failure is said once, and never keeps the cell from running."""
        try:
            session, source = Session.of(self._shell), info.raw_cell
            # A magic such as `%%capture` runs its body as a cell again.
            is_body = not info.store_history and any(source.strip() in cell.source for cell in session.cells[-1:])
            if source.strip() and not is_body:
                session.add(Cell(source, getattr(info, "cell_id", None)))
                self._check(session)
        except Exception as error:
            cause = str(error) if isinstance(error, TflintPerfError) else f"{type(error).__name__}: {error}"
            if cause not in self._shown:
                self._shown.add(cause)
                print(f"tflint-perf: warning: the cell was not checked: {cause}", file=sys.stderr, flush=True)

    def _check(self, session: Session) -> None:
        path, excluded = session.path, session.data_folders()
        if self._engine is None or self._engine[0] != (path, *excluded):
            self._engine = (path, *excluded), Engine(Config(Options(exclude=excluded)))
        engine = self._engine[1]
        engine.refresh()
        engine.set_buffer(path, session.notebook())
        fresh = {}
        for finding in engine.check([path], follow_trails=True).findings:
            key = _identity(finding, engine, session)
            # IPython itself says what is wrong with a cell that does not parse.
            if key not in self._shown and finding.code != UNREADABLE_SOURCE and engine.config.shows(finding):
                fresh[key] = finding
        self._shown.update(fresh)
        if fresh:
            style = Style(colour=True) if hasattr(self._shell, "kernel") else Style.for_stream(sys.stderr)
            print(text.render(list(fresh.values()), documents_of(engine), style).rstrip(), file=sys.stderr, flush=True)

    def profile_cell(self, line: str, cell: str) -> object:
        """Runs the cell, and then shows where its time went."""
        from tflint_perf.frontends.live.watching import watch

        if line.strip():
            raise sys.modules["IPython.core.error"].UsageError(f"%%{_MAGIC} takes no arguments")
        shell = self._shell
        code = shell.transform_cell(cell)
        name = shell.compile.cache(code, shell.execution_count)
        tree = shell.transform_ast(shell.compile.ast_parse(code, name))
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        statements = shell.compile(tree, name, "exec")
        value = last and shell.compile(ast.Expression(last.value), name, "eval")
        with watch():
            exec(statements, shell.user_global_ns, shell.user_ns)
            return value and eval(value, shell.user_global_ns, shell.user_ns)


def _identity(finding: Finding, engine: Engine, session: Session) -> Hashable:
    """What stays the same when a cell is run again, or edited elsewhere."""
    document = documents_of(engine)(finding.path)
    source = document.line_text(finding.cell, finding.line).strip() if document else finding.line
    in_session = finding.path == session.path and finding.cell
    return finding.code, source, session.cells[in_session - 1].identity if in_session else finding.path
