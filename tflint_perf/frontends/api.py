"""The functions of the public Python API."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from tflint_perf.core.findings import Report
from tflint_perf.engine import Engine
from tflint_perf.frontends.skipped import skip_notes
from tflint_perf.project.discovery import find_files, forget_project_roots
from tflint_perf.settings import Config, Options

AnyPath = str | os.PathLike[str]


def check(paths: AnyPath | Iterable[AnyPath], options: Options | None = None) -> Report:
    """Checks files and folders as `tflint-perf check` does. Raises `TflintPerfError` where that would exit with 2."""
    forget_project_roots()
    config = Config(options or Options())
    named = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    return _checked(Engine(config), find_files(named, config), named)


def check_source(source: str | bytes, path: AnyPath = "<source>", options: Options | None = None) -> Report:
    """Checks `source` as if it were the content of `path`, which need not exist."""
    forget_project_roots()
    config = Config(options or Options())
    file = Path(os.path.abspath(path))
    engine = Engine(config)
    engine.set_buffer(file, source)
    return _checked(engine, [] if config.settings_for(file).is_excluded(file) else [file], [file])


def _checked(engine: Engine, files: Sequence[Path], named: Sequence[Path]) -> Report:
    report = engine.check(files)
    shown, hidden = engine.config.split_by_impact(report.findings)
    notes = (*skip_notes(engine, named), *report.notes)
    return dataclasses.replace(report, findings=tuple(shown), hidden=tuple(hidden), notes=notes)
