"""Adds `tf.function` to a function, and says what that could change."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Activation, Hazard, Site
from tflint_perf.analysis.domain.events import ApplyGradients, Built, TrainableSet
from tflint_perf.analysis.domain.objects import DictValue, Function, Instance, Kind, instances, leaves, underlying
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import Iteration, ListValue, Value
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import blocks, edits, imports, layout, motion, names, traced_code
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

_TOLERABLE = (Hazard.PRINTS, Hazard.FORMATS, Hazard.TF_RANDOM, Hazard.UNSEEN_CODE)
_EAGER_METHODS = re.compile(r"numpy|tolist|save|save_weights|restore|[gs]et_value")
_COMMENTED_OUT = re.compile(r"(\s*)#+\s*(@[\w.]+)(\(.*\))?(\s*#.*)?\s*")


class Risk(NamedTuple):
    text: str
    """Completes "it ..."."""
    breaks: bool
    """Tracing is known to raise, or to change the result. Otherwise it only might."""


DEFINED_IN_THE_LOOP = Risk("is defined anew on every iteration, so it would be traced again each time", True)


def risks(program: Program, activations: Sequence[Activation], inner: Sequence[Activation] = ()) -> list[Risk]:
    """What stands against tracing the function of these calls, the worst first. `inner` are known calls within."""
    found = list(_of_owners(program, activations))
    found += [risk for activation in activations for risk in _of_call(program, activation)]
    within = (event.context.calls for event in (*program.of(ApplyGradients), *program.of(Built)))
    deeper = [later for calls in within for one in activations if one in calls for later in calls[calls.index(one) :]]
    entered = [activation.function for activation in (*activations, *inner, *deeper)]
    for function in dict.fromkeys([*entered, *(used for one in activations for used in _functions_used(one))]):
        found += _of_syntax(function, activations[0].function)
    return sorted(dict.fromkeys(found), key=lambda risk: not risk.breaks)


def fix_unless_it_breaks(what: str, found: Sequence[Risk], changes: Sequence[Edit], tree: SourceTree) -> Fix | NoFix:
    if found and found[0].breaks:
        return NoFix(f"{what} cannot be traced as it is: it {found[0].text}")
    if found:
        doubts = "; it ".join(risk.text for risk in found[:3])
        return edits.make_fix("unsafe", f"Trace {what} with `tf.function`. Check it first: it {doubts}.", changes, tree)
    return edits.make_fix("safe", f"Trace {what} with `tf.function`.", changes, tree)


def has_other_decorators(function: cst.FunctionDef) -> bool:
    """Ones whose place beside `tf.function` is not known."""
    return any(names.dotted(each.decorator) != "staticmethod" for each in function.decorators)


def decorate(tree: SourceTree, function: cst.FunctionDef) -> list[Edit]:
    """Restores a decorator that was commented out, or else adds one."""
    spelling = imports.spell(tree, function, "tf.function")
    indent, line = layout.indent_of(tree, function), tree.span(function).line
    for above in range(line - 1, layout.first_comment_line(tree, function) - 1, -1):
        found = _COMMENTED_OUT.fullmatch(tree.lines[above - 1])
        if found and found[2].endswith(".function"):
            # Old arguments, such as a signature, may name things that are gone or no longer fit.
            comment = f"  # {found[3]}" if found[3] and not _has_plain_options(found[3]) else found[4] or ""
            options = found[3] if found[3] and _has_plain_options(found[3]) else ""
            restored = f"{indent}@{spelling.text}{options}{comment}\n"
            return [*spelling.edits, layout.replace_lines(tree, above, above, restored)]
    return [*spelling.edits, layout.insert_lines(tree, line, f"{indent}@{spelling.text}\n")]


def _has_plain_options(text: str) -> bool:
    return (
        re.fullmatch(r"\(\s*((reduce_retracing|experimental_relax_shapes)\s*=\s*(True|False))?\s*\)", text) is not None
    )


def _at(site: Site, function: Function) -> str:
    cell, line = site.tree.document.locate(site.tree.span(site.node).line)
    place = f"line {line}" if cell is None else f"cell {cell}, line {line}"
    return f"({place})" if site.tree is function.tree else f"({site.tree.path.name}, {place})"


def _of_call(program: Program, activation: Activation) -> Iterator[Risk]:
    function, loops = activation.function, activation.call.context.loops
    for hazard, site in activation.hazards.items():
        # Keras builds a layer once, outside the graph.
        once = any(above.name.value == "build" for above in blocks.enclosing_functions(*site))
        yield Risk(f"{hazard.value} {_at(site, function)}", hazard not in _TOLERABLE and not once)
    if activation.reads_changing_state:
        yield Risk("reads a Python variable that the loop changes, which a graph would freeze", True)
    elif loops and (name := _changed_after(activation, loops[0].site)):
        yield Risk(f"reads `{name}`, whose later changes a graph would not see", False)
    if any(loop in function.varies_with for loop in loops[-1:]):
        yield DEFINED_IN_THE_LOOP
    for name, value in activation.arguments.items():
        for part in leaves(value):
            if _is_a_new_object(part, activation):
                yield Risk(f"is given a new object for `{name}` on every iteration, and would be traced for each", True)
            if not part.varies_with or isinstance(part, Instance):
                continue
            if value_kind_of(part) is ValueKind.COUNTER or isinstance(part, Function):
                yield Risk(f"is given a new Python value for `{name}` in a loop, and would be traced for each", True)
            elif value_kind_of(part) is not ValueKind.TENSOR:
                yield Risk(f"is given `{name}`, which may not be a tensor of one shape and type", False)
    updates = [update for update in program.of(ApplyGradients) if activation in update.context.calls]
    for toggle in program.of(TrainableSet) if updates else ():
        in_loop = any(loop in toggle.context.loops and loop not in toggle.layer.varies_with for loop in loops)
        if in_loop or (
            program.position(toggle) > program.position(updates[0]) and toggle.site != toggle.layer.origin.site
        ):
            yield Risk(f"would not notice that `trainable` changes {_at(toggle.site, function)}", True)


def _is_a_new_object(argument: Value, activation: Activation) -> bool:
    """`tf.function` looks inside named tuples, but tells plain objects apart by their identity."""
    if not isinstance(argument, Instance) or argument.cls is None or argument.cls.fields or argument.cls.foreign_bases:
        return False
    return any(loop in argument.varies_with for loop in activation.call.context.loops[-1:])


def _changed_after(activation: Activation, loop: Site) -> str | None:
    """A plain Python value that the call reads, and that the code from `loop` on rebinds or changes in place."""
    tree, node = loop
    statement = blocks.enclosing_statement(tree, node)
    block = blocks.siblings(tree, statement)
    later = block[block.index(statement) :]
    rebound = {path.rpartition(".")[2] for path in names.paths_changed(tree, *later)}
    touched = {path.rpartition(".")[2] for path in motion.disturbed(tree, *later)}
    for namespace, name in sorted(activation.reads, key=lambda slot: str(slot[1])):
        if name in rebound or (name in touched and isinstance(namespace.values.get(name), ListValue | DictValue)):
            return str(name)
    return None


def _of_owners(program: Program, activations: Sequence[Activation]) -> Iterator[Risk]:
    """A `tf.function` may create variables only in its first call, so it cannot serve a second optimizer."""
    served: dict[tuple[Value | Site, ...], ApplyGradients] = {}
    for activation in activations:
        function = activation.function
        wrapper = (function, *(activation.call.args[:1] if function.method_of else ()))
        renewed = frozenset[Value]().union(*(part.varies_with for part in wrapper))
        for update in (update for update in program.of(ApplyGradients) if activation in update.context.calls):
            optimizer, first = update.optimizer, served.setdefault((*wrapper, *_trail(update, activation)), update)
            is_second = first.optimizer is not optimizer and first.context.compatible(update.context)
            if is_second or (optimizer.varies_with & set(activation.call.context.loops)) - renewed:
                yield Risk(
                    "serves more than one optimizer, and a graph may create variables only once", bool(optimizer.api)
                )
            elif first.context.compatible(update.context) and _trained(first) != _trained(update):
                yield Risk("trains more than one model, and a graph may create an optimizer's state only once", True)
            elif any(_is_picked(value) for value in activation.arguments.values()):
                yield Risk("is given a model that a loop picks, and a graph may create variables only once", True)
            if name := _parameter_that_skips(update, function):
                yield Risk(f"updates only for some values of `{name}`, and fails unless its first call does", False)


def _is_picked(value: Value) -> bool:
    models = instances(value, Kind.MODEL)
    picks = any(isinstance(test, Iteration) for _, guard in value.options for test, _ in guard)
    return picks and (len(models) > 1 or any(model.varies_with for model in models))


def _trained(update: ApplyGradients) -> set[Instance]:
    found = instances(update.gradients, Kind.GRADIENTS)
    return {owner for gradients in found for owner in keras_objects.differentiated(gradients) or ()}


def _parameter_that_skips(update: ApplyGradients, function: Function) -> str | None:
    tree, node = update.site
    if tree is not function.tree or blocks.enclosing_scope(tree, node) is not function.node:
        return None
    inside = itertools.takewhile(lambda above: above is not function.node, tree.ancestors(node))
    tested = names.read(tree, *(above.test for above in inside if isinstance(above, cst.If)))
    return next((name for name in names.parameters(function.node)[bool(function.method_of) :] if name in tested), None)


def _trail(update: ApplyGradients, activation: Activation) -> tuple[Site, ...]:
    calls = update.context.calls
    return (*(later.call.site for later in calls[calls.index(activation) + 1 :]), update.site)


def _functions_used(activation: Activation) -> Iterator[Function]:
    """The functions that the call reads or is given, and the `call` of such models and their layers."""
    read = (namespace.values.get(name) for namespace, name in sorted(activation.reads, key=lambda slot: str(slot[1])))
    for value in filter(None, (*read, *activation.arguments.values())):
        for option in underlying(value):
            if isinstance(option, Function):
                yield option
            elif isinstance(option, Instance):
                methods = (part.cls.find(name) for part in option.parts() if part.cls for name in ("call", "__call__"))
                yield from (method for method in methods if isinstance(method, Function))


def _of_syntax(function: Function, traced: Function) -> Iterator[Risk]:
    """What AutoGraph may not manage, or the analysis may have taken for a tensor operation."""
    tree = function.tree
    for body in traced_code.with_helpers(tree, blocks.scope_body(tree, function.node)):
        for node in blocks.walk(tree, *body):
            where = Site(tree, node)
            if isinstance(node, cst.Yield | cst.Await) and blocks.enclosing_scope(tree, node) is function.node:
                yield Risk("is a generator or a coroutine", True)
            elif isinstance(node, cst.Try | cst.Raise | cst.Assert):
                yield Risk(f"raises or catches errors, which works differently in a graph {_at(where, traced)}", False)
            elif isinstance(node, cst.If | cst.IfExp | cst.While) and not _is_python_test(node.test):
                yield Risk(f"branches on what may be a tensor {_at(where, traced)}", False)
            elif isinstance(node, cst.For | cst.CompFor) and not _is_python_sequence(node.iter):
                yield Risk(f"loops over what may be a tensor {_at(Site(tree, node.iter), traced)}", False)
            elif isinstance(node, cst.Call) and names.dotted(node.func) == "next":
                yield Risk(f"calls `next`, which in a graph raises no `StopIteration` {_at(where, traced)}", False)
            elif isinstance(node, cst.Attribute) and _EAGER_METHODS.fullmatch(node.attr.value):
                yield Risk(f"uses `{node.attr.value}`, which may need eager execution {_at(where, traced)}", False)
            elif isinstance(node, cst.Attribute) and node.attr.value == "summary":
                yield Risk(f"writes summaries, whose writer and step a graph fixes {_at(where, traced)}", False)


def _is_python_test(test: cst.BaseExpression) -> bool:
    match test:
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.Is() | cst.IsNot())]):
            return True
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return _is_python_test(inner)
    return False


def _is_python_sequence(source: cst.BaseExpression) -> bool:
    if isinstance(source, cst.Call):
        return names.dotted(source.func) in ("zip", "range")
    return re.search(r"(grad\w*|variables|weights|layers|losses|metrics)$", names.dotted(source) or "") is not None
