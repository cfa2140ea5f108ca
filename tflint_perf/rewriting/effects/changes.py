"""Finds the code that changes what a trace has read, or that depends on the step running eagerly."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflint_perf.analysis.library_names import last
from tflint_perf.rewriting.effects import facts, library, risks, syntax
from tflint_perf.rewriting.effects.facts import Fact, Facts, Sort
from tflint_perf.rewriting.effects.library import Role
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.survey import Read, Survey
from tflint_perf.rewriting.effects.syntax import Variable
from tflint_perf.rewriting.effects.timeline import Timeline, When

_REFLECTION = ("setattr", "delattr", "exec", "eval", "globals", "locals", "vars")
_ENDS_TRAINING = ("KeyboardInterrupt", "StopIteration", "OutOfRangeError")
_GLOBAL_SETTINGS = (
    "tf.config.",
    "keras.backend.set_learning_phase",
    "keras.backend.clear_session",
    "keras.mixed_precision.",
)
_HARMLESS_MANAGERS = ("scope", "open", "tqdm", "trange")


class Changes:
    def __init__(self, survey: Survey, timeline: Timeline) -> None:
        self._survey = survey
        self._timeline = timeline
        self._of = survey.inference.of
        self._sources = survey.inference.sources

    def risks(self) -> list[Risk]:
        found = [*self._of_variables(), *self._of_attributes(), *self._of_settings(), *self._of_containers()]
        return [*found, *self._of_leaks(), *self._of_callers()]

    def of_reads(self) -> Iterator[Risk]:
        """For Python code rather than a step: the changes to what it reads, also those that cannot be ruled out."""
        yield from (*self._of_variables(), *self._of_attributes(), *self._of_containers())
        reads = [*self._survey.variables.values(), *self._survey.attributes]
        mutable = (*facts.OPAQUE, *facts.CONTAINERS, Sort.ARRAY, Sort.INSTANCE)
        for read in (read for read in reads if facts.may_be(self._of(read.node), *mutable)):
            is_unknown = facts.may_be(self._of(read.node), *facts.OPAQUE) and not syntax.call_of(read.node)
            for container, write in self._changes_in_place() if is_unknown else ():
                if self._when(write) and facts.may_be(self._of(container), *facts.OPAQUE):
                    yield from self._frozen(read, write, is_certain=False)
            for other in self._sources.references(last(ast.unparse(read.node))):
                call = (
                    syntax.parent(other)
                    if not isinstance(syntax.parent(other), ast.keyword)
                    else syntax.parent(syntax.parent(other))
                )
                if isinstance(call, ast.Call) and call.func is not other and self._when(call) and self._is_unseen(call):
                    yield from self._frozen(read, call, is_certain=False)

    def _is_unseen(self, call: ast.Call) -> bool:
        return not all(
            fact.sort is Sort.FUNCTION
            or fact.name in library.READING_BUILTINS | library.HARMLESS_METHODS
            or library.is_tensorflow(fact.name)
            for fact in self._survey.inference.calls.callees(call, None)
        )

    def unproven(self) -> Iterator[Risk]:
        """What else keeps the step off the allow-list. It reads the whole program, so ask last."""
        if not self._sources.is_complete or self._timeline.is_open:
            yield Risk("may be called, or have what it reads changed, by code out of sight", Weight.UNPROVEN)
        for file in self._sources.files.values():
            for call in file.calls:
                if self._when(call) and self._may_tamper(call):
                    text = f"would not notice what `{risks.spelled(call.func)}` changes"
                    yield Risk(text, Weight.UNPROVEN, call)
            stores: list[ast.Attribute | ast.Subscript] = [*file.item_stores]
            stores += [store for group in file.attribute_stores.values() for store in group]
            for store in stores:
                is_unclear = (
                    isinstance(store, ast.Attribute) or self._survey.containers or "__dict__" in ast.unparse(store)
                )
                if is_unclear and self._when(store) and facts.may_be(self._of(store.value), *facts.OPAQUE):
                    yield Risk(f"would not notice a change of `{risks.spelled(store)}`", Weight.UNPROVEN, store)

    def _when(self, node: ast.AST) -> When:
        """The traced code's own writes are the survey's concern, and a constructor's come before any use."""
        if syntax.is_within(node, self._survey.code):
            return When.OUTSIDE
        body = syntax.body_of(node)
        is_construction = getattr(body, "name", "") == "__init__" and body not in map(
            syntax.body_of, self._timeline.anchors
        )
        if is_construction and isinstance(node, ast.Attribute) and syntax.is_self(node.value):
            return When.OUTSIDE
        return self._timeline.when(node)

    def _frozen(self, read: Read, write: ast.AST, *, is_certain: bool = True) -> Iterator[Risk]:
        if not (when := self._when(write)):
            return
        above = syntax.parent(read.node)
        is_entry = isinstance(above, ast.Subscript) and above.value is read.node and isinstance(write, ast.Subscript)
        node = above if is_entry else read.node
        name, found = risks.spelled(node), self._of(node)
        if when is When.DURING and is_certain:
            is_number = facts.may_be(found, Sort.NUMBER, Sort.ARRAY)
            advice = f"make `{name}` a `tf.Variable`" if is_number else f"pass `{name}` as an argument"
            text = f"reads `{name}`, which a graph would freeze, and which changes"
            yield Risk(text, Weight.BREAKS, write, advice, _can_be_passed(read), read.at, name)
        else:
            text = f"reads `{name}`, which a graph would freeze, and which may change"
            yield Risk(text, Weight.MAY_CHANGE, write, subject=name)

    def _of_variables(self) -> Iterator[Risk]:
        reads = list(self._survey.variables.items())
        for read in self._survey.attributes:
            files = (self._sources.files.get(Path(owner.name)) for owner in read.owners if owner.sort is Sort.MODULE)
            reads += [(Variable(file.module, last(ast.unparse(read.node))), read) for file in files if file]
        for variable, read in reads:
            for write in syntax.bindings_of(variable):
                if not isinstance(write, ast.arg | ast.alias):
                    yield from self._frozen(read, write)
            for store in (
                self._sources.attribute_stores(variable.name) if isinstance(variable.scope, ast.Module) else ()
            ):
                if any(fact.name == str(syntax.file_of(variable.scope).path) for fact in self._of(store.value)):
                    yield from self._frozen(read, store)

    def _of_attributes(self) -> Iterator[Risk]:
        for read in self._survey.attributes:
            assert isinstance(read.node, ast.Attribute)
            for call in filter(None, map(syntax.call_of, self._sources.references("setattr"))):
                if len(call.args) == 3 and any(
                    self._is_same(o, f) for o in read.owners for f in self._of(call.args[0])
                ):
                    names = {fact.name for fact in self._of(call.args[1])}
                    if repr(read.node.attr) in names or "" in names:
                        yield from self._frozen(read, call, is_certain="" not in names)
            for store in self._sources.attribute_stores(read.node.attr):
                receivers = self._of(store.value)
                if self._sets_the_rate(store, receivers):
                    continue
                is_same = any(self._is_same(one, other) for one in read.owners for other in receivers)
                is_unclear = facts.may_be((*read.owners, *receivers), *facts.OPAQUE)
                if is_same or is_unclear:
                    is_spelled_alike = syntax.dotted(store) == syntax.dotted(read.node)
                    yield from self._frozen(read, store, is_certain=is_same or is_spelled_alike)

    def _is_same(self, one: Fact, other: Fact) -> bool:
        if one.sort in (Sort.MODULE, Sort.LIBRARY):
            return one.name == other.name
        return self._survey.inference.calls.may_be_same(one, other)

    def _sets_the_rate(self, store: ast.Attribute, receivers: Facts) -> bool:
        """An optimizer keeps its rate in a variable, which a graph does follow."""
        is_optimizer = all(
            library.role_of(fact.name) is Role.OPTIMIZER or fact.sort in facts.OPAQUE for fact in receivers
        )
        is_rate = store.attr in ("learning_rate", "lr") and is_optimizer
        return is_rate and not facts.may_be(self._of(store), Sort.OBJECT, Sort.INSTANCE, Sort.FUNCTION)

    def _is_used(self, fact: Fact) -> bool:
        whole = fact.owner if fact.sort is Sort.OBJECT and fact.owner else fact
        return whole in self._survey.objects

    def _of_settings(self) -> Iterator[Risk]:
        """Attributes that Keras's own code reads."""
        for file in self._sources.files.values():
            for store in (store for group in file.attribute_stores.values() for store in group):
                is_setting = store.attr in library.SETTINGS
                if (not is_setting and syntax.is_self(store.value)) or not (when := self._when(store)):
                    continue
                receivers = self._of(store.value)
                is_used = any(map(self._is_used, receivers))
                may_be_used = any(
                    f.sort in (*facts.OPAQUE, Sort.VARIABLE) or library.role_of(f.name) for f in receivers
                )
                name = risks.spelled(store)
                if is_setting and when is When.DURING and (is_used or (store.attr == "trainable" and may_be_used)):
                    advice = "make a new `tf.function` after each change"
                    yield Risk(f"would not notice that `{name}` changes", Weight.BREAKS, store, advice)
                elif (is_used or (is_setting and may_be_used)) and not self._sets_the_rate(store, receivers):
                    yield Risk(f"would not notice a change of `{name}`", Weight.MAY_CHANGE, store)

    def _of_containers(self) -> Iterator[Risk]:
        if not self._survey.containers:
            return
        for container, write in self._changes_in_place():
            for fact in self._of(container) if self._when(write) else ():
                if fact.node and (read := self._survey.containers.get(fact.node)):
                    yield from self._frozen(read, write, is_certain=not _is_another_entry(read, write))

    def _changes_in_place(self) -> Iterator[tuple[ast.AST, ast.AST]]:
        for file in self._sources.files.values():
            yield from ((store.value, store) for store in file.item_stores)
            augmented = (
                t for group in file.bindings.values() for t in group if isinstance(syntax.parent(t), ast.AugAssign)
            )
            yield from ((earlier, t) for t in augmented if isinstance(t, ast.Name) for earlier in syntax.reaching(t))
            for call in file.calls:
                if isinstance(call.func, ast.Attribute) and call.func.attr in library.MUTATING_METHODS:
                    yield call.func.value, call
                elif call.args and last(syntax.dotted(call.func) or "") in ("shuffle", "copyto"):
                    yield call.args[0], call
                if destination := syntax.argument(call, None, "out"):
                    yield destination, call

    def _of_leaks(self) -> Iterator[Risk]:
        """A layer's activity losses are tensors of the graph, which code outside it cannot use."""
        for node in self._sources.references("losses"):
            if not isinstance(node, ast.Attribute) or syntax.is_within(node, self._survey.code):
                continue
            if self._survey.adds_losses and any(map(self._is_used, self._of(node.value))):
                text = f"would keep `{risks.spelled(node)}` inside the graph, and other code reads it"
                yield Risk(text, Weight.BREAKS, node, "return the losses from the step")
            elif self._when(node) and facts.may_be(self._of(node.value), *facts.OPAQUE):
                yield Risk(f"may keep `{risks.spelled(node)}` inside the graph", Weight.UNPROVEN, node)

    def _of_callers(self) -> Iterator[Risk]:
        checks = any(risk.text == risks.CHECKS.text for risk in self._survey.risks)
        for anchor in self._timeline.anchors:
            for above in syntax.enclosing(anchor):
                if syntax.is_within(above, self._survey.code) or anchor in getattr(above, "items", ()):
                    continue
                if isinstance(above, ast.Try) and syntax.is_within(anchor, above.body) and _catches(above.handlers):
                    text = "raises errors that a caller catches, which in a graph does not skip the update"
                    if checks and self._timeline.when(above) is When.DURING:
                        yield Risk(text, Weight.BREAKS, above, "skip the update with `tf.cond`")
                    yield Risk(
                        "has a caller that catches errors, which a graph raises otherwise", Weight.MAY_CHANGE, above
                    )
                for item in above.items if isinstance(above, ast.With) else ():
                    manager = getattr(item.context_expr, "func", item.context_expr)
                    if last(ast.unparse(manager)) not in _HARMLESS_MANAGERS:
                        text = f"runs under `{risks.spelled(manager)}`, which may treat a graph otherwise"
                        yield Risk(text, Weight.UNPROVEN, above)

    def _is_read(self, found: Iterable[Fact]) -> bool:
        """Whether the trace depends on Python attributes or items of one of these."""
        owners = {owner for read in self._survey.attributes for owner in read.owners}
        return any(self._is_used(fact) or fact in owners or fact.node in self._survey.containers for fact in found)

    def _may_tamper(self, call: ast.Call) -> bool:
        given = [fact for each in syntax.arguments(call) for fact in (*self._of(each), *facts.leaves(self._of(each)))]
        for callee in self._survey.inference.calls.callees(call, None):
            name = callee.name
            if callee.sort is Sort.LIBRARY:
                if last(name) in _REFLECTION or name.startswith(_GLOBAL_SETTINGS):
                    return True
                only_reads = name in library.READING_BUILTINS or library.is_tensorflow(name) or name.startswith("tqdm")
                is_numeric = name.startswith(("numpy.", "math.")) and facts.must_be(
                    self._of(call), Sort.ARRAY, Sort.NUMBER
                )
                if not only_reads and not (is_numeric and not call.keywords) and self._is_read(given):
                    return True
            elif callee.sort is Sort.METHOD and callee.owner:
                is_harmless = name in library.HARMLESS_METHODS | library.READING_METHODS
                if not is_harmless and (self._is_read([callee.owner, *given]) or name in library.MUTATING_METHODS):
                    return callee.owner.sort in facts.OPAQUE or self._is_read([callee.owner, *given])
            elif callee.sort is Sort.UNKNOWN:
                return True
        return False


def _can_be_passed(read: Read) -> bool:
    """The step's own variables and attributes can become arguments. Shared state is left for its author to handle."""
    node: ast.AST = read.node
    if read.at is not node or facts.may_be(read.owners, Sort.CLASS) or isinstance(syntax.parent(node), ast.Subscript):
        return False
    if isinstance(node, ast.Name):
        return syntax.variable_of(node).scope is syntax.body_of(node)
    while isinstance(node, ast.Attribute):
        node = node.value
    return syntax.is_self(node)


def _is_another_entry(read: Read, write: ast.AST) -> bool:
    """Whether a constant key is written that the same function does not read."""
    if not (isinstance(write, ast.Subscript) and isinstance(write.slice, ast.Constant)):
        return False
    body = syntax.statements_of(syntax.body_of(read.node))
    uses = (syntax.parent(part) for part in syntax.walk(*body) if syntax.dotted(part) == syntax.dotted(read.node))
    keys = [use.slice for use in uses if isinstance(use, ast.Subscript) and isinstance(use.ctx, ast.Load)]
    return bool(keys) and all(isinstance(key, ast.Constant) and key.value != write.slice.value for key in keys)


def _catches(handlers: Iterable[ast.ExceptHandler]) -> bool:
    return any(not each.type or last(ast.unparse(each.type)) not in _ENDS_TRAINING for each in handlers)
