"""Python imports this at its start in each child of a run, whose PYTHONPATH names this folder."""

import os
import runpy
import sys


def _join() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # The environment's own, which this one hides.
    except ImportError:
        sys.modules[__name__] = this
    request = os.environ.get("TFLINT_PERF_RUN")
    if request and sys.version_info >= (3, 9):
        runpy.run_path(os.path.join(os.path.dirname(folder), "__main__.py"))["load"]().join(request)


_join()
