"""Finds the project file that an import names, the way that running a script from its usual place would."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tflint_perf.analysis.library_names import TENSORFLOW_PACKAGES
from tflint_perf.project.discovery import repository_of

_INIT = "__init__.py"
_LIBRARIES = frozenset(
    {"numpy", "scipy", "pandas", "sklearn", "torch", "jax", "absl", "six", "tqdm", "matplotlib", "cv2", "PIL", "gym"}
    | {"yaml", "transformers", "datasets", "google", "horovod", "tensorboard", *sys.stdlib_module_names}
)


class ModuleIndex:
    """Modules are named by path: a file's, or the folder's for a package without `__init__.py`.

    Paths are strings inside, because this is most of what a run with a warm cache does.
    """

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self._root = str(root)
        self._files = {str(path): path for path in files if path.name.endswith(".py")}
        self._folders: set[str] = set()
        for name in self._files:
            while (name := os.path.dirname(name)) not in self._folders and len(name) >= len(self._root):
                self._folders.add(name)
        self._resolved: dict[tuple[str, str, int], Path | None] = {}
        self._checkouts: dict[str, str] = {}

    def is_folder(self, module: Path) -> bool:
        return str(module) in self._folders

    def resolve(self, importer: Path, name: str, level: int) -> Path | None:
        key = (os.path.dirname(importer), name, level)
        if key not in self._resolved:
            self._resolved[key] = self._search(*key)
        found = self._resolved[key]
        # A file that imports its own name means the library that it is named after.
        return None if found == importer and not level and importer.name != _INIT else found

    def submodule(self, package: Path, name: str) -> Path | None:
        folder = str(package).removesuffix(os.sep + _INIT)
        return self._module(f"{folder}{os.sep}{name}") if folder in self._folders else None

    def package_of(self, module: Path) -> Path:
        folder = os.path.dirname(str(module).removesuffix(os.sep + _INIT))
        return self._files.get(f"{folder}{os.sep}{_INIT}") or Path(folder)

    def _module(self, stem: str) -> Path | None:
        found = self._files.get(f"{stem}{os.sep}{_INIT}") or self._files.get(f"{stem}.py")
        return found or (Path(stem) if stem in self._folders else None)

    def _search(self, folder: str, name: str, level: int) -> Path | None:
        tail = os.sep + name.replace(".", os.sep) if name else ""
        if level:
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return self._module(folder + tail)
        top = name.partition(".")[0]
        if top in TENSORFLOW_PACKAGES:
            return None
        candidates = [found for base in self._search_path(folder, top) if (found := self._module(base + tail))]
        if real := next((found for found in candidates if not self.is_folder(found)), None):
            return real
        if top in _LIBRARIES:
            return None
        return candidates[0] if candidates else self._by_suffix(folder, name)

    def _search_path(self, folder: str, top: str) -> list[str]:
        above = [folder]
        while len(above[-1]) > len(self._root):
            above.append(os.path.dirname(above[-1]))
        packages = [base for base in above if f"{base}{os.sep}{_INIT}" in self._files]
        plain = [base for base in above if base not in packages]
        if top in _LIBRARIES:
            return plain[:1] if top not in sys.stdlib_module_names or folder in plain else []
        # Scripts inside packages are often run directly, so a package's own folder counts, after the proper places.
        own = [folder] if folder in packages else []
        source = f"{self._checkout(folder)}{os.sep}src"
        return [*plain[:1], *own, *plain[1:], *packages, source, os.path.dirname(self._root)]

    def _checkout(self, folder: str) -> str:
        """Where a guess may look. Repositories that are checked side by side all have their own `utils`."""
        if folder not in self._checkouts:
            self._checkouts[folder] = max(self._root, str(repository_of(Path(folder)) or ""), key=len)
        return self._checkouts[folder]

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        stems = defaultdict(list)
        for name in self._files:
            stem = name.removesuffix(os.sep + _INIT).removesuffix(".py")
            stems[os.path.basename(stem)].append(stem)
        return stems

    def _by_suffix(self, folder: str, name: str) -> Path | None:
        """For `sys.path` edits and installed subprojects: the one nearest module whose path ends that way."""
        parts = name.split(".")
        tail = os.sep + os.sep.join(parts)
        checkout = os.path.join(self._checkout(folder), "")
        named = self._by_last_name.get(parts[-1], ())
        matches = [stem for stem in named if stem.endswith(tail) and f"{stem}{os.sep}".startswith(checkout)]
        if not matches and len(parts) > 1 and checkout + _INIT in self._files:
            # The checkout is itself the package, under another name.
            return self._module(checkout + os.sep.join(parts[1:]))
        closeness = [len(os.path.commonpath([stem, folder])) for stem in matches]
        if closeness and closeness.count(max(closeness)) == 1:
            return self._module(matches[closeness.index(max(closeness))])
        return None
