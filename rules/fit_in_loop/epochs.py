"""Turns a loop of one-epoch fits into one `fit(epochs=N)`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.context import Site
from tflint_perf.analysis.domain.events import Compile, Fit, TrainableSet, TrainOnBatch
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import ValueKind
from tflint_perf.analysis.domain.values import ListValue, Value, is_none
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, edits, imports, layout, motion, names
from tflint_perf.rewriting.effects import Code
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from . import history, hooks, proofs, strategy_scope

_HARMLESS = {"x", "y", "batch_size", "epochs", "verbose", "shuffle", "sample_weight", "class_weight", "initial_epoch"}
_MANY_EPOCHS = 100
_RANGES = ("range", "xrange", "trange", "tqdm.trange")
_ORDERED_SOURCES = ("from_tensor_slices", "from_tensors", "range")
_ORDERED_STAGES = (*_ORDERED_SOURCES, "batch", "cache", "prefetch", "take", "skip")


class _Places(NamedTuple):
    """The positions of arguments, which `fit` and `fit_generator` order differently."""

    epochs: int
    callbacks: int
    initial_epoch: int


def merge(program: Program, fits: list[Fit], call: cst.Call) -> Fix | NoFix:
    tree = fits[0].site.tree
    loop, line = blocks.loop_of(tree, call), blocks.own_line(tree, call)
    if loop is None or any(not fit.context.loops or fit.context.loops[-1].site.node is not loop for fit in fits):
        return NoFix("the loop is not a statement of the function that calls `fit`")
    if not isinstance(loop, cst.For) or not isinstance(loop.target, cst.Name) or not (bounds := _range(loop)):
        return NoFix("the loop is not a plain `for` over a `range`, so the number of epochs is not known")
    body: Sequence[cst.CSTNode] = loop.body.body
    if line is None or line not in body or loop.orelse:
        return NoFix("`fit` is not a statement of its own that runs on every iteration")
    places = _Places(3, 5, 11) if fits[0].method == "fit" else _Places(2, 4, 13)
    if reason := _obstacle(program, fits, loop, call, places):
        return NoFix(reason)
    result = history.result_of(tree, call)
    if result is None:
        return NoFix("the `History` of each call is kept, and a single call returns just one")

    code = Code(program, fits)
    unproven = proofs.for_one_call(code, code.call(fits[0].site), code.node(Site(tree, loop)))
    if isinstance(unproven, NoFix):
        return unproven

    resumes = arguments.find(call, places.initial_epoch, "initial_epoch") is not None
    changes, added = _count_epochs(tree, call, places, bounds, resumes)
    doubts = [doubt for fit in fits for doubt in _doubts(fit, call, result)] + unproven
    doubts += ["the loop's progress bar goes"] if _is_a_progress_bar(loop.iter) else []
    before, after = body[: body.index(line)], body[body.index(line) + 1 :]
    header, setup = "", list[Edit]()
    if before or after:
        start = bounds[0] if len(bounds) == 2 and not resumes and tree.text(bounds[0]) != "0" else None
        moved = hooks.write(tree, loop, call, before, after, result, start)
        if isinstance(moved, NoFix):
            return moved
        if moved.shares_variables and not any(map(_gains_much, fits)):
            return NoFix("a callback for the rest of the loop would be longer than the loop, and gain little")
        kind = imports.spell(tree, loop, "keras.callbacks.LambdaCallback")
        name = names.unused_name(tree, "between_epochs", f"{hooks.model_word(call)}_callback", "epoch_callback")
        made = f"{name} = {kind.text}({', '.join(moved.keywords)})"
        header, setup = moved.code + layout.indented(made, layout.indent_of(tree, loop)), list(kind.edits)
        if (given := arguments.find(call, places.callbacks, "callbacks")) is None:
            added.append(f"callbacks=[{name}]")
        else:
            changes += _add_callback(tree, given.value, fits, name)
        if result.name:
            changes.append(Edit(tree.path, tree.span(line).start, edits.extent(tree, call)[0], ""))
        doubts.insert(0, "the loop's other work now runs in a callback, inside `fit`")
    changes += arguments.append(tree, call, *added) if added else []
    merged = layout.unwrap(tree, loop, [line], changes, header)
    action = f"Call `{fits[0].method}` once, with `epochs`."
    if doubts:
        return edits.make_fix(
            "unsafe", f"{action} Check that it suits: {'; '.join(dict.fromkeys(doubts))}.", [*setup, merged], tree
        )
    return edits.make_fix("safe", action, [merged], tree)


def _gains_much(fit: Fit) -> bool:
    """The set-up that one call saves is several times larger under a strategy."""
    return strategy_scope(fit) is not None or (fit.context.loops[-1].trip_count or 0) >= _MANY_EPOCHS


def _range(loop: cst.For) -> list[cst.BaseExpression]:
    """The bounds of `range(stop)` or `range(start, stop)`."""
    source = loop.iter
    if isinstance(source, cst.Call) and (names.dotted(source.func) or "").endswith("tqdm") and source.args:
        source = source.args[0].value
    if not isinstance(source, cst.Call) or names.dotted(source.func) not in _RANGES:
        return []
    bounds = [argument.value for argument in arguments.positional(source)]
    return bounds if len(bounds) < 3 and not arguments.is_open(source) else []


def _is_a_progress_bar(source: cst.BaseExpression) -> bool:
    name = names.dotted(source.func) if isinstance(source, cst.Call) else None
    return (name or "").rpartition(".")[2] in ("tqdm", "trange")


def _obstacle(program: Program, fits: list[Fit], loop: cst.For, call: cst.Call, places: _Places) -> str | None:
    tree, counter = fits[0].site.tree, names.dotted(loop.target)
    iterations = {fit.context.loops[-1] for fit in fits}
    for event in (*program.of(Compile), *program.of(TrainableSet), *program.of(Fit), *program.of(TrainOnBatch)):
        if event.site != fits[0].site and not iterations.isdisjoint(event.context.loops):
            if isinstance(event, Compile | TrainableSet):
                return "the loop compiles or freezes a model between epochs, which a callback cannot do"
            return "the loop trains in more than one call"
    for fit in fits:
        if fit.data is not None and not fit.data.varies_with.isdisjoint(program.training_loops(fit)):
            return "a loop around the call gives it new data"
        if fit.context.loops[-1].trip_count == 1:
            return "the nearest loop makes only one iteration"
    first = arguments.find(call, places.initial_epoch, "initial_epoch")
    if first is not None and names.dotted(first.value) != counter:
        return "`initial_epoch` is not the loop's own counter"
    counting = (first, arguments.find(call, places.epochs, "epochs", "nb_epoch"))
    invariant = [argument.value for argument in call.args if argument not in counting]
    inputs = names.paths_read(tree, *invariant)
    receiver = names.paths_read(tree, cst.ensure_type(call.func, cst.Attribute).value)
    rebound = names.paths_changed(tree, loop)
    changed = names.overlap(inputs, rebound) | {path for path in receiver if path in rebound}
    if changed := changed | names.overlap(inputs, _changed_in_place(tree, loop, call)):
        return f"the loop changes `{min(changed)}`, which the call uses"
    if counter in names.bound(tree, *loop.body.body) or motion.is_read_outside(tree, str(counter), [loop]):
        return f"`{counter}` is set inside the loop, or read outside it"
    return None


def _changed_in_place(tree: SourceTree, loop: cst.For, fit: cst.Call) -> Iterator[str]:
    """`fit` takes its own copy of the data, so it would miss a shuffle, or a method that is called for its effect."""
    model = names.dotted(cst.ensure_type(fit.func, cst.Attribute).value)
    for node in blocks.walk_scope(tree, loop.body):
        if isinstance(node, cst.Call) and node is not fit and isinstance(tree.parent(node), cst.Expr):
            on_model = isinstance(node.func, cst.Attribute) and names.dotted(node.func.value) == model
            if not on_model and not re.search(r"print|log|plot|eval|test|valid|save|score", tree.text(node.func)):
                yield from motion.disturbed(tree, tree.parent(node)) - {"self", model}


def _count_epochs(
    tree: SourceTree, call: cst.Call, places: _Places, bounds: list[cst.BaseExpression], resumes: bool
) -> tuple[list[Edit], list[str]]:
    """The edits of the arguments that count epochs, and the arguments to add."""
    start, stop = ("0" if len(bounds) == 1 else edits.operand(tree, bounds[0])), bounds[-1]
    count, changes = edits.source_of(tree, stop), []
    if resumes:
        changes += arguments.assign(tree, call, places.initial_epoch, "initial_epoch", start)
    elif start.isdigit() and count.isdigit():
        count = str(int(count) - int(start))
    elif (
        isinstance(stop, cst.BinaryOperation) and isinstance(stop.operator, cst.Add) and tree.text(stop.right) == start
    ):
        count = edits.source_of(tree, stop.left)
    elif start != "0":
        count = f"{edits.operand(tree, stop)} - {start}"
    given = arguments.find(call, places.epochs, "epochs", "nb_epoch")
    if given is None:
        return changes, [f"epochs={count}"]
    return [*changes, Edit(tree.path, *edits.extent(tree, given.value), count)], []


def _add_callback(tree: SourceTree, given: cst.BaseExpression, fits: list[Fit], name: str) -> list[Edit]:
    if isinstance(given, cst.List) and given.elements:
        return [edits.insert(tree, edits.extent(tree, given.elements[-1].value)[1], f", {name}")]
    if isinstance(given, cst.List) or names.dotted(given) == "None":
        return [edits.replace(tree, given, f"[{name}]")]
    if all(isinstance(fit.callbacks, ListValue) for fit in fits) and names.dotted(given):
        return edits.surround(tree, given, "[*", f", {name}]")
    return [Edit(tree.path, *edits.extent(tree, given), f"[*({edits.operand(tree, given)} or []), {name}]")]


def _doubts(fit: Fit, call: cst.Call, result: history.Result) -> Iterator[str]:
    """How one call may train differently from the loop."""
    keywords = arguments.keywords(call)
    if not is_none(fit.callbacks):
        yield "callbacks such as schedules and early stopping now see one run of many epochs"
    if "steps_per_epoch" in keywords or fit.method != "fit":
        yield "the data may no longer start again with each epoch"
    elif not _keeps_its_order(fit):
        yield "shuffled data may come in another order"
    if any(not blocks.contains(fit.site.tree, fit.context.loops[-1].site.node, node) for node in result.reads):
        yield f"`{result.name}` now holds every epoch"
    others = keywords.keys() - _HARMLESS - {"callbacks", "steps_per_epoch", "validation_data", "validation_split"}
    if others or len(arguments.positional(call)) > 5:
        yield f"{f'`{min(others)}`' if others else 'an argument'} may act differently over many epochs"
    if any(isinstance(part, cst.Call) for argument in call.args for part in fit.site.tree.walk(argument)):
        yield "its arguments are evaluated only once"
    if fit.model.overrides("fit") or not fit.model.api:
        yield "the model's class may have a `fit` of its own"


def _keeps_its_order(fit: Fit) -> bool:
    if stages := list(keras_objects.pipeline(fit.data)):
        return stages[-1].api in _ORDERED_SOURCES and all(stage.api in _ORDERED_STAGES for stage in stages)
    shuffle = fit.call.given(None, "shuffle")
    node = arguments.keywords(cst.ensure_type(fit.site.node, cst.Call)).get("shuffle")
    is_off = shuffle is not None and node is not None and names.dotted(node.value) == "False"
    # A target of its own shows that the data is arrays: Keras refuses one beside a Dataset or a generator.
    return is_off and (_is_array(fit.data) or not is_none(fit.call.given(1, "y")))


def _is_array(data: Value | None) -> bool:
    return data is not None and value_kind_of(data) is ValueKind.ARRAY
