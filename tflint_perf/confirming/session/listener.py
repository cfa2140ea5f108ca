"""What follows a run while it lasts, and steers it."""

from __future__ import annotations

from tflint_perf.confirming.protocol import LoopSpent, Message
from tflint_perf.confirming.session.run import Run


class RunListener:
    """Follows a run and steers it. This one lets the script run to its capped end."""

    def hear(self, message: Message, run: Run) -> None:
        """Called for each message, after the run has recorded it."""

    def tick(self, seconds: float) -> None:
        """Called several times a second."""

    def has_seen_enough(self, run: Run) -> bool:
        return False

    def wants_more_of(self, spent: LoopSpent, run: Run) -> bool:
        """Whether a loop that has had its steps should go on."""
        return False

    def warn_unguarded(self, reason: str) -> None:
        """Called before the script starts, if the kernel will not guard its writes."""


class Relay(RunListener):
    """A listener that keeps another, which shows progress, informed."""

    def __init__(self, progress: RunListener) -> None:
        self._progress = progress

    def hear(self, message: Message, run: Run) -> None:
        self._progress.hear(message, run)

    def tick(self, seconds: float) -> None:
        self._progress.tick(seconds)

    def warn_unguarded(self, reason: str) -> None:
        self._progress.warn_unguarded(reason)
