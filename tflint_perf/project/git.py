"""Asks git which files of a repository count: those that it tracks, and the others that it does not ignore."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_TIMEOUT_SECONDS = 120
# Git sets these for its hooks, and they would point every query at the hook's repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_INDEX_ENTRY = re.compile(r"(\d{6}) [0-9a-f]{40,64} \d\t")
_SUBMODULE_MODE = "160000"
_UNREADABLE = re.compile(r"could not open directory '(.*)':")


class Listing(NamedTuple):
    """Paths relative to the listed folder, with `/`."""

    files: list[str]
    unentered: list[str]
    """The folders that git did not look into: submodules, other nested repositories, and those that it cannot read."""


def list_folder(folder: Path, repository: Path, skipped_names: Iterable[str]) -> Listing | None:
    """None if git cannot tell: it is not installed, say, or the repository is damaged or another user's."""
    skips = [f"--exclude={name}/" for name in skipped_names]
    answer = _git(folder, repository, "ls-files", "-z", "--stage", "--others", "--exclude-standard", *skips)
    if answer is None:
        return None
    output, warnings = answer
    listing = Listing([], [name.rstrip("/") for name in _UNREADABLE.findall(warnings)])
    for line in output.split("\0")[:-1]:
        tracked = _INDEX_ENTRY.match(line)
        name = line[tracked.end() :] if tracked else line
        is_repository = tracked[1] == _SUBMODULE_MODE if tracked else name.endswith("/")
        (listing.unentered if is_repository else listing.files).append(name.rstrip("/"))
    return listing


def ignores(folder: Path, repository: Path) -> bool:
    return _git(folder.parent, repository, "check-ignore", "--quiet", "--no-index", f"./{folder.name}") is not None


def _git(folder: Path, repository: Path, *arguments: str) -> tuple[str, str] | None:
    """The stdout and stderr of a command that succeeds."""
    import subprocess

    variables = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    variables |= {"GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(repository)), "LC_ALL": "C"}
    # A repository's configuration may name a program as its file monitor, and checking must not run it.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout), os.fsdecode(done.stderr)
