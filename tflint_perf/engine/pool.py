"""A pool of worker processes that end when their parent does."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import TypeVar

from tflint_perf.engine.memory import claim_process

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_in_pool(
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    workers: int,
    prepare: Callable[[], None],
    note: Callable[[str], None],
) -> Iterator[Result]:
    """Results as they come. If the pool fails, `note` is told why, and the caller must do the tasks that are left."""
    try:
        pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(prepare,))
        try:
            for future in as_completed([pool.submit(work, task) for task in tasks]):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    except BrokenExecutor:
        note("a worker process died, perhaps for lack of memory, so one process checked the rest; -j1 starts none")
    except (OSError, NotImplementedError) as error:
        note(f"worker processes could not be used ({error}), so one process checked the rest; -j1 starts none")


def _start_worker(prepare: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    claim_process()
    prepare()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would wait for tasks for ever and hold its stdout open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
