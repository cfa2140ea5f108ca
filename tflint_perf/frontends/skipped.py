"""Notes on what was passed over: paths that the user named, and packaging files that cannot be parsed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflint_perf.core.paths import display_path
from tflint_perf.engine import Engine


def skip_notes(engine: Engine, named: Iterable[Path]) -> Iterator[str]:
    """Cheapest after the check, when the engine has read the files."""
    yield from sorted(engine.config.notes)
    for path in dict.fromkeys(Path(os.path.abspath(given)) for given in named):
        is_folder = os.path.isdir(path)
        settings = engine.config.settings_in(path if is_folder else path.parent)
        if settings.is_excluded(path, is_folder=is_folder):
            yield f"{display_path(path)}: skipped, because it matches `exclude`"
        elif not is_folder and engine.is_skipped_test(path):
            yield f"{display_path(path)}: skipped, because it is a unit test; set `check-tests = true` to check it"
