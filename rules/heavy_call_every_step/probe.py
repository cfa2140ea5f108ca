"""6 steps of a small dense model: `evaluate` after each, against after every fifth."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..probe_parts import compiled_model

_ROWS, _TARGETS = np.ones((32, 16), "float32"), np.ones((32, 1), "float32")


def _training(period: int) -> Callable[[], object]:
    model = compiled_model()

    def train() -> None:
        for step in range(6):
            model.train_on_batch(_ROWS, _TARGETS)
            if step % period == 0:
                model.evaluate(_ROWS, _TARGETS, verbose=0)  # watched

    return train


def slow() -> Callable[[], object]:
    return _training(1)


def fast() -> Callable[[], object]:
    return _training(5)
