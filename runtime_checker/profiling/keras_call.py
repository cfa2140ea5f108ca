"""How far a call of `fit`, `evaluate` or `predict` has come."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .ledger import Loop
from .recorder import TimedSite


@dataclass
class Running:
    site: TimedSite
    model: Any
    callbacks: Any = None
    epochs: Loop | None = None
    batches: Loop | None = None
    """An epoch that passes wholly in routine has none."""
    first_epoch: int = 0
    epochs_done: int = 0
    batch: int = 0
    """The steps of the batches that the ledger has yet to hear of."""
    in_hook: bool = False
    has_ended: bool = False
    cut: bool = False
    stops_after_batch: bool = False

    @property
    def warming(self) -> bool:
        """Only the batches and epochs of a site's first call repeat, and not the first of those."""
        return not self.site.visits or (self.has_ended and self.site.starts == 1)

    def count_to(self, batch: int) -> int:
        """Notes that a call has ended with this batch, and returns its steps: several, with `steps_per_execution`."""
        steps = max(int(batch) + 1 - (self.batches.iterations if self.batches else 0) - self.batch, 1)
        self.batch += steps
        return steps
