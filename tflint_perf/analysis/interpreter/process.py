"""The state of the analysed program that belongs to no frame."""

from __future__ import annotations

from pathlib import Path

from tflint_perf.analysis.domain.objects import Class, Function, Instance, Module
from tflint_perf.analysis.domain.store import Namespace
from tflint_perf.analysis.domain.values import Value


class Process:
    def __init__(self, entry_module: Path) -> None:
        self.entry_module = entry_module
        self.modules: dict[Path, Module] = {}
        self.values: dict[object, Value] = {}
        """What libraries keep for the whole process, such as flags and the default summary writer."""
        self.newest: dict[Class, Instance] = {}
        self.defined: list[Function] = []
        """New functions that may turn out to be entry points."""
        self.instances_made = 0
        self._attributes: dict[Value, Namespace] = {}

    def adopt(self, value: Value, namespace: Namespace) -> None:
        """Say when an opaque value was made, so that what is then assigned on it counts as no older."""
        self._attributes[value] = namespace

    def attributes_of(self, value: Value, *, create: bool = False) -> Namespace | None:
        """What the program has assigned on a value that is otherwise opaque."""
        if create and value not in self._attributes:
            self._attributes[value] = Namespace(0)
        return self._attributes.get(value)
