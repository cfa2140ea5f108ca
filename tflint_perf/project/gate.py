"""The word gate: which files and functions can lead to a finding, judged from names alone.

A definition is *hot* for a rule if it uses one of the rule's triggers, or the name of a definition that is hot. Only
hot definitions are worth starting from. One that is not hot, and makes no object that the analysis follows, is *cold*:
in a large program, calls of it are not followed.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.analysis.library_names import TENSORFLOW_PACKAGES
from tflint_perf.project.heat import Heat, HeatMap
from tflint_perf.project.project import Project
from tflint_perf.project.scan import Segment
from tflint_perf.project.vocabulary import KERAS, NOTABLE, Vocabulary, union
from tflint_perf.rule_api.rule import Rule

LARGE_PROGRAM = 25_000
"""Characters of code, without comments and strings, in a root and all that it imports."""


class Plan(NamedTuple):
    """How to analyse one root."""

    entries: list[str]
    """The definitions to enter if nothing calls them, callers first."""
    live: int
    """The mask of the rules that the root can reach, and whose needs it meets."""
    focus: int
    """The mask that keeps a function from being cold."""
    about_keras: bool
    is_large: bool


class Gate:
    def __init__(self, project: Project, rules: Sequence[Rule]) -> None:
        self._project = project
        self._vocabulary = Vocabulary(rules)
        self._heat = HeatMap(project, self._vocabulary)
        self._by_name: dict[Path, Heat] = {}

    def may_hold_findings(self, path: Path) -> bool:
        """Whether any program could have a finding in this file."""
        file, rules = self._project.file(path), self._vocabulary.starting
        return bool(self._vocabulary.triggered(file.words, file.text_for_matching) & rules or self._hot(path, rules))

    def plan(self, root: Path) -> Plan | None:
        """None if `root` is not worth running."""
        program = self._project.reached_from(root)
        if not (live := self._possible(root, program)):
            return None
        handed_on = self._handed_on(root, program, live)
        live &= union(self._heat.of(root).masks) | handed_on
        starts = self._hot(root, live & self._vocabulary.starting, handed_on & self._vocabulary.starting)
        hot = [segment for segment in starts if segment.kind in ("function", "code")]
        if not hot:
            return None
        functions = [segment for segment in hot if segment.kind == "function"]
        in_statements = sorted(
            name for segment in hot if segment.kind == "code" for name in segment.defines if name[0] != "."
        )
        about_keras = bool(live & self._vocabulary.about_keras)
        followed = live | NOTABLE | (KERAS if about_keras else 0)
        focus = followed | self._vocabulary.as_maker(followed)
        is_large = sum(len(self._project.file(path).bare_code) for path in program) > LARGE_PROGRAM
        return Plan([*_callers_first(functions), *in_statements], live, focus, about_keras, is_large)

    def is_cold(self, path: Path, name: str, focus: int) -> bool:
        """Whether a top-level function or class, or `Class.method`, is known to be cold."""
        if path not in self._by_name:
            heat = self._by_name[path] = {}
            for segment, mask in zip(self._project.file(path).segments, self._heat.of(path).masks, strict=True):
                # A name that a statement also binds may mean anything.
                mask = {"class": 0, "function": mask}.get(segment.kind, ~0)
                for named in (segment.name, segment.name.partition(".")[0]) if segment.name else segment.defines:
                    heat[named] = heat.get(named, 0) | mask
        return not self._by_name[path].get(name, ~0) & focus

    def _possible(self, root: Path, program: list[Path]) -> int:
        """The rules whose needs the root meets."""
        possible = self._vocabulary.satisfied(union(union(self._heat.needs_in(path).values()) for path in program))
        if all(TENSORFLOW_PACKAGES.isdisjoint(self._project.file(path).packages) for path in program):
            possible &= self._vocabulary.without_tensorflow
        if not possible:
            return 0  # Before anything is outlined.
        on_import = union(self._heat.of(path).on_import for path in program)
        return possible & self._vocabulary.satisfied(union(self._heat.of(root).masks) | on_import)

    def _handed_on(self, root: Path, program: list[Path], rules: int) -> int:
        """The rules that the root reaches only by giving an object to a module that does not import its class."""
        heat = self._heat.of(root)
        reached = union(heat.masks)
        sought = rules & self._vocabulary.made(reached) & ~reached & ~self._vocabulary.local
        methods = {name for name, mask in heat.attributes.items() if mask & sought} if sought else set()
        return sought & union(
            heat.attributes[name] & ~self._heat.of(path).attributes.get(name, 0)
            for path in (program if methods else ())
            for name in methods & self._project.file(path).words
        )

    def _hot(self, path: Path, live: int, handed_on: int = 0) -> list[Segment]:
        local, made = self._vocabulary.local, self._vocabulary.made
        rows = zip(self._project.file(path).segments, self._heat.of(path).masks, self._heat.own(path), strict=True)
        return [segment for segment, mask, own in rows if (mask & ~local | own) & live or made(mask) & handed_on]


def _callers_first(functions: list[Segment]) -> list[str]:
    """Entering a caller first gives its callees real arguments. Otherwise the file's order stands."""

    def called_as(segment: Segment) -> str:
        owner, _, name = segment.name.rpartition(".")
        return owner if name.startswith("__") and owner else name

    names = {called_as(segment) for segment in functions}
    calls = {
        segment.name: {name for name in names if name in segment.words or f".{name}" in segment.words}
        - {called_as(segment)}
        for segment in functions
    }
    ordered: list[str] = []
    while functions:
        called = frozenset().union(*(calls[segment.name] for segment in functions))
        first = [segment for segment in functions if called_as(segment) not in called] or functions
        ordered += [segment.name for segment in first]
        functions = [segment for segment in functions if called_as(segment) in called] if first is not functions else []
    return ordered
