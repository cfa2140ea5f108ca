"""The TensorFlow versions that a program may run on."""

from __future__ import annotations

from dataclasses import dataclass

Release = tuple[int, int]
"""Major and minor version."""

OLDEST: Release = (0, 0)
NEWEST: Release = (999, 999)
FIRST_WITH_KERAS_3: Release = (2, 16)


@dataclass(frozen=True)
class Target:
    """An inclusive range of releases. "Known to be X" means that the whole range is."""

    oldest: Release = OLDEST
    newest: Release = NEWEST
    legacy_keras: bool = False
    """The program uses Keras 2 whatever the release, as with tf-keras."""
    torch_backend: bool = False
    """Keras runs on PyTorch, where nothing is traced by default."""

    def at_least(self, release: Release) -> bool:
        return self.oldest >= release

    def before(self, release: Release) -> bool:
        return self.newest < release

    @property
    def keras_2(self) -> bool:
        return self.legacy_keras or self.before(FIRST_WITH_KERAS_3)

    def narrowed(self, other: Target) -> Target | None:
        """The releases in both ranges, or None if they share none."""
        oldest, newest = max(self.oldest, other.oldest), min(self.newest, other.newest)
        legacy_keras, on_torch = self.legacy_keras or other.legacy_keras, self.torch_backend or other.torch_backend
        return Target(oldest, newest, legacy_keras, on_torch) if oldest <= newest else None
