"""What a rule is, and how rules are found."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from tflint_perf.rule_api.costs import Cost, Fixed

if TYPE_CHECKING:
    from tflint_perf.analysis.domain.signals import Signal, Trigger
    from tflint_perf.analysis.program import Program
    from tflint_perf.core.findings import Fix
    from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix, Switched

    Planner = Callable[[Program, list[Diagnosis]], Fix | NoFix]

_RULES_PACKAGE = "tflint_perf.rules"


@dataclass(frozen=True, eq=False)
class Rule:
    """One rule. Its package's docstring is its manual page, and its package's `RULE` is this object.

    The package may also hold `fix.py`, `verdict.py` and `probe.py`, which are loaded only when needed.
    """

    code: str
    name: str
    check: Callable[[Program], Iterable[Diagnosis | Switched]]
    triggers: Sequence[Trigger] = ()
    """The rule runs on the programs that meet one of these."""
    default: bool = True
    cost: Cost = Fixed("medium", "")  # noqa: RUF009 (it is immutable)
    needs_tensorflow: bool = True
    """Some file of the program must import TensorFlow or Keras."""
    reads: Sequence[Signal] = ()
    """The frequent events and kinds that it needs beyond those of its triggers. Others may be left out of a program."""

    @property
    def has_opt_in(self) -> bool:
        """Whether selecting it finds more than the default does."""
        return not self.default or any(trigger.opt_in for trigger in self.triggers)

    @property
    def package(self) -> str:
        return f"{_RULES_PACKAGE}.{self.name.replace('-', '_')}"

    @property
    def folder(self) -> Path:
        return Path(sys.modules[self.package].__path__[0])

    @property
    def page(self) -> str:
        """The manual page, in Markdown, without a title. Its first line is the summary."""
        return (sys.modules[self.package].__doc__ or "").strip()

    @property
    def summary(self) -> str:
        return self.page.partition("\n")[0]

    @property
    def planner(self) -> Planner | None:
        """Its `fix.plan`, if it has a fix."""
        module = self.part("fix")
        return cast("Planner", module.plan) if module else None

    def part(self, name: str) -> ModuleType | None:
        """The rule's `fix` or `verdict` module, if it has one."""
        module = f"{self.package}.{name}"
        return importlib.import_module(module) if importlib.util.find_spec(module) else None


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    """Every rule, in order of code."""
    package = importlib.import_module(_RULES_PACKAGE)
    names = (found.name for found in pkgutil.iter_modules(package.__path__) if found.ispkg)
    modules = (importlib.import_module(f"{_RULES_PACKAGE}.{name}") for name in names)
    return tuple(sorted((module.RULE for module in modules), key=lambda rule: rule.code))
