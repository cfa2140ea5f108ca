"""Whether some code can be traced, and what its inputs must be turned into first."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tflint_perf.rewriting.effects import Code, facts, library, parts, risks, syntax
from tflint_perf.rewriting.effects.changes import Changes
from tflint_perf.rewriting.effects.facts import Facts, Frame, Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rewriting.effects.survey import Coercion, Survey
from tflint_perf.rewriting.effects.timeline import Timeline


class Assessment:
    def __init__(
        self,
        code: Code,
        statements: Sequence[ast.AST],
        frame: Frame,
        lifetime: ast.AST | None,
        chains: Iterable[list[ast.AST]] = (),
    ) -> None:
        """`lifetime` is the loop or function for one run of which a trace lasts. `chains` are calls that lead here."""
        self.code = code
        self._statements = statements
        self.survey = Survey(code.inference).run(statements, frame)
        self._changes = Changes(self.survey, Timeline(code.inference, statements[0], lifetime, chains))
        self.risks = [*self.survey.risks, *self._changes.risks()]
        self.conversions: dict[str, str | None] = {}
        """The inputs to pass as tensors, each with its dtype, or None for its own."""
        self.casts: dict[ast.AST, str] = {}
        """The expressions to cast where they stand."""
        self.shielded = [node for node in self.survey.cross_entropies if node]
        """Probabilities to put through `tf.identity`. The loss of their logits would not broadcast as it does now."""
        self.relaxes_shapes = False
        if self.shielded:
            self.risks.append(Risk("keeps the loss on probabilities by means of `tf.identity`", Weight.UNPROVEN))
        if self.survey.squashes and None in self.survey.cross_entropies:
            text = "takes a cross-entropy of probabilities, which a graph computes from their logits, unclipped"
            self.risks.append(Risk(text, Weight.MAY_CHANGE))

    def verdict(self) -> list[Risk]:
        """The risks, worst first. None at all means that tracing is safe."""
        found = self.risks or list(self._changes.unproven())
        return risks.ranked([risks.TOO_LARGE, *found] if self.code.inference.is_exhausted else found)

    def take_inputs(self, inputs: Mapping[str, Facts], *, may_be_distributed: bool = False) -> None:
        for label, found in inputs.items():
            if not may_be_distributed or facts.may_be(facts.leaves(found), Sort.ARRAY, Sort.NUMBER):
                self.risks += self._give_dtype(label, found)
            self.risks += self._of_values(label, found)
        if self.conversions or self.casts:
            dtypes = " and ".join(sorted({*filter(None, self.conversions.values()), *self.casts.values()}))
            text = f"gets NumPy or Python inputs as {dtypes} tensors" if dtypes else "gets tensors for Python numbers"
            self.risks.insert(0, Risk(text, Weight.UNPROVEN))

    def _give_dtype(self, label: str, found: Facts) -> Iterator[Risk]:
        survey = self.survey
        whole, pieces = survey.coercions.get(label, []), survey.coercions.get(label + facts.PART, [])
        own = {
            leaf.dtype if leaf.sort is Sort.ARRAY else ""
            for leaf in facts.leaves(facts.fed(found, label))
            if leaf.feeds
        }
        wanted = {self._dtype(each) for each in (*whole, *pieces)}
        if not wanted or (own == wanted and None not in own):
            return
        is_plain = label not in survey.indices | survey.python_inputs | survey.optional_inputs
        is_sized = facts.must_be(found, Sort.SEQUENCE) and all(each.operand in self._names(label) for each in pieces)
        if len(wanted) == 1 and None not in wanted and is_plain and (not pieces or is_sized):
            self.conversions[label] = wanted.pop()
            return
        operands = {each.operand: self._dtype(each) for each in (*whole, *pieces)}
        for operand, dtype in operands.items():
            if any(other is not operand and syntax.is_within(other, [operand]) for other in operands):
                continue
            is_value = not isinstance(operand, ast.List | ast.Tuple) and not _is_target(operand)
            if dtype and is_value and syntax.is_within(operand, self._statements):
                self.casts[operand] = dtype
            else:
                yield Risk(f"needs `{label}` in the dtype of the tensors that it meets", Weight.MAY_CHANGE, operand)

    def _names(self, label: str) -> list[ast.Name]:
        return [name for name in syntax.loads(*self._statements) if name.id == label]

    def _dtype(self, coercion: Coercion) -> str | None:
        if coercion.dtype:
            return coercion.dtype if coercion.dtype in library.DTYPES else None
        return (
            None if any("dtype" in parts.keywords_of(part) for part in self.survey.objects) else self.code.float_dtype
        )

    def _of_values(self, label: str, found: Facts) -> Iterator[Risk]:
        leaves = list(facts.leaves(found))
        if any(leaf.sort is Sort.VARIABLE and leaf.node is None for leaf in leaves):
            text = f"is given a model's weights as `{label}`, which Keras 3 would turn into tensors"
            weight = Weight.UNPROVEN if self.code.is_on_keras_2 else Weight.BREAKS
            yield Risk(text, weight, advice="take them from the model inside the step")
        counts = any(leaf.sort in (Sort.NUMBER, Sort.TEXT) and not leaf.steady for leaf in leaves)
        if counts and label not in self.conversions:
            is_number = all(fact.sort in (Sort.NUMBER, Sort.TENSOR, Sort.ARRAY, *facts.OPAQUE) for fact in found)
            if is_number and label not in self.survey.python_inputs | self.survey.optional_inputs:
                self.conversions[label] = None
            else:
                text = f"is given a new Python value for `{label}` in a loop, and would be traced for each"
                yield Risk(text, Weight.BREAKS, advice="pass a tensor")
        if facts.may_be(leaves, *facts.OPAQUE) and label not in self.conversions:
            yield Risk("must be given arrays or tensors, or is traced again for each new value", Weight.UNPROVEN)
        if any(fact.sort in facts.CONTAINERS and not fact.steady for fact in found) and label not in self.conversions:
            yield Risk(f"would be traced again for each new length of `{label}`", Weight.MAY_CHANGE)
        elif not facts.is_steady(found) and not facts.must_be(found, *facts.SCALARS):
            if self.survey.needs_static_shapes:
                yield Risk("would be traced again for each new shape of its inputs", Weight.MAY_CHANGE)
            else:
                self.relaxes_shapes = True
                yield Risk("sees None for the length of an input whose shape changes", Weight.UNPROVEN)

    def take_results(self, results: Iterable[tuple[ast.AST, Facts]]) -> None:
        """A traced function returns only tensors."""
        for node, found in results:
            leaves, name = list(facts.leaves(found)), risks.spelled(node)
            is_a_sum = facts.may_be(found, Sort.TENSOR) and facts.must_be(found, Sort.TENSOR, Sort.NUMBER)
            if facts.may_be(leaves, Sort.OBJECT, Sort.INSTANCE, Sort.FUNCTION, Sort.DATASET, Sort.SHAPE):
                self.risks.append(Risk(f"leaves `{name}`, which is no tensor, for later code", Weight.BREAKS, node))
            elif facts.may_be(leaves, Sort.NUMBER, Sort.FLAG, Sort.TEXT, Sort.ARRAY, Sort.VARIABLE) and not is_a_sum:
                self.risks.append(Risk(f"gives `{name}` back as tensors", Weight.MAY_CHANGE, node))
            elif not facts.must_be((*leaves, *facts.NONE), Sort.TENSOR, Sort.NONE):
                self.risks.append(Risk(f"must give only tensors for `{name}`", Weight.UNPROVEN, node))


def _is_target(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)
