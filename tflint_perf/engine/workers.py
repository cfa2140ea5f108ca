"""Runs the analyses of several entry modules, in this process or across cores."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine import module_analysis
from tflint_perf.engine.prefilter import ModulePlan
from tflint_perf.engine.results import Dependencies, ModuleResult
from tflint_perf.engine.workspace import Workspace
from tflint_perf.project.files import SourceFile
from tflint_perf.settings import Config

_MODULES_PER_WORKER = 24
"""Each worker parses shared modules again, so with fewer entry modules than this it does not pay for itself."""
_BATCH = 6

Analysed = tuple[Path, ModuleResult, Dependencies]


def analyse(workspace: Workspace, module: Path, plan: ModulePlan) -> Analysed:
    try:
        return module, *module_analysis.analyse(workspace, module, plan)
    except TflintPerfError:
        raise
    except Exception as error:
        advice = "please report it, and exclude the file until it is fixed"
        raise TflintPerfError(f"{module}: internal error ({type(error).__name__}: {error}); {advice}") from error


def run_all(
    workspace: Workspace, plans: Mapping[Path, ModulePlan], jobs: int, note: Callable[[str], None]
) -> Iterator[Analysed]:
    """Results as they come. `jobs` 0 leaves the number of processes to the size of the task."""
    left = dict(sorted(plans.items()))
    workers = min(jobs, len(left)) if jobs else min(_cores(), len(left) // _MODULES_PER_WORKER)
    if workers > 1:
        for analysed in _in_workers(workspace, list(left.items()), workers, note):
            del left[analysed[0]]
            yield analysed
    # Also whatever a dead worker left undone.
    for module, plan in left.items():
        yield analyse(workspace, module, plan)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_workers(
    workspace: Workspace, tasks: list[tuple[Path, ModulePlan]], workers: int, note: Callable[[str], None]
) -> Iterator[Analysed]:
    from tflint_perf.engine.pool import run_in_pool  # multiprocessing is slow to import.

    setup = (workspace.root, workspace.project.paths, dict(workspace.buffers), workspace.config)
    prepare = functools.partial(_start_worker, *setup, workspace.cache.section("index"))
    size = min(_BATCH, max(len(tasks) // workers, 1))
    # Neighbouring files import the same modules, so a batch shares its parsing.
    batches = [tasks[i : i + size] for i in range(0, len(tasks), size)]
    for results in run_in_pool(_analyse_batch, batches, workers=workers, prepare=prepare, note=note):
        yield from results


_worker: list[Workspace] = []


def _start_worker(
    root: Path, paths: list[Path], buffers: dict[Path, bytes | str], config: Config, indexes: dict[str, str]
) -> None:
    workspace = Workspace(root, config, cache=False)
    workspace.cache.section("index").update(indexes)
    workspace.look_at(paths, functools.cache(lambda path: SourceFile(path, buffers.get(path))), buffers)
    _worker[:] = [workspace]


def _analyse_batch(tasks: list[tuple[Path, ModulePlan]]) -> list[Analysed]:
    return [analyse(_worker[0], module, plan) for module, plan in tasks]
