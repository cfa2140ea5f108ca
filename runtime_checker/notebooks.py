"""Runs a notebook cell by cell in the IPython of the user's environment.

Each piece of a cell that IPython compiles is given the line numbers that it has in the notebook's joined code, and
that file's name. So observations need no translating, and AutoGraph finds the source there.
"""

from __future__ import annotations

import ast
import difflib
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from types import CodeType
from typing import Any

from . import channel, importing, instrument, sites
from .protocol.messages import Skipped
from .protocol.request import Cell, RunRequest

_INSTALLER = r"(?:pip[\d.]*|conda|(?:micro)?mamba|uv|poetry|apt(?:-get)?|yum|dnf|brew|npm)"
_INSTALL = re.compile(
    rf"(?:^|(?<=[;&|(]))[ \t]*(?:sudo[ \t]+)?(?:\w+=\S+[ \t]+)*(?:\S*python\S*[ \t]+-m[ \t]+|\S*/)?{_INSTALLER}"
    r"(?:[ \t]+(?:-\S+|pip|env))*[ \t]+(?:install|uninstall|add|remove|update|upgrade|sync)\b"
    r"""(?:"[^"\n]*"|'[^'\n]*'|\\\n|>&|[^;&|)\n])*""",
    re.MULTILINE,
)
_INSTALLING_MAGICS = ("pip", "conda", "mamba", "micromamba", "uv")
_HOSTED_MAGICS = ("tensorboard", "tensorflow_version")
"""One starts a server, and the other exists only on Colab."""
_HOSTED_EXTENSIONS = ("tensorboard", "google.colab", "tflint_perf")
_SHELLS = ("bash", "sh", "script", "shell")


def run(request: RunRequest) -> None:
    os.environ["IPYTHONDIR"] = tempfile.mkdtemp()
    sys.path.insert(0, "")  # As in a kernel, imports follow `%cd`.
    code = _JoinedCode(request)
    importing.stand_ins.append(code.written_module)
    shell = _make_shell(code)
    shell.user_ns["__file__"] = str(request.script)
    for code.cell in request.cells:
        shell.run_cell(code.cell.source).raise_error()


class _JoinedCode:
    def __init__(self, request: RunRequest) -> None:
        assert request.script is not None
        copy = request.copies[request.script]
        text = copy.read_text(encoding="utf-8")
        self.filename, self.cell = str(copy), request.cells[0]
        self._cells = request.cells
        self._lines = [line.strip() for line in text.split("\n")]
        try:
            whole = ast.parse(text)
        except (SyntaxError, ValueError):
            whole = ast.parse("")  # The cell at fault will say why, when its turn comes.
        self._route = instrument.router(whole, str(request.script))

    def adopt(self, tree: ast.Module, source: str, cell: Cell) -> bool:
        """Renumbers and instruments a tree, if `source` is code of this cell."""
        numbers = self._line_numbers([line.strip() for line in source.rstrip("\n").split("\n")], cell)
        for node in ast.walk(tree) if numbers else ():
            if isinstance(getattr(node, "lineno", None), int):
                where: Any = node
                where.lineno, where.end_lineno = (
                    numbers[min(n, len(numbers)) - 1] for n in (where.lineno, where.end_lineno)
                )
                if where.lineno == where.end_lineno:
                    where.end_col_offset = max(where.col_offset, where.end_col_offset)
        if numbers:
            self._route(tree)
        return bool(numbers)

    def _line_numbers(self, lines: list[str], cell: Cell) -> list[int]:
        for site in sites.here().stack[:1] if len(lines) == 1 else ():
            if lines[0] in "".join(self._lines[site.line - 1 : site.line]):
                return [site.line]  # The statement of a `%time`.
        known = self._lines[cell.line - 1 : cell.line + cell.source.count("\n")]
        numbers: list[int] = []
        for kind, start, end, first, last in difflib.SequenceMatcher(None, lines, known, False).get_opcodes():
            if (
                kind != "equal"
                and any(line and "get_ipython()" not in line for line in lines[start:end])
                and not any(known[first:last])
            ):
                return []  # Code that the check left out, or that a magic read from elsewhere.
            numbers += [cell.line + max(min(first + n, last - 1), 0) for n in range(end - start)]
        return numbers

    def written_module(self, source: bytes) -> CodeType | None:
        """Findings in a `%%writefile` cell are placed in the notebook, so what its module does must be too."""
        text = source.decode("utf-8", "replace")
        for cell in self._cells:
            magic, _, body = cell.source.lstrip().partition("\n")
            if magic.startswith(("%%writefile", "%%file")) and body.split() == text.split():
                tree = ast.parse(text)
                if self.adopt(tree, text, cell):
                    return compile(tree, self.filename, "exec", dont_inherit=True)
        return None


def _without_installs(command: str) -> str:
    def skip(found: re.Match[str]) -> str:
        channel.send(Skipped(found[0].strip()))
        return "ver >nul" if os.name == "nt" else "true"

    return _INSTALL.sub(skip, command)


def _make_compiler(code: _JoinedCode) -> type:
    class Compiler(importlib.import_module("IPython.core.compilerop").CachingCompiler):  # type: ignore[misc]
        def ast_parse(self, source: str, *args: Any, **kwargs: Any) -> Any:
            tree = super().ast_parse(source, *args, **kwargs)
            if isinstance(tree, ast.Module) and code.adopt(tree, source, code.cell):
                for node in ast.walk(tree):
                    vars(node)["adopted"] = isinstance(node, (ast.stmt, ast.expr))
            return tree

        def __call__(self, source: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
            # IPython compiles a cell's statements one by one, each in a new tree.
            adopted = isinstance(source, ast.AST) and any(vars(node).get("adopted") for node in ast.walk(source))
            return super().__call__(source, code.filename if adopted else filename, *args, **kwargs)

    return Compiler


def _make_shell(code: _JoinedCode) -> Any:
    base = importlib.import_module("IPython.core.interactiveshell").InteractiveShell
    nothing: Callable[..., None] = lambda *args, **kwargs: None  # noqa: E731

    class Shell(base):  # type: ignore[misc,valid-type]
        """A kernel's shell with no screen. The error that ends the run is reported by the run."""

        showtraceback = showsyntaxerror = showindentationerror = enable_gui = ask_exit = nothing
        system = base.system_raw

        def enable_matplotlib(self, gui: object = None) -> tuple[None, str]:
            return None, "agg"

        def var_expand(self, cmd: str, depth: int = 0, *args: Any, **kwargs: Any) -> str:
            """Every shell command passes through here."""
            return _without_installs(super().var_expand(cmd, depth + 1, *args, **kwargs))

        def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
            is_hosted = magic_name in ("load_ext", "reload_ext") and line.strip().startswith(_HOSTED_EXTENSIONS)
            if is_hosted or magic_name in (*_INSTALLING_MAGICS, *_HOSTED_MAGICS):
                return channel.send(Skipped(f"%{magic_name} {line}".strip()))
            return super().run_line_magic(magic_name, line, _stack_depth + 1)

        def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
            if magic_name not in _SHELLS:
                return super().run_cell_magic(magic_name, line, cell)
            return super().run_cell_magic(
                "bash" if magic_name == "shell" else magic_name, line, _without_installs(cell)
            )

    config = importlib.import_module("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    return Shell.instance(config=config, compiler_class=_make_compiler(code))
