"""What the whole program must show before calls of `fit` can be merged or replaced."""

from __future__ import annotations

import ast

from tflint_perf.rewriting import invariance, keras_calls
from tflint_perf.rewriting.effects import Code, facts, parts, risks, syntax
from tflint_perf.rewriting.effects.facts import Sort
from tflint_perf.rewriting.effects.risks import Weight
from tflint_perf.rewriting.effects.timeline import Timeline, When
from tflint_perf.rule_api.diagnosis import NoFix

_DEFAULT_BATCH_SIZE = 32


def for_one_call(code: Code, call: ast.Call, loop: ast.AST) -> list[str] | NoFix:
    """How one call with `epochs` may differ from the loop."""
    counting = (syntax.argument(call, None, name) for name in ("epochs", "nb_epoch", "initial_epoch"))
    counters = syntax.stores(getattr(loop, "target", loop))
    given = {*syntax.arguments(call)}.difference(counting)
    given = {each for each in given if counters.isdisjoint(map(syntax.variable_of, syntax.loads(each)))}
    survey = invariance.survey_of(code, [keras_calls.receiver(call), *sorted(given, key=syntax.start)])
    changed = invariance.changed_by(survey, [loop])
    if risks.breaks(changed):
        return NoFix(f"the loop changes `{changed[0].subject}`, which the call uses")
    doubts = [f"it would not see a change of `{risk.subject}`" for risk in changed[:1]]
    calls_own_code = any(isinstance(part, syntax.Function) for part in survey.code)
    if calls_own_code or any(risk.weight < Weight.UNPROVEN for risk in survey.risks):
        doubts.append("its arguments are evaluated only once")
    for read in _history_reads(code, call):
        if Timeline.over(code.inference, [loop]).when(read) is When.DURING:
            return NoFix(f"the loop reads `{risks.spelled(read)}`, which a single call fills only as it goes")
        doubts.append(f"`{risks.spelled(read)}` now holds every epoch")
    return [*doubts, *_of_the_optimizer(code, call)]


def _history_reads(code: Code, call: ast.Call) -> list[ast.Attribute]:
    """The model keeps the `History` of its last `fit`. A result's own `history` is a dict, and is read by key."""
    reads = (node for node in code.sources.references("history") if isinstance(node, ast.Attribute))
    return [
        read
        for read in reads
        if not isinstance(syntax.parent(read), ast.Subscript)
        and getattr(syntax.parent(read), "attr", "history") in ("history", "epoch", "params")
        and not _is_a_result(read.value)
        and keras_calls.may_be_its_model(code, call, read.value)
    ]


def _is_a_result(node: ast.AST) -> bool:
    sources = (
        [getattr(syntax.statement_of(each), "value", None) for each in syntax.reaching(node)]
        if isinstance(node, ast.Name)
        else [node]
    )
    called = (
        getattr(each.func, "attr", "") if isinstance(each, ast.Call) else getattr(each, "attr", "") for each in sources
    )
    return all(name in ("fit", "fit_generator", "history") for name in called)


def _of_the_optimizer(code: Code, call: ast.Call) -> list[str]:
    """Some optimizers change the weights as each `fit` ends."""
    compiles = keras_calls.compiles(code, call)
    for compiled in compiles:
        node = syntax.argument(compiled, 0, "optimizer")
        is_open = any(isinstance(each, ast.Starred) for each in compiled.args) or any(
            not k.arg for k in compiled.keywords
        )
        for optimizer in code.of(node) if node else facts.UNKNOWN if is_open else ():
            if "use_ema" in parts.keywords_of(optimizer):
                return ["the optimizer copies its moving average into the weights only once, at the end"]
            if optimizer.sort is not Sort.TEXT and not parts.is_plain_optimizer(optimizer):
                return ["the optimizer may act on the end of each call"]
    return (
        []
        if compiles and code.sources.is_complete
        else ["the optimizer cannot be seen, and may act on the end of each call"]
    )


def for_one_batch(code: Code, call: ast.Call) -> list[str] | NoFix:
    """How `train_on_batch` may differ from this `fit`."""
    data, size = syntax.argument(call, 0, "x"), syntax.argument(call, 2, "batch_size")
    found = code.of(data) if data else facts.UNKNOWN
    if kind := keras_calls.converted_by_keras(found):
        return NoFix(f"`train_on_batch` does not take {kind}; make an array of it first")
    if reads := _history_reads(code, call):
        return NoFix(f"`{risks.spelled(reads[0])}` is read, and `train_on_batch` does not fill it")
    limit = facts.whole_number(code.of(size)) if size else _DEFAULT_BATCH_SIZE
    labels = syntax.argument(call, 1, "y")
    rows = max((fact.rows or 0 for fact in (*facts.leaves(found), *(code.of(labels) if labels else ()))), default=0)
    if limit and (rows > limit or (limit == 1 and not rows)):
        return NoFix(
            f"`fit` makes one update for every {_rows(limit)} here, and `train_on_batch` would make one in all"
        )
    doubts = []
    if not (limit and rows):
        each = f"`{risks.spelled(size)}` rows" if size and not isinstance(size, ast.Constant) else _rows(limit or 0)
        doubts.append(f"it makes one update for each call, where `fit` made one for every {each}")
    if not facts.must_be(tuple(facts.leaves(found)), Sort.ARRAY, Sort.TENSOR):
        doubts.append("it takes only arrays and tensors")
    return doubts


def _rows(count: int) -> str:
    return "row" if count == 1 else f"{count} rows"
