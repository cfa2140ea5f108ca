"""Rewrites a `fit` per batch."""

from __future__ import annotations

import libcst as cst

from tflint_perf.analysis.domain.events import Fit
from tflint_perf.analysis.domain.objects import Kind, instances
from tflint_perf.analysis.domain.tags import Op
from tflint_perf.analysis.domain.values import ListValue, Unknown
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, edits, layout, motion, names
from tflint_perf.rewriting.effects import Code
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from . import history, proofs

_POSITIONS = ("x", "y", "batch_size", "epochs", "verbose")
_KEPT = {"x", "y", "sample_weight", "class_weight"}
_DROPPED = {"batch_size", "epochs", "nb_epoch", "verbose", "shuffle"}
_NEEDS_A_DATASET = (
    "under a strategy only a single `fit` helps, and these batches do not come straight from a Dataset or arrays; "
    "produce them with `tf.data`, as `fit` may drop a Python generator's batches"
)


def _by_name(call: cst.Call) -> dict[str, cst.Arg]:
    listed = arguments.positional(call)
    labels = (*_POSITIONS, *("callbacks" for _ in listed))
    return dict(zip(labels, listed, strict=False)) | arguments.keywords(call)


def train_on_batch(program: Program, fits: list[Fit], call: cst.Call) -> Fix | NoFix:
    tree, given = fits[0].site.tree, _by_name(call)
    if others := sorted(given.keys() - _KEPT - _DROPPED):
        return NoFix(f"`train_on_batch` has no `{others[0]}`")
    if fits[0].method != "fit" or any(map(_is_a_stream, fits)):
        return NoFix("`train_on_batch` takes one batch, and this call is given a stream of them")
    code = Code(program, fits)
    doubts = proofs.for_one_batch(code, code.call(fits[0].site))
    if isinstance(doubts, NoFix):
        return doubts
    result = history.result_of(tree, call)
    changes = history.as_logs(tree, result, result.name or "") if result else None
    if result is None or changes is None or (changes and program.target(fits[0].site).before((2, 2))):
        return NoFix("the `History` that `fit` returns is used, and `train_on_batch` returns none")
    dropped = [argument for name, argument in given.items() if name in _DROPPED]
    if result.reads and dropped:
        changes.append(Edit(tree.path, *arguments.extent_of(tree, dropped.pop()), "return_dict=True"))
    elif result.reads:
        changes += arguments.append(tree, call, "return_dict=True")
    changes += [edits.replace(tree, cst.ensure_type(call.func, cst.Attribute).attr, "train_on_batch")]
    changes += arguments.remove(tree, call, *dropped)
    if result.reads and not program.target(fits[0].site).keras_2:
        doubts.append("on some releases of Keras 3 the loss that it returns is a running mean")
    doubt = "; ".join(doubts) or "it no longer shuffles the rows, or shows progress"
    return edits.make_fix("unsafe", f"Use `train_on_batch`. Check that it suits: {doubt}.", changes, tree)


def _is_a_stream(fit: Fit) -> bool:
    options = fit.data.possible() if fit.data else []
    generators = any(isinstance(option, ListValue) and option.kind == "generator" for option in options)
    iterators = any(isinstance(option, Unknown) and option.op is Op.ITER for option in options)
    return generators or iterators or bool(instances(fit.data, Kind.DATASET)) or bool(instances(fit.data, Kind.PLAIN))


def merge(program: Program, fits: list[Fit], call: cst.Call) -> Fix | NoFix:
    """One call over the Dataset or the arrays that a bare loop cuts the batches from."""
    tree, given = fits[0].site.tree, _by_name(call)
    line, loop = blocks.own_line(tree, call), blocks.loop_of(tree, call)
    if not isinstance(loop, cst.For) or any(
        not f.context.loops or f.context.loops[-1].site.node is not loop for f in fits
    ):
        return NoFix(_NEEDS_A_DATASET)
    from_dataset = all(_is_plain_dataset(fit) for fit in fits)
    data = _whole_dataset(tree, loop, given) if from_dataset else _whole_arrays(tree, loop, given)
    if data is None or fits[0].method != "fit":
        return NoFix(_NEEDS_A_DATASET)
    if line is None or list(loop.body.body) != [line] or loop.orelse or not isinstance(line.body[0], cst.Expr):
        return NoFix("the loop does more than call `fit`; move the rest into a callback, then fit the whole data once")
    if others := sorted(given.keys() - _DROPPED - {"x", "y"}):
        return NoFix(f"`{others[0]}` would mean something else in a single call")
    outermost = _epoch_loop(tree, loop) or loop
    around = {other.site.node for fit in fits for other in program.training_loops(fit)}
    if not around <= {loop, outermost}:
        return NoFix("another loop is around this one, and does more than count epochs")
    if outermost is not loop:
        if any(text.startswith("steps_per_epoch") for text in data):
            return NoFix("the loop may leave rows out, which one call over many epochs would not")
        data.append(f"epochs={edits.source_of(tree, cst.ensure_type(outermost.iter, cst.Call).args[0].value)}")
    kept = [given[name].value for name in ("verbose",) if name in given]
    data += [f"verbose={tree.text(value)}" for value in kept]
    counters = names.read(tree, loop.target, outermost.target)
    is_used = counters & names.read(tree, call.func, loop.iter, *kept)
    if is_used or any(motion.is_read_outside(tree, name, [outermost]) for name in counters):
        return NoFix("the loop's variables are used for more than the batch")
    whole = edits.replace(tree, call, f"{tree.text(call.func)}({', '.join(data)})")
    description = "Fit all the batches in one call. Each is then one update, where `fit` split any of over 32 rows."
    if "batch_size" in given:
        description = "Fit all the batches in one call. Each is then one update, whatever `batch_size` was."
    return edits.make_fix("unsafe", description, [layout.unwrap(tree, outermost, [line], [whole])], tree)


def _epoch_loop(tree: SourceTree, inner: cst.For) -> cst.For | None:
    """A `for _ in range(n)` that holds nothing but `inner`, not even a comment."""
    match blocks.owner(tree, inner):
        case cst.For(iter=cst.Call(func=cst.Name("range"), args=[cst.Arg(star="")]), orelse=None) as outer:
            header = tree.lines[layout.first_line(tree, outer) - 1 : layout.header_end(tree, inner)]
            return outer if len(outer.body.body) == 1 and "#" not in "".join(header) else None
    return None


def _is_plain_dataset(fit: Fit) -> bool:
    source = fit.context.loops[-1].source
    found = instances(source, Kind.DATASET)
    return source is not None and len(found) == len(source.possible()) and all(d.api != "distribute" for d in found)


def _whole_dataset(tree: SourceTree, loop: cst.For, given: dict[str, cst.Arg]) -> list[str] | None:
    """`for x, y in dataset: fit(x, y)`."""
    parts = [element.value for element in loop.target.elements] if isinstance(loop.target, cst.Tuple) else []
    passed = [names.dotted(given[name].value) for name in ("x", "y") if name in given]
    if len(parts) != 2 or None in passed or passed != [names.dotted(part) for part in parts]:
        return None
    return [edits.source_of(tree, loop.iter)]


def _whole_arrays(tree: SourceTree, loop: cst.For, given: dict[str, cst.Arg]) -> list[str] | None:
    """`x[i:i + n]` for `i` in `range(0, stop, n)`, or `x[i * n:(i + 1) * n]` for `i` in `range(steps)`."""
    if not (isinstance(loop.target, cst.Name) and isinstance(loop.iter, cst.Call) and {"x", "y"} <= given.keys()):
        return None
    counter, bounds = loop.target.value, [argument.value for argument in loop.iter.args]
    cuts = [given[name].value for name in ("x", "y")]
    arrays = [names.dotted(cut.value) if isinstance(cut, cst.Subscript) else None for cut in cuts]
    if names.dotted(loop.iter.func) != "range" or None in arrays:
        return None
    slices = {"".join(tree.text(cut).split()).removeprefix(str(array)) for cut, array in zip(cuts, arrays, strict=True)}
    if len(bounds) == 3 and tree.text(bounds[0]) == "0":
        size, stop = edits.operand(tree, bounds[2]), tree.text(bounds[1])
        if slices != {f"[{counter}:{counter}+{size}]"}:
            return None
        if any(stop in (f"len({array})", f"{array}.shape[0]") for array in arrays):
            return [*map(str, arrays), f"batch_size={size}", "shuffle=False"]
        steps = f"len({tree.text(loop.iter)})"
    elif len(bounds) == 1 and len(slices) == 1:
        size = min(slices).removeprefix(f"[{counter}*").partition(":")[0]
        is_plain = all(part.isidentifier() for part in size.split(".")) or size.isdigit()
        if not is_plain or slices != {f"[{counter}*{size}:({counter}+1)*{size}]"}:
            return None
        steps = edits.source_of(tree, bounds[0])
    else:
        return None
    return [*map(str, arrays), f"batch_size={size}", f"steps_per_epoch={steps}", "shuffle=False"]
