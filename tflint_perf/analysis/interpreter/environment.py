"""What the interpreter asks of the project, and of the models of libraries."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tflint_perf.analysis.domain.context import Call, Site
from tflint_perf.analysis.domain.objects import Class, DefinitionKey, Instance, Kind
from tflint_perf.analysis.domain.values import Choice, External, Value

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine
    from tflint_perf.source.tree import SourceTree


class Sources(Protocol):
    def tree(self, path: Path) -> SourceTree: ...

    def resolve(self, importer: Path, name: str, level: int) -> Path | None: ...

    def submodule(self, package: Path, name: str) -> Path | None: ...

    def package_of(self, module: Path) -> Path: ...

    def is_folder(self, module: Path) -> bool: ...

    def imports(self, importer: Path, module: Path) -> bool:
        """Directly or not."""

    def may_export(self, module: Path, name: str) -> bool: ...

    def packages(self, module: Path) -> frozenset[str]:
        """The top-level names that the module imports."""

    def uses_tensorflow(self, module: Path) -> bool: ...

    def summary(self, definition: DefinitionKey) -> int | None:
        """None if the name may mean something else too. The name "" stands for the module's own statements."""

    def note_entered(self, definition: DefinitionKey) -> None:
        """The result will depend on this definition's body."""


class Library(Protocol):
    def call(self, m: Machine, callee: Value, call: Call) -> Value:
        """Call anything that the project does not define."""

    def name(self, m: Machine, external: External) -> Value:
        """What a dotted name stands for."""

    def member(self, m: Machine, instance: Instance, name: str) -> Value | None:
        """An attribute that a library gives the instance."""

    def merged(self, m: Machine, choice: Choice, attribute: str) -> Instance | None:
        """One object that can stand for all the options when `attribute` is read."""

    def operate_on(self, m: Machine, operands: Iterable[Value], site: Site) -> None: ...

    def kind_of_subclass(self, cls: Class) -> tuple[Kind, str]: ...

    def best_known(self, candidates: Iterable[str]) -> str | None:
        """Which of the names that star imports could have supplied means something."""
