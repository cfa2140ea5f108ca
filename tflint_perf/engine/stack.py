"""A stack for the interpreter, which recurses as deep as the program that it follows. A host's own may be small."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

_RECURSION_LIMIT = 20_000
_STACK_BYTES = 256 * 2**20
_one_at_a_time = threading.Lock()


def run_on_a_deep_stack(work: Callable[[], None]) -> None:
    failures: list[BaseException] = []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    with _one_at_a_time:
        limit, size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        try:
            thread.start()
        finally:
            threading.stack_size(size)
        thread.join()
        sys.setrecursionlimit(limit)
    if failures:
        raise failures.pop()
