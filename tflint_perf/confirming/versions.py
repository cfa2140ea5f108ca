"""Checks a program again for the TensorFlow that really ran it."""

from __future__ import annotations

import re
from pathlib import Path

from tflint_perf.confirming.session.run import Run
from tflint_perf.core.target import Target
from tflint_perf.engine import Engine
from tflint_perf.settings import Config, Options


class _Pinned(Config):
    def __init__(self, options: Options, target: Target) -> None:
        super().__init__(options)
        self._target = target

    def target_for(self, path: Path) -> Target:
        return self._target


def engine_for(run: Run, engine: Engine) -> Engine:
    """`engine` itself where the version is unknown, or where the command line names one."""
    found = re.match(r"(\d+)\.(\d+)", run.versions.get("TensorFlow", ""))
    if found is None or engine.config.options.tensorflow_version:
        return engine
    release = int(found[1]), int(found[2])
    return Engine(_Pinned(engine.config.options, Target(release, release, legacy_keras="tf-keras" in run.versions)))
