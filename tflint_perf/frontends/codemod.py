"""The fixes as a LibCST codemod: `python -m libcst.tool codemod --no-format -x tflint_perf.frontends.codemod.Fix`."""

from __future__ import annotations

import argparse
import builtins
import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import libcst as cst
from libcst.codemod import CodemodCommand, CodemodContext, SkipFile

from tflint_perf.core.paths import display_place
from tflint_perf.engine import Engine
from tflint_perf.fixing import plan_fixes
from tflint_perf.frontends.cli import options
from tflint_perf.reporting.impact import hidden_line
from tflint_perf.settings import Config, Options


class Fix(CodemodCommand):
    DESCRIPTION = "Fixes TensorFlow and Keras performance mistakes, as `tflint-perf fix` does."

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        options.add_unsafe_argument(arg_parser)
        options.add_impact_argument(arg_parser)
        options.add_selection_arguments(arg_parser)

    def __init__(self, context: CodemodContext, unsafe: bool = False, **selection: Any) -> None:
        super().__init__(context)
        self._unsafe = unsafe
        parser = argparse.ArgumentParser()
        options.add_selection_arguments(parser)
        self._options = options.options_from(parser.parse_args([], argparse.Namespace(**selection)))

    def transform_module(self, tree: cst.Module) -> cst.Module:
        # The base class would copy the whole tree to attach metadata, which the engine does not use.
        return self.transform_module_impl(tree)

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        path = Path(os.path.abspath(self.context.filename or "<stdin>"))
        engine = _engine(self._options, Path.cwd())
        if engine.config.settings_for(path).is_excluded(path):
            raise SkipFile("Excluded by tflint-perf's settings.")
        engine.refresh()
        buffers = {} if _is_on_disk(path, tree) else {path: tree.bytes}
        engine.set_buffer(path, buffers.get(path))
        try:
            # A finding's fix may lie wholly in a file on its trail, and is then made when that file's turn comes.
            plan = plan_fixes(
                engine, [path], unsafe=self._unsafe, only=engine.config.shows, follow_trails=True, buffers=buffers
            )
        finally:
            engine.set_buffer(path, None)
        for finding in plan.declined:
            if finding.path == path:
                place = display_place(finding.path, finding.cell, finding.line)
                self.warn(
                    f"{place}: {finding.code} skipped: {finding.no_fix_reason}. "
                    "A codemod changes one file at a time; for fixes that span files, run `tflint-perf fix`."
                )
        _, hidden = engine.config.split_by_impact(each for each in plan.remaining.findings if each.path == path)
        if hidden:
            self.warn(hidden_line([finding.impact for finding in hidden]))
        if plan.changes:
            return _parse_exactly(plan.changes[0].after)
        if self.context.filename is None:
            return tree
        # Returning the tree would have LibCST write back its own rendering of the file.
        raise SkipFile("Nothing to fix.")


@dataclasses.dataclass(frozen=True, eq=False)
class _ExactModule(cst.Module):
    """LibCST does not print every file as it was read: it drops the space in `except E :`, for one."""

    printed: builtins.bytes = b""
    exact: builtins.bytes = b""

    @property
    def bytes(self) -> builtins.bytes:
        """The exact content, unless a later codemod has changed the tree."""
        printed = super().bytes
        return self.exact if printed == self.printed else printed


def _parse_exactly(content: bytes) -> cst.Module:
    module = cst.parse_module(content)
    if module.bytes == content:
        return module
    fields = {field.name: getattr(module, field.name) for field in dataclasses.fields(module)}
    return _ExactModule(**fields, printed=module.bytes, exact=content)


@functools.lru_cache(maxsize=1)
def _engine(chosen: Options, working_directory: Path) -> Engine:
    """LibCST makes a new command for each file, and the files of a project share their analyses."""
    return Engine(Config(chosen))


def _is_on_disk(path: Path, tree: cst.Module) -> bool:
    """Whether `tree` was parsed from the file as it stands, and not handed over by another codemod."""
    try:
        content = path.read_bytes()
        return content == tree.bytes or cst.parse_module(content).bytes == tree.bytes
    except (OSError, cst.ParserSyntaxError, SyntaxError, UnicodeDecodeError):
        return False
