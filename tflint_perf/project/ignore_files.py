"""Applies `.gitignore` files where git cannot be asked, as in an unpacked archive."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from tflint_perf.settings.patterns import compile_patterns


class _Pattern(NamedTuple):
    text: str
    ignores: bool
    folders_only: bool


class IgnoreFile(NamedTuple):
    prefix: str
    patterns: tuple[_Pattern, ...]

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether its last matching pattern ignores `path`, or None if none matches.

        git matches a pattern against the entry alone, while pathspec also lets a parent folder match. So pathspec is
        shown no more of the path than the pattern has parts.
        """
        relative = path[len(self.prefix) :].replace(os.sep, "/")
        for text, ignores, folders_only in reversed(self.patterns):
            subject = relative if "/" in text else relative.rpartition("/")[2]
            fits = "**" in text or subject.count("/") == text.lstrip("/").count("/")
            if fits and (is_folder or not folders_only) and compile_patterns((text,)).match_file(subject):
                return ignores
        return None


IgnoreFiles = tuple[IgnoreFile, ...]


def read(folder: Path, name: str = ".gitignore") -> IgnoreFiles:
    try:
        text = (folder / name).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return ()
    patterns = tuple(
        _Pattern(line.removeprefix("!").rstrip("/"), not line.startswith("!"), line.endswith("/"))
        for line in map(str.rstrip, text.split("\n"))
        if line and not line.startswith("#")
    )
    return (IgnoreFile(os.path.join(folder, ""), patterns),) if patterns else ()


def is_ignored(path: str, files: IgnoreFiles, *, is_folder: bool = False) -> bool:
    """The deepest file with an opinion decides."""
    verdicts = (file.verdict(path, is_folder) for file in reversed(files))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def inherited(folder: Path, repository: Path) -> IgnoreFiles:
    """Those above `folder` in its repository, unless they ignore `folder` itself, which the user has asked for."""
    files, above = read(repository, ".git/info/exclude"), repository
    for name in folder.relative_to(repository).parts:
        files += read(above)
        above /= name
        if is_ignored(str(above), files, is_folder=True):
            return ()
    return files
