"""Which code runs between the first and the last call of a traced function."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum

from tflint_perf.rewriting.effects import syntax
from tflint_perf.rewriting.effects.inference import Inference
from tflint_perf.rewriting.effects.syntax import Function


class When(IntEnum):
    OUTSIDE = 0
    MAYBE = 1
    DURING = 2


class Timeline:
    def __init__(
        self, inference: Inference, anchor: ast.AST, lifetime: ast.AST | None, seen: Iterable[list[ast.AST]] = ()
    ) -> None:
        """`anchor` is a part of the traced code. One trace lasts for one run of `lifetime`, a loop or a function.

        `seen` holds chains of calls that are known to lead to it, outermost first, for those that names do not show.
        """
        self._calls = inference.calls
        self._lifetime = lifetime
        self._top = lifetime if isinstance(lifetime, Function | None) else syntax.body_of(lifetime)
        self._callers: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        self._when: dict[ast.AST, When] = {}
        self.is_open = False
        """Code out of sight may call it too."""
        for chain in seen:
            for outer, inner in zip(chain, [*chain[1:], anchor], strict=False):
                if syntax.body_of(outer) is not syntax.body_of(inner):
                    self._callers[syntax.body_of(inner)].append(outer)
        self.anchors = [anchor]
        """The traced code, and the calls that lead to it."""
        self._find_anchors()
        self._span: set[ast.AST] = set()
        self._stretches: dict[ast.AST, tuple[tuple[int, int], tuple[int, int]]] = {}
        """For a function with several anchors: from where the first starts to where the last ends."""
        for body in {*map(syntax.body_of, self.anchors)}:
            self._add_span(body)

    @classmethod
    def over(cls, inference: Inference, span: Sequence[ast.AST]) -> Timeline:
        """One in which just `span`, and what it calls, runs in between."""
        made = cls(inference, span[0], syntax.body_of(span[0]))
        made._span = set(span)
        return made

    def _find_anchors(self) -> None:
        followed: set[ast.AST | None] = {self._top}
        for anchor in self.anchors:
            if isinstance(body := syntax.body_of(anchor), Function) and body not in followed:
                followed.add(body)
                calls, others = self._calls.uses(body)
                self.is_open |= bool(others) or not calls
                self._callers[body] = list(dict.fromkeys([*self._callers[body], *(site.call for site in calls)]))
                self.anchors += [call for call in self._callers[body] if call not in self.anchors]

    def _loops(self, node: ast.AST) -> list[ast.AST]:
        around = syntax.loops_around(node)
        return around[: around.index(self._lifetime) + 1] if self._lifetime in around else around

    def repeats(self, body: ast.AST, above: tuple[ast.AST, ...] = ()) -> bool:
        """Whether one trace outlasts a run of this function."""
        callers = [] if body is self._top else self._callers.get(body, [])
        if body in above or len(callers) > 1:
            return True
        return any(self._loops(call) or self.repeats(syntax.body_of(call), (*above, body)) for call in callers)

    def _add_span(self, body: ast.AST) -> None:
        anchors = [anchor for anchor in self.anchors if syntax.body_of(anchor) is body]
        self._span.update([body] if self.repeats(body) else (around[-1] for a in anchors if (around := self._loops(a))))
        if len(anchors) > 1:
            statements = sorted(map(syntax.statement_of, anchors), key=syntax.start)
            last = max(anchors, key=syntax.start)
            end = (getattr(last, "end_lineno", 0), getattr(last, "end_col_offset", 0))
            self._stretches[body] = syntax.start(statements[0]), end

    def when(self, node: ast.AST) -> When:
        body = syntax.body_of(node)
        first, last = self._stretches.get(body, ((0, 0), (0, 0)))
        if first <= syntax.start(node) < last or not self._span.isdisjoint((node, *syntax.enclosing(node), body)):
            return When.DURING
        if not isinstance(body, Function) or body is self._top:
            return When.MAYBE if self.is_open else When.OUTSIDE
        if body not in self._when:
            self._when[body] = When.MAYBE
            calls, others = self._calls.uses(body)
            is_lazy = any(
                isinstance(part, ast.Yield | ast.YieldFrom) for part in syntax.walk(*syntax.statements_of(body))
            )
            least = When.MAYBE if others or (is_lazy and calls) or self.is_open else When.OUTSIDE
            self._when[body] = max([least, *(self.when(site.call) for site in calls)])
        return self._when[body]
