"""Keeps Python's cycle collector off syntax trees, which are millions of small objects that live long."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_BLOCKS_BETWEEN_COLLECTIONS = 2_000_000
"""About 150 MB."""
_WORTH_SETTING_ASIDE = 5_000
"""Objects."""
_collect_at: int | None = None


def claim_process() -> None:
    """Say that this process only lints, so nobody minds if its garbage is collected late."""
    global _collect_at
    _collect_at = _collect_at or _BLOCKS_BETWEEN_COLLECTIONS


@contextmanager
def collection_paused() -> Iterator[None]:
    """In a claimed process, what is alive at the end is left out of collections until much memory has been used."""
    global _collect_at
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if _collect_at is not None and gc.get_count()[0] > _WORTH_SETTING_ASIDE:
            if sys.getallocatedblocks() > _collect_at:
                gc.unfreeze()
                gc.collect()
                _collect_at = sys.getallocatedblocks() + _BLOCKS_BETWEEN_COLLECTIONS
            gc.freeze()
        if was_enabled:
            gc.enable()
