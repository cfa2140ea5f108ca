"""Describes the error that ended a script."""

from __future__ import annotations

import os
import traceback

from . import private, sites
from .protocol.messages import Crash

_LONGEST = 1500


def describe(error: BaseException) -> Crash:
    if os.environ.get("TFLINT_PERF_DEBUG"):
        traceback.print_exception(type(error), error, error.__traceback__)
    frames = list(traceback.walk_tb(error.__traceback__))
    name, text = private.autograph_cause(error) or (type(error).__name__, str(error))
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        text = f"exit status {error.code}"
    return Crash(name, text.strip()[:_LONGEST], sites.place_of(reversed(frames)).stack)
