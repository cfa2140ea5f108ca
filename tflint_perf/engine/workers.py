"""Runs the analyses of several roots, in this process or across cores."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine import root as root_analysis
from tflint_perf.engine.results import RootResult
from tflint_perf.engine.sources import ProjectSources, TreeCache
from tflint_perf.project.files import SourceFile
from tflint_perf.project.gate import Gate, Plan
from tflint_perf.project.project import Project
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.settings import Config

_ROOTS_PER_WORKER = 24
"""Each worker parses shared modules again, so with fewer roots than this it does not pay for itself."""
_BATCH = 6


class Analyser(NamedTuple):
    project: Project
    gate: Gate
    config: Config
    trees: TreeCache
    rules: Sequence[Rule]

    def analyse(self, root: Path, plan: Plan) -> RootResult:
        try:
            return root_analysis.analyse(
                ProjectSources(self.project, self.gate, self.config, self.trees, root, plan), self.rules
            )
        except TflintPerfError:
            raise
        except Exception as error:
            advice = "please report it, and exclude the file until it is fixed"
            raise TflintPerfError(f"{root}: internal error ({type(error).__name__}: {error}); {advice}") from error


def run_all(
    analyser: Analyser,
    starts: Mapping[Path, Plan],
    buffers: Mapping[Path, bytes | str],
    jobs: int,
    note: Callable[[str], None],
) -> Iterator[tuple[Path, RootResult]]:
    """Results as they come. `jobs` 0 leaves the number of processes to the size of the task."""
    left = dict(sorted(starts.items()))
    workers = min(jobs, len(left)) if jobs else min(_cores(), len(left) // _ROOTS_PER_WORKER)
    if workers > 1:
        for root, result in _in_workers(analyser, dict(left), buffers, workers, note):
            del left[root]
            yield root, result
    # Also whatever a dead worker left undone.
    for root, plan in left.items():
        yield root, analyser.analyse(root, plan)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_workers(
    analyser: Analyser,
    starts: dict[Path, Plan],
    buffers: Mapping[Path, bytes | str],
    workers: int,
    note: Callable[[str], None],
) -> Iterator[tuple[Path, RootResult]]:
    from tflint_perf.engine.pool import run_in_pool  # multiprocessing is slow to import.

    project, tasks = analyser.project, list(starts.items())
    setup = (project.root, project.paths, dict(buffers), analyser.config, {rule.code for rule in analyser.rules})
    size = min(_BATCH, max(len(tasks) // workers, 1))
    # Neighbouring files import the same modules, so a batch shares its parsing.
    batches = [tasks[i : i + size] for i in range(0, len(tasks), size)]
    prepare = functools.partial(_start_worker, *setup)
    for results in run_in_pool(_analyse_batch, batches, workers=workers, prepare=prepare, note=note):
        yield from results


_worker: list[Analyser] = []


def _start_worker(
    root: Path, paths: list[Path], buffers: dict[Path, bytes | str], config: Config, codes: set[str]
) -> None:
    project = Project(root, paths, functools.cache(lambda path: SourceFile(path, buffers.get(path))))
    rules = [rule for rule in all_rules() if rule.code in codes]
    _worker[:] = [Analyser(project, Gate(project, rules), config, TreeCache(), rules)]


def _analyse_batch(tasks: list[tuple[Path, Plan]]) -> list[tuple[Path, RootResult]]:
    return [(root, _worker[0].analyse(root, plan)) for root, plan in tasks]
