"""Finds, fixes and confirms TensorFlow and Keras performance mistakes.

The names in `__all__` are the public API. They load on first use, so that importing the package costs nothing.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from tflint_perf.core.version import VERSION as __version__

if TYPE_CHECKING:
    from pylint.lint import PyLinter

    from tflint_perf.core.errors import TflintPerfError
    from tflint_perf.core.findings import Finding, Fix, Report, TrailStep
    from tflint_perf.frontends.api import check, check_source
    from tflint_perf.frontends.live.report import ProfileReport
    from tflint_perf.frontends.live.watching import Watch, watch
    from tflint_perf.settings import Options

__all__ = [
    "Finding",
    "Fix",
    "Options",
    "ProfileReport",
    "Report",
    "TflintPerfError",
    "TrailStep",
    "Watch",
    "__version__",
    "check",
    "check_source",
    "watch",
]

_HOMES = {
    "TflintPerfError": "core.errors",
    "Options": "settings",
    **dict.fromkeys(("Finding", "Fix", "Report", "TrailStep"), "core.findings"),
    **dict.fromkeys(("check", "check_source"), "frontends.api"),
    **dict.fromkeys(("Watch", "watch"), "frontends.live.watching"),
    "ProfileReport": "frontends.live.report",
}

if not TYPE_CHECKING:  # Type checkers should still reject a misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def register(linter: PyLinter) -> None:
    """Called by `pylint --load-plugins=tflint_perf` before it reads its options."""
    from tflint_perf.frontends import pylint_plugin

    pylint_plugin.register(linter)


def load_configuration(linter: PyLinter) -> None:
    """Called by pylint once it has read them."""
    from tflint_perf.frontends import pylint_plugin

    pylint_plugin.load_configuration(linter)


def load_ipython_extension(shell: object) -> None:
    """Called by `%load_ext tflint_perf`."""
    from tflint_perf.frontends.live import magics

    magics.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """Called by `%unload_ext tflint_perf`."""
    from tflint_perf.frontends.live import magics

    magics.unload(shell)
