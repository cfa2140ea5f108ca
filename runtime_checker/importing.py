"""Acts when the script imports something, so that its own settings (such as TF_USE_LEGACY_KERAS) come first."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import channel, instrument, sites, state
from .guard.overlay import Overlay
from .protocol.messages import Stage

stand_ins: list[Callable[[bytes], CodeType | None]] = []
"""Each may offer other code for a module's source, as a notebook does for one that its cell wrote."""


def user_code(path: Path) -> CodeType:
    filename = state.request.copies.get(path, path)
    with open(filename, "rb") as file:
        source = file.read()
    offered = next(filter(None, (stand_in(source) for stand_in in stand_ins)), None)
    return offered or instrument.compile_source(source, str(filename), str(path))


class _UserLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return user_code(sites.user_path(self.path) or Path(self.path))


class Finder:
    """Instruments the user's modules, and calls `actions[name](module)` once a library has been imported.

    TensorFlow and Keras import each other, so actions wait until the outermost of them is complete. They then run in
    the order given, before the script's `import` statement returns.
    """

    def __init__(
        self, actions: dict[str, Callable[[Any], None]], overlay: Overlay | None = None, *, instruments: bool = True
    ) -> None:
        self._actions = actions
        self._overlay = overlay
        self._instruments = instruments
        self._depth = 0
        self._imported: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not self._depth and (written := self._written(name, sys.path if path is None else path)):
            return written
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None and not self._depth:
            return self._written(name, sys.path if path is None else path, bare_folder=True)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return spec
        if name in self._actions:
            self._watch(name, spec.loader)
        elif self._instruments and not self._depth and spec.origin and sites.user_path(spec.origin):
            spec.loader = _UserLoader(name, spec.origin)
        return spec

    def _written(
        self, name: str, folders: Sequence[str], *, bare_folder: bool = False
    ) -> importlib.machinery.ModuleSpec | None:
        """A module that the script has written or moved into place, which Python's own search does not see."""
        if self._overlay is None or name in sys.builtin_module_names:
            return None
        for folder in (os.path.abspath(each) for each in list(folders) if isinstance(each, str)):
            if not self._overlay.has_changes_in(folder):
                continue
            base = os.path.join(folder, name.rpartition(".")[2])
            for file in (os.path.join(base, "__init__.py"), base + ".py"):
                if os.path.isfile(file) and self._overlay.to_read(file) not in (file, os.path.realpath(file)):
                    return importlib.util.spec_from_file_location(name, file, loader=_UserLoader(name, file))
            if bare_folder and os.path.isdir(base):
                spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [base]
                return spec
        return None

    def _watch(self, name: str, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            if name == "tensorflow":
                channel.send(Stage("importing TensorFlow"))
            self._depth += 1
            try:
                execute(module)
                self._imported.add(name)
            finally:
                self._depth -= 1
                self._act()

        loader.exec_module = exec_module

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        self._imported.update(self._actions.keys() & sys.modules.keys())
        self._act()

    def _act(self) -> None:
        for name in list(self._actions):
            if not self._depth and name in self._imported and name in self._actions and name in sys.modules:
                self._actions.pop(name)(sys.modules[name])
