"""Analyses entry modules, and caches and combines their results. `Engine` is the one entrance."""

from tflint_perf.engine.engine import Engine

__all__ = ["Engine"]
