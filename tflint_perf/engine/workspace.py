"""What all the analyses of one project share: its cache, its index, its summaries and its syntax trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tflint_perf.engine.cache import Cache
from tflint_perf.engine.indexing import Indexer
from tflint_perf.index.records import FileIndex, digest
from tflint_perf.project.files import SourceFile
from tflint_perf.project.project import Component, Project
from tflint_perf.project.summaries import Summaries
from tflint_perf.project.targets import Targets
from tflint_perf.settings import Config

if TYPE_CHECKING:
    from tflint_perf.engine.sources import TreeCache


class Workspace:
    def __init__(self, root: Path, config: Config, *, cache: bool) -> None:
        self.root = root
        self.config = config
        self.cache = Cache(root if cache else None)
        self.indexer = Indexer(self.cache)

    def look_at(
        self, paths: Sequence[Path], open_file: Callable[[Path], SourceFile], buffers: Mapping[Path, bytes | str]
    ) -> None:
        """Take the project as it stands now. Indexes and results that still hold are kept."""
        self._files: dict[Path, SourceFile] = {}
        self._indexes: dict[Path, FileIndex] = {}
        self._open_file = open_file
        self._closure_digests: dict[Component, str] = {}
        self.buffers = buffers
        self.project = Project(self.root, paths, open_file, self._index)
        self.summaries: Summaries = Summaries(self.project, self.closure_digest, getattr(self, "summaries", None))
        self.targets = Targets(self.project, self.config.target_for)

    @cached_property
    def trees(self) -> TreeCache:
        from tflint_perf.engine.sources import TreeCache  # LibCST is slow to import.

        return TreeCache()

    def is_skipped_test(self, path: Path) -> bool:
        return self._index(path).header.is_test and not self.config.settings_for(path).check_tests

    def file_digest(self, path: Path) -> str:
        self._index(path)
        return self._files[path].digest

    def closure_digest(self, path: Path) -> str:
        """Changes with the file, with anything that it imports however indirectly, and with what those imports mean."""
        known = self._closure_digests
        for component in self.project.components_below(path, known):
            files = (f"{each} {self.file_digest(each)} {self.config.target_for(each)}" for each in component.paths)
            known[component] = digest([*files, *map(known.__getitem__, component.imports)])
        return known[self.project.component(path)]

    def save(self) -> None:
        if any(file.changed_meanwhile for file in self._files.values()):
            self.cache.discard()
        elif not self.buffers:
            self.cache.save()

    def _index(self, path: Path) -> FileIndex:
        if (found := self._indexes.get(path)) is None:
            file = self._files[path] = self._open_file(path)
            found = self._indexes[path] = self.indexer.index(file)
        return found
