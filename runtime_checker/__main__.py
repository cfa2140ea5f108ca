"""Starts the checker in an environment that does not have it installed: `python runtime_checker/__main__.py FILE`."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType

_PACKAGE = "_tflint_perf_runtime"


def load() -> ModuleType:
    """The `launch` module."""
    folder = os.path.dirname(os.path.abspath(__file__))
    # Python put this folder first on the path, where its modules would hide the user's own.
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(folder):
        del sys.path[0]
    spec = importlib.util.spec_from_file_location(_PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.launch")


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036  The user's environment may be older than any that we support.
        sys.exit("the smoke run needs Python 3.9 or newer, and this is " + sys.version.split()[0])
    load().main(sys.argv[1])
