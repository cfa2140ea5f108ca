"""Starts the user's program as its owner does: as a script, as a module, or as a notebook."""

from __future__ import annotations

import importlib.util
import os
import sys
from types import ModuleType

from . import channel, importing, notebooks
from .comparing import seeds
from .protocol.messages import Skipped
from .protocol.request import RunRequest


def set_path(request: RunRequest) -> None:
    if request.script:
        sys.path[:0] = map(str, request.path or [request.script.parent])
        sys.path += map(str, request.fallback_path)


def run(request: RunRequest) -> None:
    assert request.script is not None
    sys.argv = [str(request.script), *request.args]
    if request.comparable:
        seeds.seed_python()
    is_notebook = request.script.suffix.lower() == ".ipynb"
    if request.cells and importlib.util.find_spec("IPython"):
        if is_notebook:
            os.chdir(request.script.parent)  # As Jupyter does.
        notebooks.run(request)
        return
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = str(request.script)
    if request.cells:
        vars(main)["display"] = print  # Notebooks have it without an import.
        for line in (line.strip() for cell in request.cells for line in cell.source.splitlines()):
            if line.startswith(("!", "%")) and line.lstrip("!%")[:1].isalpha():
                channel.send(Skipped(line))
    if request.module:
        main.__spec__ = importlib.util.find_spec(request.module)  # Imports the packages above it.
        main.__package__ = request.module.rpartition(".")[0]
    exec(importing.user_code(request.script), vars(main))
