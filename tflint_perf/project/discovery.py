"""Which files to check, and which project each belongs to."""

from __future__ import annotations

import functools
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_path
from tflint_perf.project import git, ignore_files
from tflint_perf.settings import Config, Settings

SUFFIXES = (".py", ".ipynb")
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".venv", ".eggs", ".direnv", ".ipynb_checkpoints", "__pycache__"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {"__pypackages__", "node_modules", "site-packages", "dist-packages"}
)
# An environment is told by its content: `env` is also what reinforcement learning calls a package.
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")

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
            files.update(_Search(config, on_unreadable, _fail).files_in(path))
        elif not stat.S_ISREG(mode):
            raise TflintPerfError(f"{given}: not a regular file; use - to read standard input")
        elif not config.settings_for(path).is_excluded(path):
            files.add(path)
    return sorted(files)


def walk(root: Path, config: Config) -> list[Path]:
    """The files of a project. A folder that cannot be listed, or has bad settings, matters only once it is checked."""
    return sorted(set(_Search(config, lambda error: None, lambda error: None).files_in(root)))


def project_root(path: Path) -> Path:
    """A file's repository, or else its `local_root`."""
    repository, local = repository_of(path.parent), local_root(path.parent)
    # A repository at the home folder holds dotfiles, and the projects below it are not parts of one program.
    return local if repository is None or str(repository) == os.path.expanduser("~") else repository


@functools.cache
def repository_of(folder: Path) -> Path | None:
    """The nearest folder with `.git`."""
    if os.path.exists(folder / ".git"):
        return folder
    return None if folder.parent == folder else repository_of(folder.parent)


@functools.cache
def local_root(folder: Path) -> Path:
    """The nearest folder with `pyproject.toml` below any repository's root; else the one to import `folder` from."""
    repository = repository_of(folder)
    for candidate in (folder, *folder.parents):
        if candidate == repository or candidate.name in _SKIPPED_FOLDERS:
            break
        if os.path.isfile(candidate / "pyproject.toml"):
            return candidate
    while folder not in (repository, folder.parent) and folder.parent.name not in _SKIPPED_FOLDERS:
        if not _is_imported_from_above(folder):
            break
        folder = folder.parent
    return folder


def _is_imported_from_above(folder: Path) -> bool:
    """A download such as `project-main` may have an `__init__.py`, but what lies beside it is not its program."""
    if not os.path.isfile(folder / "__init__.py"):
        return False
    is_importable = folder.name.isidentifier() and str(folder.parent) != os.path.expanduser("~")
    return is_importable or os.path.isfile(folder.parent / "__init__.py")


def forget_project_roots() -> None:
    """For a long-lived process, after the disk has changed."""
    repository_of.cache_clear()
    local_root.cache_clear()


class _Search:
    """Lists the scripts and notebooks below one folder."""

    def __init__(self, config: Config, on_unreadable: OnError, on_bad_settings: OnError) -> None:
        self._config = config
        self._on_unreadable = on_unreadable
        self._on_bad_settings = on_bad_settings

    def files_in(self, folder: Path) -> list[Path]:
        """The folder was asked for, so it is searched even if the repository around it ignores it or all it holds."""
        repository = repository_of(folder)
        if repository is None:
            return list(self._scan(folder, ()))
        listing = git.list_folder(folder, repository, _SKIPPED_FOLDERS)
        if listing is None:
            found = list(self._scan(folder, ignore_files.inherited(folder, repository)))
        else:
            found = list(self._listed(folder, listing))
        if folder != repository and (not found or (listing is not None and git.ignores(folder, repository))):
            found += self._scan(folder, ())
        return found

    def _listed(self, root: Path, listing: git.Listing) -> Iterator[Path]:
        @functools.cache
        def entered(relative: str) -> tuple[Path, Settings] | None:
            """A folder and its settings, unless the search leaves out it or a folder above it."""
            folder = root / relative
            if relative and not ((outer := entered(relative.rpartition("/")[0])) and _enters(folder, outer[1])):
                return None
            settings = self._settings_in(folder)
            return None if settings is None else (folder, settings)

        for relative in listing.files:
            above, _, name = relative.rpartition("/")
            if name.lower().endswith(SUFFIXES) and (place := entered(above)):
                path = place[0] / name
                if os.path.isfile(path) and not place[1].is_excluded(path):
                    yield path
        for relative in listing.unentered:
            if (place := entered(relative)) and os.path.isdir(place[0]):
                yield from self.files_in(place[0]) if os.path.exists(place[0] / ".git") else self._scan(place[0], ())

    def _scan(self, root: Path, inherited: ignore_files.IgnoreFiles) -> Iterator[Path]:
        pending = [(root, inherited)]
        while pending:
            folder, ignoring = pending.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError as error:
                cause = f"{display_path(folder)}: cannot list the folder: {error.strerror}"
                self._on_unreadable(TflintPerfError(cause))
                continue
            if ".git" in entries and folder != root:
                yield from self.files_in(folder)
                continue
            if (settings := self._settings_in(folder)) is None:
                continue
            if ".gitignore" in entries:
                ignoring += ignore_files.read(folder)
            for name, entry in entries.items():
                # Like git, never enter a linked folder: it may be a loop, or a data set.
                if entry.is_dir(follow_symlinks=False):
                    ignored = ignore_files.is_ignored(entry.path, ignoring, is_folder=True)
                    if not ignored and _enters(folder / name, settings):
                        pending.append((folder / name, ignoring))
                elif name.lower().endswith(SUFFIXES) and os.path.isfile(entry):
                    ignored = ignore_files.is_ignored(entry.path, ignoring)
                    if not ignored and not settings.is_excluded(folder / name):
                        yield folder / name

    def _settings_in(self, folder: Path) -> Settings | None:
        try:
            return self._config.settings_in(folder)
        except TflintPerfError as error:
            self._on_bad_settings(error)
            return None


def _enters(folder: Path, outer_settings: Settings) -> bool:
    return not (
        folder.name in _SKIPPED_FOLDERS
        or outer_settings.is_excluded(folder, is_folder=True)
        or any(os.path.exists(os.path.join(folder, marker)) for marker in _ENVIRONMENT_MARKERS)
    )
