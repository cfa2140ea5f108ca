"""Which files to check, and which project each belongs to."""

from __future__ import annotations

import functools
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_path
from tflint_perf.settings import Config
from tflint_perf.settings.patterns import compile_patterns

SUFFIXES = (".py", ".ipynb")
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".eggs", ".direnv", ".ipynb_checkpoints", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {"__pypackages__", "node_modules", "site-packages", "dist-packages"}
)
# An environment is told by its content: `env` is also what reinforcement learning calls a package.
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})

OnError = Callable[[TflintPerfError], None]


def _fail(error: TflintPerfError) -> None:
    raise error


def find_files(paths: Sequence[Path], config: Config, on_unreadable: OnError = _fail) -> list[Path]:
    """The files to check, absolute and sorted. `on_unreadable` is told of each subfolder that cannot be listed."""
    files: set[Path] = set()
    for given in paths:
        path = Path(os.path.abspath(given))
        try:
            mode = path.stat().st_mode
            if stat.S_ISDIR(mode):
                os.scandir(path).close()
        except OSError as error:
            raise TflintPerfError(f"{given}: {error.strerror}") from None
        if stat.S_ISDIR(mode):
            files.update(_walk(path, config, on_unreadable, _fail))
        elif not stat.S_ISREG(mode):
            raise TflintPerfError(f"{given}: not a regular file; use - to read standard input")
        elif not config.settings_for(path).is_excluded(path):
            files.add(path)
    return sorted(files)


def walk(root: Path, config: Config) -> list[Path]:
    """The files of a project. A folder that cannot be listed, or has bad settings, matters only once it is checked."""
    return sorted(_walk(root, config, lambda error: None, lambda error: None))


def project_root(path: Path) -> Path:
    """The nearest folder with `.git` or `pyproject.toml`; failing that, the one that the file is imported from."""
    return _root_of(path.parent)


def forget_project_roots() -> None:
    """For a long-lived process, after the disk has changed."""
    _root_of.cache_clear()


@functools.cache
def _root_of(folder: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git") or os.path.isfile(candidate / "pyproject.toml"):
            return candidate
    while os.path.isfile(folder / "__init__.py") and folder.parent != folder:
        folder = folder.parent
    return folder


@dataclass(frozen=True)
class _IgnoreFile:
    prefix: str
    lines: tuple[str, ...]


def _read_ignore_file(folder: Path, name: str) -> tuple[_IgnoreFile, ...]:
    try:
        text = (folder / name).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return ()
    lines = tuple(line for line in text.split("\n") if line.strip() and not line.startswith("#"))
    return (_IgnoreFile(os.path.join(folder, ""), lines),) if lines else ()


def _is_ignored(path: str, ignore_files: tuple[_IgnoreFile, ...]) -> bool:
    """`path` ends in a separator if it is a folder. The deepest file with an opinion decides."""
    for file in reversed(ignore_files):
        verdict = compile_patterns(file.lines).check_file(path[len(file.prefix) :]).include
        if verdict is not None:
            return verdict
    return False


def _inherited_ignore_files(root: Path) -> tuple[_IgnoreFile, ...]:
    """Those above `root` in its repository, unless they ignore `root` itself, which the user has asked for."""
    above = [root, *root.parents]
    top = next((folder for folder in above if os.path.exists(folder / ".git")), None)
    if top is None:
        return ()
    files = _read_ignore_file(top, ".git/info/exclude")
    for folder in reversed(above[1 : above.index(top) + 1]):
        files += _read_ignore_file(folder, ".gitignore")
    return () if root != top and _is_ignored(os.path.join(root, ""), files) else files


def _walk(root: Path, config: Config, on_unreadable: OnError, on_bad_settings: OnError) -> Iterator[Path]:
    pending = [(root, _inherited_ignore_files(root))]
    while pending:
        folder, ignore_files = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
            if folder != root and not _ENVIRONMENT_MARKERS.isdisjoint(entries):
                continue
            settings = config.settings_in(folder)
        except OSError as error:
            on_unreadable(TflintPerfError(f"{display_path(folder)}: cannot list the folder: {error.strerror}"))
            continue
        except TflintPerfError as error:
            on_bad_settings(error)
            continue
        if ".gitignore" in entries:
            ignore_files += _read_ignore_file(folder, ".gitignore")
        for name, entry in entries.items():
            # Like git, never enter a linked folder: it may be a loop, or a data set.
            if entry.is_dir(follow_symlinks=False):
                skipped = name in _SKIPPED_FOLDERS or _is_ignored(entry.path + os.sep, ignore_files)
                if not skipped and not settings.is_excluded(folder / name, is_folder=True):
                    pending.append((folder / name, ignore_files))
            elif name.lower().endswith(SUFFIXES) and os.path.isfile(entry):
                skipped = _is_ignored(entry.path, ignore_files) or settings.is_excluded(folder / name)
                if not skipped:
                    yield folder / name
