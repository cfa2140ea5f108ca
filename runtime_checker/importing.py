"""Acts when the script imports something, so that its own settings (such as TF_USE_LEGACY_KERAS) come first."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import channel, instrument, sites, state
from .protocol.messages import Stage


def user_code(path: Path) -> CodeType:
    filename = state.request.copies.get(path, path)
    with open(filename, "rb") as file:
        return instrument.compile_source(file.read(), str(filename), str(path))


class _UserLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return user_code(sites.user_path(self.path) or Path(self.path))


class Finder:
    """Instruments the user's modules, and calls `actions[name](module)` once a library has been imported.

    TensorFlow and Keras import each other, so actions wait until the outermost of them is complete. They then run in
    the order given, before the script's `import` statement returns.
    """

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions
        self._depth = 0
        self._imported: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return spec
        if name in self._actions:
            self._watch(name, spec.loader)
        elif not self._depth and spec.origin and sites.user_path(spec.origin):
            spec.loader = _UserLoader(name, spec.origin)
        return spec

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

    def _act(self) -> None:
        for name in list(self._actions):
            if not self._depth and name in self._imported and name in self._actions and name in sys.modules:
                self._actions.pop(name)(sys.modules[name])
