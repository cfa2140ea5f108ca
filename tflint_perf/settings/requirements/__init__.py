"""Finds the TensorFlow versions that a project's packaging files, or a notebook's magics, ask for.

These files belong to other tools, so one that cannot be parsed is a note and no error.
"""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tflint_perf.core.target import Target
from tflint_perf.settings.requirements.formats import GLOBS, Authority, format_of, may_have_format
from tflint_perf.settings.requirements.needs import Need, Needs, installed_by, target_of, tightest

__all__ = ["GLOBS", "declared_target", "inherit", "installed_target"]

_SUBFOLDERS = frozenset({"requirements", "constraints", "docker", ".devcontainer", "conda", "envs", "environments"})


def declared_target(folder: Path, note: Callable[[str], None]) -> Target | None:
    """What the files of one folder say together, or None if they name neither TensorFlow nor Keras."""
    said: dict[Authority, list[Needs]] = defaultdict(list)
    for path in _files(folder):
        if (kind := format_of(path)) and any(needs := kind.read(path, note)):
            said[kind.authority].append(needs)
    if not said:
        return None
    ranges = (tightest(each.versions for each in said[authority]) for authority in Authority)
    target = Target()
    for other in filter(None, ranges):
        target = target.narrowed(other) or target  # In a conflict, the higher authority stands.
    return dataclasses.replace(target, legacy_keras=_uses_keras_2(said))


def inherit(own: Target | None, outer: Target) -> Target:
    """A folder's range, given that of the folders above it. A workspace's root pins what its members leave open."""
    if own is None:
        return outer
    is_open = (own.oldest, own.newest) == (Target.oldest, Target.newest)
    if is_open or (own.oldest != own.newest and outer.oldest == outer.newest):
        return own.narrowed(outer) or own
    return own


def installed_target(magics: Iterable[str]) -> Target | None:
    """The range that a notebook sets up for itself, with `pip install` or Colab's `%tensorflow_version`."""
    needs: list[Need] = []
    for line in magics:
        if line.startswith("%tensorflow_version"):
            needs += [Need.of("tensorflow", version) for version in line.partition("#")[0].split()[1:2]]
        else:
            needs += installed_by(line)
    return target_of(needs)


def _uses_keras_2(said: dict[Authority, list[Needs]]) -> bool:
    """tf-keras counts only where the project asks for it: other packages bring it into locks, beside Keras 3."""
    every = [needs for own in said.values() for needs in own]
    if any(needs.sets_legacy_keras for needs in every):
        return True
    direct = (needs for needs in said[Authority.REQUIRED] if not needs.has_keras_3)
    if any(need.name == "tf-keras" for needs in direct for need in needs.found):
        return True
    return any(needs.has_keras_2 for needs in every) and not any(needs.has_keras_3 for needs in every)


def _files(folder: Path) -> Iterator[Path]:
    for name in _names(folder):
        if name in _SUBFOLDERS:
            yield from (folder / name / inner for inner in _names(folder / name))
        else:
            yield folder / name


def _names(folder: Path) -> list[str]:
    """A first sieve, since a folder may hold a whole data set."""
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [name for name in names if name in _SUBFOLDERS or may_have_format(name)]
