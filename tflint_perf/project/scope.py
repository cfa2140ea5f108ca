"""Which files are analysed together: those that are being checked, with the whole project of each."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.project import discovery
from tflint_perf.settings import Config


class Scope(NamedTuple):
    """Files that may import one another. Equal scopes hold the same files."""

    root: Path
    """The deepest folder that holds them all. It may hold much else, and is not searched."""
    folders: frozenset[Path]
    """The folders whose files belong."""
    strays: frozenset[Path]
    """The other files that belong: named, but left out by the search of their folder."""


class Scopes:
    """Works out scopes. It searches each folder once, until it is refreshed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._companions: frozenset[Path] = frozenset()
        self._companion_scopes: dict[Scope, list[Path]] | None = None
        self._listings: dict[Path, list[Path]] = {}

    def refresh(self) -> None:
        discovery.forget_project_roots()
        self._listings.clear()
        self._companion_scopes = None

    def keep_together(self, files: Iterable[Path]) -> None:
        """For a host that checks file by file: each of `files` gets the scope that they would have in one check."""
        self._companions, self._companion_scopes = frozenset(files), None

    def of(self, files: Sequence[Path]) -> dict[Scope, list[Path]]:
        """`files` by their scope. They share one, unless they lie on different Windows drives."""
        if self._companions.isdisjoint(files):
            return self._by_drive(files)
        if not self._companions.issuperset(files):
            scopes = self._by_drive({*files, *self._companions})
        else:
            scopes = self._companion_scopes = self._companion_scopes or self._by_drive(self._companions)
        members = {scope: [path for path in files if path.anchor == scope.root.anchor] for scope in scopes}
        return {scope: paths for scope, paths in members.items() if paths}

    def files(self, scope: Scope) -> list[Path]:
        if len(scope.folders) == 1 and not scope.strays:
            return self._listing(*scope.folders)
        return sorted(scope.strays.union(*map(self._listing, scope.folders)))

    def _by_drive(self, files: Iterable[Path]) -> dict[Scope, list[Path]]:
        drives: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            drives[path.anchor].append(path)
        return {self._scope(paths): paths for paths in drives.values()}

    def _scope(self, files: Sequence[Path]) -> Scope:
        folders: set[Path] = set()
        strays = set(files)
        # The usual case, without the cost of finding each file's project.
        if strays.issubset(self._listing(root := discovery.project_root(files[0]))):
            return Scope(root, frozenset([root]), frozenset())
        # A file that its repository ignores still has neighbours, which the second round finds.
        for root_of in (discovery.project_root, lambda path: discovery.local_root(path.parent)):
            by_folder: dict[Path, set[Path]] = defaultdict(set)
            for path in strays:
                by_folder[root_of(path)].add(path)
            # Outer folders come first, and mostly cover the inner ones.
            for folder in sorted(by_folder):
                left = by_folder[folder] & strays
                is_outermost = folders.isdisjoint((folder, *folder.parents))
                if is_outermost or any(map(os.path.exists, left)):
                    folders.add(folder)
                    strays.difference_update(self._listing(folder))
        root = Path(os.path.commonpath(list(folders)))
        return Scope(root, frozenset(folders), frozenset(filter(os.path.exists, strays)))

    def _listing(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            self._listings[folder] = discovery.walk(folder, self._config)
        return self._listings[folder]
