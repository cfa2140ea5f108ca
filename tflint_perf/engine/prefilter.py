"""Decides from the effect summaries which rules can have a finding in a program, and where to enter it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain import events
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import Flag, InLoop, Trigger
from tflint_perf.analysis.focus import Focus
from tflint_perf.analysis.library_names import TENSORFLOW_PACKAGES
from tflint_perf.index.records import Definition
from tflint_perf.project.project import Component, Project
from tflint_perf.project.summaries import Summaries
from tflint_perf.rule_api.rule import Rule, all_rules

_WRITES = effects.bit(Flag.WRITES)
_PROCESS_WIDE = effects.bit(events.EagerModeSet) | effects.bit(events.EagerForced)
_KEPT_OBJECTS = effects.union(map(effects.bit, (*Kind, events.TracedCall, events.Compile)))
_REPORTED_OBJECTS = effects.union(map(effects.bit, (Kind.MODEL, Kind.OPTIMIZER, Kind.VARIABLE, Kind.DATASET)))


class ModulePlan(NamedTuple):
    """How to analyse one entry module."""

    triggers: tuple[tuple[str, int], ...]
    """The code of each rule whose trigger the program meets, and the trigger's position in that rule."""
    entry_points: tuple[str, ...]
    """The definitions to enter if nothing calls them, callers first."""
    causes: int | None
    """The triggers' causes as a mask. None in the reference mode, which prunes nothing."""

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in all_rules() if any(code == rule.code for code, _ in self.triggers)]

    def focus(self, met: frozenset[Trigger] | None = None) -> Focus:
        """A rule's further `reads` count only once a run has `met` its trigger. None stands for all."""
        return _focus(self.triggers, met if self.causes is not None else None)


@functools.cache
def encoding() -> effects.Encoding:
    return effects.Encoding(signal for rule in all_rules() for signal in effects.signals_of(rule.triggers))


@functools.cache
def _focus(live: tuple[tuple[str, int], ...], met: frozenset[Trigger] | None) -> Focus:
    rules = {rule.code: rule for rule in all_rules()}
    triggers = {rules[code].triggers[position]: rules[code] for code, position in live}
    reads = [signal for trigger, rule in triggers.items() if met is None or trigger in met for signal in rule.reads]
    return Focus(encoding(), list(triggers), reads)


class _Test(NamedTuple):
    rule: Rule
    position: int
    cause: int
    needs: list[int]


class Prefilter:
    def __init__(self, project: Project, summaries: Summaries, rules: Sequence[Rule], *, prune: bool) -> None:
        self._project = project
        self._summaries = summaries
        self._prune = prune
        self._tests = [
            _Test(rule, position, encoding().mask(trigger.cause), encoding().needs(trigger))
            for rule in rules
            for position, trigger in enumerate(rule.triggers)
            # A default rule runs alone only for the sake of its opt-in triggers.
            if trigger.opt_in == (rule.default and len(rules) == 1)
        ]
        self._sites = _REPORTED_OBJECTS | _plain_mask([trigger for rule in rules for trigger in rule.triggers])
        self._with_tensorflow: dict[Component, bool] = {}
        self._reachable: dict[Component, int] = {}

    def may_hold_findings(self, path: Path) -> bool:
        """Whether any program could have a finding in this file. One that cannot be parsed may be reported as such."""
        header = self._project.index(path).header
        return bool(not self._prune or header.signals & self._sites or not header.parses)

    def plan(self, module: Path) -> ModulePlan | None:
        """None if `module` is not worth running."""
        index = self._project.index(module)
        # Only a run tells whether LibCST can read what `ast` could not.
        is_in_doubt = not index.header.parses and not TENSORFLOW_PACKAGES.isdisjoint(index.packages)
        return self._plan_for_triggers(module) or (ModulePlan((), (), 0) if is_in_doubt else None)

    def _plan_for_triggers(self, module: Path) -> ModulePlan | None:
        self._survey(module)
        component = self._project.component(module)
        tests = [test for test in self._tests if self._with_tensorflow[component] or not test.rule.needs_tensorflow]
        if self._prune:
            # The files' headers rule out most programs before any outline is unpacked.
            anything = effects.looped(self._reachable[component])
            tests = [test for test in tests if all(anything & part for part in (test.cause, *test.needs))]
        if not tests:
            return None
        file = self._summaries.of(module)
        rows = [
            (each, mask) for each, mask in zip(file.definitions, file.masks, strict=True) if each.kind != "variable"
        ]
        if not self._prune:
            return ModulePlan(_keys(tests), _callers_first(file.definitions), None)

        reached = effects.union(mask for _, mask in rows)
        objects = effects.made(reached | effects.union(file.by_name.values()))
        around = reached | effects.looped(objects) | self._summaries.on_import(module)
        tests = [test for test in tests if all(around & need for need in test.needs)]
        causes = effects.union(test.cause for test in tests)
        by_objects = effects.looped(objects) & causes
        handed_on = self._handed_on(module, by_objects & ~reached & ~effects.named(reached))

        def causes_in(mask: int) -> int:
            own_objects = effects.looped(effects.made(mask) | mask)
            return mask & causes | effects.named(mask) & by_objects | own_objects & handed_on

        tests = [test for test in tests if test.cause & causes_in(reached)]
        if not tests:
            return None
        causes = effects.union(test.cause for test in tests)
        chosen = {each.name for each, mask in rows if causes_in(mask) & causes or _sets_something_up(mask)}
        # A method can also hand on `self`.
        classes = {name for name, mask in file.by_name.items() if effects.looped(effects.made(mask)) & handed_on}
        chosen |= {each.name for each, _ in rows if each.name.rpartition(".")[0] in classes - {""}}
        entry_points = tuple(name for name in _callers_first(file.definitions) if name in chosen)
        return ModulePlan(_keys(tests), entry_points, causes | effects.as_named(causes & by_objects))

    def _survey(self, module: Path) -> None:
        for component in self._project.components_below(module, self._reachable):
            indexes = [self._project.index(path) for path in component.paths]
            own = any(not TENSORFLOW_PACKAGES.isdisjoint(index.packages) for index in indexes)
            self._with_tensorflow[component] = own or any(map(self._with_tensorflow.__getitem__, component.imports))
            below = map(self._reachable.__getitem__, component.imports)
            self._reachable[component] = effects.union((*(index.header.signals for index in indexes), *below))

    def _handed_on(self, module: Path, sought: int) -> int:
        """The causes that the module reaches only by giving an object to code that does not import its class."""
        methods = self._summaries.methods(module, effects.without_loops(sought)) if sought else {}
        imported = self._project.reached_from(module) if methods else ()
        return sought & effects.looped(effects.union(self._summaries.unseen(path, methods) for path in imported))


def _keys(tests: list[_Test]) -> tuple[tuple[str, int], ...]:
    return tuple((test.rule.code, test.position) for test in tests)


def _plain_mask(triggers: list[Trigger]) -> int:
    return encoding().mask(each.event if isinstance(each, InLoop) else each for each in effects.signals_of(triggers))


def _sets_something_up(mask: int) -> bool:
    """Whether a function may leave behind what another entry point will find."""
    return bool(mask & _PROCESS_WIDE or (mask & _WRITES and (mask | effects.made(mask)) & _KEPT_OBJECTS))


def _callers_first(definitions: list[Definition]) -> tuple[str, ...]:
    """Entering a caller first gives its callees real arguments. Otherwise the file's order stands."""
    functions = [each for each in definitions if each.kind == "function"]
    bound: dict[str, list[int]] = {}
    for position, function in enumerate(functions):
        for word in function.binds:
            bound.setdefault(word, []).append(position)
    callees = [
        {at for word in bound.keys() & each.uses for at in bound[word]} - {me} for me, each in enumerate(functions)
    ]
    callers = [0] * len(functions)
    for position in (position for called in callees for position in called):
        callers[position] += 1
    ordered: list[int] = []
    level = [position for position, count in enumerate(callers) if not count]
    while level:
        ordered += level
        for position in (position for caller in level for position in callees[caller]):
            callers[position] -= 1
        level = sorted({position for caller in level for position in callees[caller] if not callers[position]})
    in_cycles = (position for position, count in enumerate(callers) if count)
    return tuple(dict.fromkeys(functions[position].name for position in (*ordered, *in_cycles)))
