"""Parts a step into what a graph can run, and the Python that goes before or after it."""

from __future__ import annotations

import ast
import builtins
import itertools
import keyword
from collections.abc import Iterable, Sequence

from tflint_perf.rewriting.assessment import Assessment
from tflint_perf.rewriting.effects import Code, facts, library, risks, syntax
from tflint_perf.rewriting.effects.facts import TENSORS, Facts, Frame, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.syntax import Variable

from . import labels, units

_MAX_ROUNDS = 12
_DATA = (*facts.SCALARS, *TENSORS, *facts.CONTAINERS, Sort.ARRAY, *facts.OPAQUE)
_GIVE_NUMPY = (risks.NEEDS_A_VALUE.text, risks.MAY_NEED_A_VALUE.text)


class Partition:
    """Surveys the kept units, moves out what needs Python, and repeats, since what moved is now an input."""

    def __init__(
        self, code: Code, region: Sequence[ast.stmt], loop: ast.AST | None, chains: list[list[ast.AST]]
    ) -> None:
        """The traced function is to be a closure above `loop`, or else stand beside the function of `region`."""
        self._code, self._loop, self._chains = code, loop, chains
        self._body = syntax.body_of(region[0])
        self.kept = list(units.of(code, region))
        self._order = {unit: place for place, unit in enumerate(self.kept)}
        self.before: list[ast.AST] = []
        self.after: list[ast.AST] = []
        self.hoisted: list[ast.AST] = []
        """Expressions that the caller evaluates."""
        self._passed: set[Variable] = set()
        self._late: list[Risk] = []
        for _ in range(_MAX_ROUNDS):
            self._assess()
            moves = [self._resolve(unit) for unit in list(self.kept) if unit in self.kept]
            if not any(moves):
                break
        else:
            self._assess()
        self.before.sort(key=self._order.__getitem__)
        self.after.sort(key=self._order.__getitem__)
        self.outputs = self._outputs()
        self.assessment.take_inputs({label: self._facts_of(nodes) for label, nodes in self.inputs.items()})
        self.assessment.risks += self._late

    def _assess(self) -> None:
        self.inputs: dict[str, list[ast.AST]] = {}
        """The parameters of the traced function, each with the expressions that it stands for."""
        self._pass_fields()
        self.hoisted = [node for node in self.hoisted if syntax.is_within(node, self.kept)]
        self.hoisted = [n for n in dict.fromkeys(self.hoisted) if not syntax.is_within(syntax.parent(n), self.hoisted)]
        for name in sorted(filter(self._is_input, self._loads()), key=units.where_bound):
            self.inputs.setdefault(name.id, []).append(name)
        chosen: dict[object, str] = {}
        for node in sorted(self.hoisted, key=syntax.start):
            key = ast.dump(node) if units.is_repeatable(node) else node
            chosen[key] = chosen.get(key) or self._label(node)
            self.inputs.setdefault(chosen[key], []).append(node)
        self._frame = Frame(self._body, inputs={node: label for label, nodes in self.inputs.items() for node in nodes})
        home = syntax.body_of(self._body)
        lifetime = self._loop or (home if isinstance(home, syntax.Function) else None)
        self.assessment = Assessment(self._code, self.kept, self._frame, lifetime, self._chains)

    def _loads(self) -> list[ast.Name]:
        return [name for name in syntax.loads(*self.kept) if not syntax.is_within(name, self.hoisted)]

    def _outer_bindings(self, name: ast.Name) -> list[ast.AST]:
        is_own = syntax.variable_of(name).scope is self._body
        return [each for each in syntax.reaching(name) if not syntax.is_within(each, self.kept)] if is_own else []

    def _is_input(self, name: ast.Name) -> bool:
        variable = syntax.variable_of(name)
        if not (outer := self._outer_bindings(name)):
            return False
        if self._loop is None:
            return not syntax.is_self(name)
        is_rebound = variable in syntax.stores(*self.kept) or variable in self._passed
        return is_rebound or any(syntax.is_within(each, [self._loop]) for each in outer)

    def _pass_fields(self) -> None:
        """A graph would be traced anew for each plain object, so it is given the fields that it reads."""
        for name in filter(self._is_input, self._loads()):
            field, found = syntax.parent(name), self._code.of(name)
            if not isinstance(field, ast.Attribute) or syntax.call_of(field) or not isinstance(field.ctx, ast.Load):
                continue
            is_plain = all(fact.sort is Sort.INSTANCE and not fact.name for fact in found)
            is_new = facts.must_be(found, Sort.UNKNOWN) and all(isinstance(b, ast.Name) for b in syntax.reaching(name))
            is_field = field.attr not in library.TENSOR_ATTRIBUTES | library.WEIGHT_LISTS | {"losses", "optimizer"}
            if (is_plain or is_new) and is_field and self._is_data(field) and self._is_independent(field):
                self.hoisted.append(field)

    def _is_data(self, node: ast.AST) -> bool:
        is_object = (
            isinstance(above := syntax.parent(node), ast.Attribute) and above.attr not in library.TENSOR_ATTRIBUTES
        )
        found = self._code.of(node)
        is_known = not facts.may_be(found, *facts.OPAQUE)
        return facts.must_be(found, *_DATA) and not syntax.call_of(node) and (is_known or not is_object)

    def _facts_of(self, nodes: list[ast.AST]) -> Facts:
        sources = (b for node in nodes for b in (self._outer_bindings(node) if isinstance(node, ast.Name) else [node]))
        return facts.union(map(self._code.of, sources))

    def _resolve(self, unit: ast.AST) -> bool:
        """Takes out of the graph what `unit` needs Python for, if it can. Whether anything moved."""
        found = self._risks_in(unit)
        needs = [risk for risk in found if risk.wants_python and not risks.is_unseen(risk)]
        if not needs:
            return self._is_bookkeeping(unit, found) and (self._sink(unit) or self._lift(unit, needs))
        is_first = not any(self._uses_state(other) for other in self.kept[: self.kept.index(unit)])
        if (is_first and not self._sources(unit) and self._lift(unit, needs)) or self._sink(unit):
            return True
        if not self._sources(unit) and self._lift(unit, needs):
            return True
        hoists = [self._hoist(risk) for risk in needs]
        return any(hoists) or self._lift(unit, needs)

    def _is_bookkeeping(self, unit: ast.AST, found: list[Risk]) -> bool:
        """A running total, a Python number for later code, or a call of unseen code that is told a result."""
        if isinstance(unit, ast.AugAssign):
            return isinstance(unit.target, ast.Name) and bool(self._outer_bindings(unit.target))
        if isinstance(unit, ast.Assign):
            is_read_later = any(self._read_outside(variable) for variable in syntax.stores(unit))
            return is_read_later and facts.must_be(self._code.of(unit.value), *facts.SCALARS, Sort.SHAPE)
        if not isinstance(unit, ast.Expr | ast.If | ast.With) or not any(map(risks.is_unseen, found)):
            return False
        later = syntax.loads(*self.kept[self.kept.index(unit) + 1 :])
        lists = {
            name.id for name in syntax.loads(unit) if facts.may_be(self._code.of(name), Sort.SEQUENCE, Sort.OBJECT)
        }
        return bool(self._sources(unit)) and lists.isdisjoint(name.id for name in later)

    def _uses_state(self, node: ast.AST) -> bool:
        return units.holds_any(node, self.assessment.survey.state_uses) or self._reads_weights(node)

    def _reads_weights(self, node: ast.AST) -> bool:
        references = (part for part in syntax.walk(node) if isinstance(part, syntax.Reference))
        found = [fact for part in references for fact in facts.leaves(self._code.of(part))]
        roles = {library.role_of(fact.name) for fact in found}
        return facts.may_be(found, Sort.VARIABLE) or not roles.isdisjoint((Role.MODEL, Role.LAYER))

    def _updates(self, unit: ast.AST) -> bool:
        return units.holds_any(unit, self.assessment.survey.updates)

    def _is_essential(self, unit: ast.AST) -> bool:
        uses_a_tape = any(units.is_a_tape(self._code, name) for name in syntax.loads(unit))
        is_step = self._updates(unit) or units.holds_any(unit, self.assessment.survey.tapes)
        return is_step or uses_a_tape or isinstance(unit, ast.withitem | ast.Delete)

    def _unit_of(self, node: ast.AST) -> ast.AST:
        return next(unit for unit in self.kept if syntax.is_within(node, [unit]))

    def _risks_in(self, *nodes: ast.AST) -> list[Risk]:
        return [risk for risk in self.assessment.risks if risk.at and syntax.is_within(risk.at, nodes)]

    def _earlier(self, others: Iterable[ast.AST], unit: ast.AST) -> list[ast.AST]:
        return [other for other in others if self._order[other] < self._order[unit]]

    def _sources(self, node: ast.AST) -> list[ast.AST]:
        """The earlier kept units that give a value to, fill or watch a variable that `node` reads."""
        earlier = self._earlier(self.kept, self._unit_of(node))
        return [other for other in earlier if units.read(node) & units.touched(other)]

    def _sink(self, unit: ast.AST) -> bool:
        """Moves it, and what depends on it, to after the call."""
        moved, passed = [unit], []
        for other in self.kept[self.kept.index(unit) + 1 :]:
            if any(source in moved for source in self._sources(other)):
                moved.append(other)
            elif all(units.can_swap(each, other) for each in moved):
                passed.append(other)
            else:
                return False
        if any(map(self._is_essential, moved)) or self._clash(moved, passed):
            return False
        # Unseen code that is told a result, such as a logger, is not taken to read the weights.
        is_unseen = any(map(risks.is_unseen, self._risks_in(*moved)))
        if any(map(self._reads_weights if is_unseen else self._uses_state, moved)) and any(map(self._updates, passed)):
            self._late.append(Risk("updates the weights before the code that stood between", Weight.MAY_CHANGE, unit))
        self._move(moved, self.after)
        return True

    def _lift(self, unit: ast.AST, needs: list[Risk]) -> bool:
        """Moves it, and what it depends on, to before the call."""
        moved = [unit]
        for other in moved:
            moved += [source for source in self._sources(other) if source not in moved]
        passed = [other for other in self._earlier([*self.kept, *self.after], unit) if other not in moved]
        if any(map(self._is_essential, moved)) or self._clash(moved, passed) or self._clash(passed, moved):
            return False
        if not all(units.can_swap(other, each) for each in moved for other in self._earlier(passed, each)):
            return False
        if any(map(self._uses_state, moved)) and (
            any(map(self._updates, passed)) or self._loses_gradients(moved, needs)
        ):
            return False
        self._move(moved, self.before)
        return True

    def _loses_gradients(self, moved: list[ast.AST], needs: list[Risk]) -> bool:
        """Off the tape, a forward pass may hand the graph only what went through NumPy, and so had no gradient."""
        unit, remaining = moved[0], units.read(*(other for other in self.kept if other not in moved))
        gives_numpy = any(risk.text in _GIVE_NUMPY for risk in needs) and isinstance(unit, ast.Assign)
        is_cut = gives_numpy and not facts.may_be(facts.leaves(self._code.of(getattr(unit, "value", unit))), *TENSORS)
        handed = (each for each in moved[is_cut:] if units.touched(each) & remaining)
        return any(self._uses_state(each) or self._sources(each) for each in handed)

    def _clash(self, writers: Sequence[ast.AST], readers: Sequence[ast.AST]) -> bool:
        """Whether some units change an attribute or a container that others name."""
        changes = [risk.node for risk in self._risks_in(*writers) if risk.text == risks.CHANGES_STATE.text]
        # What has left the graph is no longer surveyed.
        outside = syntax.walk(*(unit for unit in writers if unit not in self.kept))
        changes += [node for node in outside if isinstance(getattr(node, "ctx", None), ast.Store)]
        changed = {units.last_word(node) for node in changes if node}
        references = (node for node in syntax.walk(*readers) if isinstance(node, syntax.Reference))
        return any(units.last_word(node) in changed for node in references)

    def _move(self, moved: list[ast.AST], destination: list[ast.AST]) -> None:
        destination += moved
        self.kept = [unit for unit in self.kept if unit not in moved]

    def _is_independent(self, node: ast.AST) -> bool:
        """Whether it gives the same value before the call."""
        unit = self._unit_of(node)
        inner = syntax.stores(unit)
        for variable in map(syntax.variable_of, syntax.loads(node)):
            is_outside = syntax.is_within(variable.scope, [node]) or not syntax.is_within(variable.scope, [unit])
            if not is_outside or (variable in inner and hasattr(unit, "body")):
                return False
        return not self._sources(node)

    def _hoist(self, risk: Risk) -> bool:
        node = risk.at
        if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store) or node in self.hoisted:
            return False
        if isinstance(node, ast.Name):
            is_new = self._is_data(node) and syntax.variable_of(node) not in self._passed
            self._passed.add(syntax.variable_of(node))
            return is_new
        unit = self._unit_of(node)
        if isinstance(syntax.parent(node), ast.Expr) or (units.is_guarded(node, unit) and not syntax.dotted(node)):
            return False
        earlier = self._earlier([*self.kept, *self.after], unit)
        later = [other for other in self.before if self._order[other] > self._order[unit]]
        if self._uses_state(node) or self._clash([*earlier, *later], [node]):
            return False
        if not self._is_data(node) or not self._is_independent(node):
            return False
        self.hoisted.append(node)
        return True

    def _label(self, node: ast.AST) -> str:
        used = {name.id for name in self._loads()} | {variable.name for variable in syntax.stores(*self.kept)}
        taken = {*used, *self.inputs, *dir(builtins), *keyword.kwlist}
        stem, detail = labels.words_for(node)
        fallbacks = (f"{stem}_value{number}" for number in itertools.count(2))
        wanted = itertools.chain([stem, f"{stem}_{detail}", f"{stem}_value", f"{stem}_input"], fallbacks)
        return next(name for name in wanted if name not in taken and name.isidentifier())

    def _read_outside(self, variable: Variable) -> list[ast.AST]:
        """The bindings in the graph whose value other code, or the next call, may see."""
        file = syntax.file_of(self._body)
        targets = [
            each for each in syntax.bindings_of(variable) if isinstance(syntax.parent(each), ast.AugAssign | ast.Delete)
        ]
        names = (n for n in (*file.references.get(variable.name, ()), *targets) if isinstance(n, ast.Name))
        passed = self.inputs.get(variable.name, [])
        reads = [
            n
            for n in names
            if syntax.variable_of(n) == variable and (n in passed or not syntax.is_within(n, self.kept))
        ]
        return [each for read in reads for each in syntax.reaching(read) if syntax.is_within(each, self.kept)]

    def _outputs(self) -> list[str]:
        stored = sorted(syntax.stores(*self.kept), key=lambda variable: variable.name)
        found = {variable: bindings for variable in stored if (bindings := self._read_outside(variable))}
        for variable, bindings in found.items():
            values = facts.union(self._code.inference.of(each, self._frame) for each in bindings)
            self.assessment.take_results([(bindings[0], values)])
            if variable.name not in self.inputs and not syntax.always_binds(self.kept, variable):
                text = f"sets `{variable.name}` for later code only at times"
                self.assessment.risks.append(Risk(text, Weight.BREAKS, bindings[0], "give it a value on every path"))
        return [variable.name for variable in sorted(found, key=lambda each: min(map(syntax.start, found[each])))]
