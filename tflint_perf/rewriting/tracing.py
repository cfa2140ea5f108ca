"""Adds `tf.function` to a function, and says what that could change."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis.domain.context import Activation, Site
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import edits, effects, imports, layout, names, owners
from tflint_perf.rewriting.assessment import Assessment
from tflint_perf.rewriting.effects import Code, calls, facts, risks, syntax
from tflint_perf.rewriting.effects.facts import Facts, Frame, Sort
from tflint_perf.rewriting.effects.risks import Risk, Weight
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

_COMMENTED_OUT = re.compile(r"(\s*)#+\s*(@[\w.]+)(\(.*\))?(\s*#.*)?\s*")
_RISKS_NAMED = 2
FIRST_WITH_REDUCE_RETRACING = (2, 9)
_TAKEN_OFF = Risk("had its `tf.function` commented out, perhaps for a reason", Weight.MAY_CHANGE)
_UNHASHABLE = Risk("is a method of a class that `tf.function` cannot hash", Weight.BREAKS, advice="set `eq=False`")


class Proposal(NamedTuple):
    """A way to trace a step."""

    subject: str
    action: str
    risks: list[Risk]
    edits: list[Edit]

    @property
    def breaks(self) -> bool:
        return risks.breaks(self.risks)

    @property
    def concerns(self) -> set[str]:
        """What speaks for tracing less code. Neither another random stream nor an old decorator does."""
        return {risk.text for risk in self.risks if risk.weight < Weight.UNPROVEN} - {
            risks.TF_RANDOM.text,
            _TAKEN_OFF.text,
        }

    def as_fix(self, code: Code) -> Fix | NoFix:
        if self.breaks:
            return refusal(code, f"{self.subject} cannot be traced as it is:", self.risks[0])
        description = f"{self.action} {warning(code, self.risks)}".rstrip()
        return edits.make_fix("unsafe" if self.risks else "safe", description, self.edits, *code.trees.values())


def refusal(code: Code, opening: str, risk: Risk) -> NoFix:
    return NoFix(f"{opening} it {_told(code, risk)}" + (f"; {risk.advice}" if risk.advice else ""))


def warning(code: Code, found: Sequence[Risk]) -> str:
    """Names the worst of some ranked risks."""
    worst = [risk for risk in found if risk.weight is found[0].weight][:_RISKS_NAMED]
    return f"Check it first: it {'; it '.join(_told(code, risk) for risk in worst)}." if worst else ""


def _told(code: Code, risk: Risk) -> str:
    if risk.node is None or not (line := syntax.start(risk.node)[0]):
        return risk.text
    path = syntax.file_of(risk.node).path
    cell, line = code.trees[path].document.locate(line) if path in code.trees else (None, line)
    place = f"line {line}" if cell is None else f"cell {cell}, line {line}"
    return f"{risk.text} ({place})" if path == next(iter(code.trees)) else f"{risk.text} ({path.name}, {place})"


def assess(
    code: Code, activations: Sequence[Activation], lifetime: ast.AST | None = None, *, distributed: bool = False
) -> Assessment:
    """Assesses tracing the whole function of these calls. With `lifetime`, a loop, anew for each run of that."""
    site = activations[0].function.site
    code.trees.setdefault(site.tree.path, site.tree)
    function = code.node(site)
    assert isinstance(function, syntax.Function)
    receiver = syntax.receiver_of(function)
    inputs = {each.arg: code.of(each) for each in syntax.parameters(function) if each is not receiver}
    hinted = {name: _with_hints(found, name, activations) for name, found in inputs.items()}
    frame = Frame(function, {name: facts.fed(found, name) for name, found in hinted.items()})
    home = syntax.body_of(function)
    chains = [_chain(code, activation) for activation in activations]
    found = Assessment(
        code,
        syntax.statements_of(function),
        frame,
        lifetime or (home if isinstance(home, syntax.Function) else None),
        chains,
    )
    found.take_inputs(hinted, may_be_distributed=distributed)
    found.take_results((value, code.inference.of(value, frame)) for value in calls.returned_values(function))
    found.risks += [risk for activation in activations for risk in owners.new_objects(activation)]
    found.risks += [*owners.unproven(code, function), *of_class(code, function)]
    unclear = [name for name in inputs if hinted[name] != inputs[name]]
    unclear += [each.arg for each in (function.args.vararg, function.args.kwarg) if each]
    found.risks += [Risk(f"must be given tensors of one type for `{name}`", Weight.UNPROVEN) for name in unclear]
    if isinstance(function, ast.AsyncFunctionDef):
        found.risks.append(risks.GENERATOR)
    return found


def _chain(code: Code, activation: Activation) -> list[ast.AST]:
    sites = (one.call.site for one in (*activation.call.context.calls, activation))
    return [node for site in sites if isinstance(site.node, cst.Call) and (node := code.find(site))]


def _with_hints(found: Facts, name: str, activations: Sequence[Activation]) -> Facts:
    """Where the syntax does not tell, the interpreter may have seen a tensor or a counter."""
    kinds = {value_kind_of(each.arguments[name]) if name in each.arguments else None for each in activations}
    seen = facts.TENSOR if kinds == {ValueKind.TENSOR} else facts.NUMBER if kinds == {ValueKind.COUNTER} else None
    nest = seen and tuple(fact._replace(name="nest") if fact.sort is Sort.TENSOR else fact for fact in seen)
    return facts.union(nest if nest and fact.sort in facts.OPAQUE else (fact,) for fact in found)


def of_class(code: Code, method: ast.AST) -> Iterator[Risk]:
    """A traced method keeps its graphs in a weak dictionary of instances."""
    if syntax.receiver_of(method) and isinstance(cls := syntax.scope_of(method), ast.ClassDef):
        own, foreign = code.inference.calls.ancestry(cls)
        members = {variable.name for each in own for variable in syntax.stores(*each.body)}
        decorators = " ".join(ast.unparse(decorator) for each in own for decorator in each.decorator_list)
        compares = "__eq__" in members or ("dataclass" in decorators and "eq=False" not in decorators)
        is_tuple = any(base.name == "typing.NamedTuple" for base in foreign)
        if (compares and "__hash__" not in members) or "__slots__" in members or is_tuple:
            yield _UNHASHABLE
        elif decorators or compares:
            yield risks.unlisted(cls.name)


def decorate(code: Code, activations: Sequence[Activation], *, distributed: bool = False) -> Proposal:
    """Puts `@tf.function` on the function of these calls."""
    found = assess(code, activations, distributed=distributed)
    found.risks += owners.seen(code.program, activations)
    tree, node = site = activations[0].function.site
    assert isinstance(node, cst.FunctionDef)
    if any(loop in activations[0].function.varies_with for one in activations for loop in one.call.context.loops[-1:]):
        found.risks.append(Risk("is defined anew on every iteration", Weight.BREAKS, advice="define it above the loop"))
    elif activations[0].function.varies_with:
        found.risks.append(Risk("is traced again each time that a loop defines it", Weight.UNPROVEN))
    function = code.node(site)
    assert isinstance(function, syntax.Function)
    changes = convert_inputs(code, found, tree, code.inference.calls.uses(function).calls)
    spelling = imports.spell(tree, node, "tf.function")
    indent, line = layout.indent_of(tree, node), tree.span(node).line
    option = relaxing_option(code, site, found)
    decorator = f"{indent}@{spelling.text}" + (f"({option})" if option else "")
    for above in range(line - 1, layout.first_comment_line(tree, node) - 1, -1):
        if (old := _COMMENTED_OUT.fullmatch(tree.lines[above - 1])) and old[2].endswith(".function"):
            # Old arguments, such as a signature, may name things that are gone or no longer fit.
            comment = f"  # {old[3]}" if (old[3] or "").strip("() ") not in ("", option) else old[4] or ""
            changes.append(layout.replace_lines(tree, above, above, f"{decorator}{comment}\n"))
            found.risks.insert(0, _TAKEN_OFF)
            break
    else:
        changes.append(layout.insert_lines(tree, line, f"{decorator}\n"))
    subject = f"`{node.name.value}`"
    return Proposal(subject, f"Trace {subject} with `tf.function`.", found.verdict(), [*spelling.edits, *changes])


def wrap(
    code: Code, activations: Sequence[Activation], callee: ast.AST, loop: Site, name: str, *, distributed: bool = False
) -> Proposal:
    """Puts `name = tf.function(callee)` above a loop, and calls that in it."""
    tree, statement = loop
    found = assess(code, activations, code.node(loop), distributed=distributed)
    runs: dict[object, list[Activation]] = {}
    for activation in activations:
        around = activation.call.context.loops
        runs.setdefault(next((each for each in around if each.site == loop), None), []).append(activation)
    for run, members in runs.items():
        around = members[0].call.context.loops
        outer = around[: around.index(run)] if run in around else ()
        found.risks += owners.seen(code.program, members, frozenset(outer))
    function = code.node(activations[0].function.site)
    assert isinstance(function, syntax.Function)
    sites = [site for site in code.inference.calls.uses(function).calls if site.call is syntax.parent(callee)]
    changes = convert_inputs(code, found, activations[0].function.tree, sites)
    spelling = imports.spell(tree, statement, "tf.function")
    given = ", ".join(filter(None, (effects.text_of(tree, callee), relaxing_option(code, loop, found))))
    changes += [*spelling.edits, layout.insert_before(tree, statement, f"{name} = {spelling.text}({given})")]
    changes.append(Edit(tree.path, *effects.extent(tree, callee), name))
    return Proposal("the step", "Trace the step with `tf.function`.", found.verdict(), changes)


def relaxing_option(code: Code, site: Site, found: Assessment) -> str:
    """The argument of `tf.function` that makes one graph serve inputs of any length."""
    if not found.relaxes_shapes:
        return ""
    is_old = code.program.target(site).before(FIRST_WITH_REDUCE_RETRACING)
    return "experimental_relax_shapes=True" if is_old else "reduce_retracing=True"


def convert_inputs(code: Code, found: Assessment, home: SourceTree, sites: Iterable[calls.CallSite]) -> list[Edit]:
    """Edits the arguments at each call, and the casts in the function, which is in `home`."""
    inside, needed = inner_edits(home, found)
    changes = [*needed, *inside]
    places: list[tuple[ast.Call | None, Mapping[str, ast.expr] | None]] = [*sites]
    for label, dtype in found.conversions.items():
        for call, arguments in places or [(None, None)]:
            node = (arguments or {}).get(label)
            tree = code.trees.get(syntax.file_of(node).path) if node else None
            if node is None or tree is None or (call and _has_other_callees(code, call)):
                found.risks.append(
                    Risk(
                        f"must be given `{label}` as a {dtype or 'scalar'} tensor",
                        Weight.BREAKS,
                        call,
                        "convert it first",
                        True,
                    )
                )
            elif call and syntax.is_within(node, [call]) and not facts.must_be(code.of(node), *facts.TENSORS):
                changes += _converted(tree, node, dtype)
    return changes


def _has_other_callees(code: Code, call: ast.Call) -> bool:
    """As another class's method of that name, to which the same argument may mean something else."""
    step = calls.step_of(call)
    possible = code.of(step) if step else code.inference.calls.callees(call, None)
    return len({fact.node for fact in possible if fact.sort is Sort.FUNCTION}) > 1


def inner_edits(tree: SourceTree, found: Assessment) -> tuple[list[Edit], list[Edit]]:
    """The edits within the traced code, and the imports that they need."""
    inside, needed = [], list[Edit]()
    for node in (*found.casts, *found.shielded):
        at = effects.statement_at(tree, node)
        identity = imports.spell(tree, at, "tf.identity")
        before, after, more = (
            conversion(tree, at, found.casts[node])
            if node in found.casts
            else (f"{identity.text}(", ")", identity.edits)
        )
        start, end = effects.extent(tree, node)
        inside += [edits.insert(tree, start, before), edits.insert(tree, end, after)]
        needed += more
    return inside, needed


def _converted(tree: SourceTree, node: ast.AST, dtype: str | None) -> list[Edit]:
    before, after, needed = conversion(tree, effects.statement_at(tree, node), dtype)
    start, end = effects.extent(tree, node)
    return [*needed, edits.insert(tree, start, before), edits.insert(tree, end, after)]


def conversion(tree: SourceTree, at: cst.CSTNode, dtype: str | None) -> tuple[str, str, tuple[Edit, ...]]:
    """What goes before and after a value to make a tensor of it, and any import that this needs."""
    function = imports.spell(tree, at, "tf.cast" if dtype else "tf.convert_to_tensor")
    kind = imports.spell(tree, at, f"tf.{dtype}") if dtype else imports.Spelling("")
    return f"{function.text}(", f", {kind.text})" if dtype else ")", (*function.edits, *kind.edits)


def has_other_decorators(function: cst.FunctionDef) -> bool:
    """Ones whose place beside `tf.function` is not known."""
    return any(names.dotted(each.decorator) != "staticmethod" for each in function.decorators)
