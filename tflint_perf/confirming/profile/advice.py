"""Words each cost: what the time goes to, what to do about it, and the rule whose page says more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflint_perf.confirming.profile.costs import Group
from tflint_perf.confirming.profile.units import duration, percent
from tflint_perf.confirming.protocol import CallSite, Recording


class Advice(NamedTuple):
    what: str
    todo: str
    rule: str | None = None


_TRACING = {
    "value": Advice("tracing {name} again{why}", "Pass the value as a tensor.", "TFP012"),
    "shape": Advice(
        "tracing {name} again{why}",
        "Pad the inputs to a few fixed shapes, or give an `input_signature` with `None` where the size changes.",
        "TFP026",
    ),
    "object": Advice(
        "tracing {name} again{why}", "Pass the same objects each time, and whatever changes as tensors.", "TFP012"
    ),
    "xla": Advice(
        "XLA compiling {name} again{why}",
        "XLA compiles once for each shape: pad the inputs to a few fixed shapes, or set `jit_compile=False`.",
        "TFP026",
    ),
    "function": Advice(
        "tracing a new function on each iteration",
        "Make, compile or load the model or `tf.function` once, before the loop.",
        "TFP011",
    ),
    "graph": Advice(
        "a session's graph that keeps growing{why}",
        "Make every op before the loop. `graph.finalize()` raises at any line that adds one.",
        "TFP014",
    ),
}
_EAGER = {
    "step": Advice(
        "dispatching a training step's ops one by one from Python",
        "Put the forward pass, the gradients and the update in one `tf.function`.",
        "TFP008",
    ),
    "inference": Advice(
        "dispatching the model's ops one by one from Python",
        "Call the model through a `tf.function` that is made once.",
        "TFP025",
    ),
    "strategy": Advice(
        "running the replicas eagerly, one after another", "Call `strategy.run` inside a `tf.function`.", "TFP003"
    ),
    "forced": Advice(
        "running eagerly what would otherwise be a graph",
        "Remove `run_eagerly=True` or `run_functions_eagerly(True)`.",
        "TFP013",
    ),
    "ops": Advice(
        "dispatching small ops one by one from Python", "Move them into a `tf.function`, or do them in NumPy."
    ),
}
_STAGES = {
    "Map": "Give it `num_parallel_calls=tf.data.AUTOTUNE`, map after `batch` if it is cheap, or `cache()` after it.",
    "Interleave": "Give it `num_parallel_calls=tf.data.AUTOTUNE`.",
    "FlatMap": "Use `interleave` with `num_parallel_calls`, or have a generator yield whole batches.",
    "Shuffle": "Use a smaller buffer, or shuffle file names or indices before loading them.",
    "Filter": "Filter once and `cache()` the result.",
    "Batch": "Batch earlier, so that fewer single examples pass through the stages.",
    "TensorSlice": "Slice whole batches out of the arrays, not single rows.",
}
_PREFETCH = "End the pipeline with `prefetch(tf.data.AUTOTUNE)`, so that it works while the model does."


def advise(group: Group, recording: Recording, layers: Sequence[tuple[str, float]]) -> Advice:
    site = recording.sites[group.site]
    match group.kind:
        case "input":
            return _input(group, site, recording)
        case "compute":
            return _compute(layers)
        case "tracing":
            return _tracing(group, site)
        case "eager":
            return _EAGER[group.cause]
        case "call-setup":
            return _call_setup(group, site)
        case "callback":
            return _callback(group.detail)
        case "host":
            return _host(group, site)


def _input(group: Group, site: CallSite, recording: Recording) -> Advice:
    name = group.detail
    match group.cause:
        case "loader" | "generator" if name.endswith("__getitem__"):
            return Advice(
                f"waiting for `{name}` to make each batch",
                "Make that line cheaper, or load several batches at once with `workers=`.",
            )
        case "loader" if _maps_in_python(site, recording):
            return Advice(
                f"waiting for `{name}`, which the input pipeline runs in Python",
                "Use TensorFlow ops in its place, give the `map` `num_parallel_calls`, or `cache()` after it.",
                "TFP019",
            )
        case "loader":
            return Advice(
                f"waiting for `{name}` to make each batch",
                "Make that line cheaper, do its work once before training, or spread it over a parallel `map`.",
            )
        case "generator":
            return Advice(
                f"`{name}` making each batch while the model waits",
                "Make that line cheaper, or overlap it with the step: `Dataset.from_generator(...).prefetch(2)`.",
            )
        case "pipeline":
            return Advice(
                "making a dataset or its iterator again",
                "Make it once, before the loop. If epochs are short, `repeat()` it so that one iterator serves all.",
                "TFP017",
            )
        case "release":
            return Advice(
                "freeing a dataset's iterator, which may wait for its autotuning thread",
                "Set `autotune.enabled = False` in its `tf.data.Options`, or `repeat()` the dataset so that one"
                " iterator serves all epochs.",
                "TFP017" if group.pieces[0].part == "between" else None,
            )
        case "arrays":
            return Advice(
                f"`{site.api}` copying each batch out of the arrays",
                "Store them in the model's dtype, or pass a `tf.data.Dataset` that ends with `prefetch`.",
            )
        case _ if name:
            rule = {"Map": "TFP019", "Interleave": "TFP019", "Shuffle": "TFP028"}.get(name)
            todo = _STAGES.get(name, "Read in parallel, or `cache()` after it.")
            unbuffered = site.pipeline and "Prefetch" not in (stage for stage, _ in site.pipeline)
            what = f"waiting for the input pipeline's {name} stage"
            return Advice(what, f"{todo} {_PREFETCH}" if unbuffered else todo, rule)
    return Advice("waiting for the next batch", "Load batches in parallel, and ahead of the step that needs them.")


def _maps_in_python(site: CallSite, recording: Recording) -> bool:
    """As opposed to reading from a generator, which `from_generator` does in a FlatMap."""
    stages = {stage for pipeline in ([site.pipeline] if site.feed else recording.pipelines) for stage, _ in pipeline}
    return "FlatMap" not in stages and not stages.isdisjoint({"Map", "ParallelMap"})


def _compute(layers: Sequence[tuple[str, float]]) -> Advice:
    named = [f"{name} ({percent(part)})" for name, part in layers[:3] if part >= 0.05]
    if not named:
        return Advice("the model's own arithmetic", "Only a smaller model or a faster device shortens it.")
    listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
    return Advice("the model's own arithmetic", f"The largest part{'s are' if named[1:] else ' is'} {listed}.")


def _tracing(group: Group, site: CallSite) -> Advice:
    advice = _TRACING.get(group.cause, _TRACING["function"])
    by_keras = site.api not in ("function", "session", "strategy")
    name = f"the step of `{site.api}`" if by_keras else f"`{site.name}`" if site.name else "the function"
    why = f", because {site.retrace_detail}" if site.retrace_detail else ""
    if by_keras and group.cause == "shape":
        advice = advice._replace(todo="Pad the inputs to a few fixed shapes.")
    if by_keras and group.cause == "function":
        advice = advice._replace(rule=None)
    return advice._replace(what=advice.what.format(name=name, why=why))


def _call_setup(group: Group, site: CallSite) -> Advice:
    each = duration(group.seconds / max(site.projected_calls, 1))
    match group.cause, site.api:
        case "setup", "predict":
            return Advice(
                "setting up each `predict`",
                "Use `predict_on_batch` or a `tf.function` for a small input, or predict many rows at once.",
                "TFP010",
            )
        case "setup", "fit":
            return Advice(
                "setting up each `fit`", "Call `fit` once, or use `train_on_batch` for a single batch.", "TFP001"
            )
        case "setup", "evaluate":
            return Advice("setting up each `evaluate`", "Evaluate less often, or use `test_on_batch`.", "TFP030")
        case "setup", _:
            return Advice("starting each validation", "Validate less often, with `validation_freq`.")
        case "epoch", _:
            return Advice(
                "starting and ending each epoch",
                "Make epochs longer: repeat the data, and set `steps_per_epoch`.",
                "TFP027",
            )
        case "batch", _:
            return Advice(
                f"Keras's own work for each batch, {each}",
                "Use larger batches, or pass `steps_per_execution` to `compile`.",
            )
    name = {"function": f"`{site.name or 'tf.function'}`", "session": "`Session.run`"}.get(site.api, f"`{site.api}`")
    return Advice(
        f"the fixed cost of calling {name}, {each} each time", "Do more in each call, as with larger batches."
    )


def _callback(hook: str) -> Advice:
    what = f"the callback `{hook}`"
    match hook.partition(".")[0]:
        case "ProgbarLogger":
            return Advice("drawing the progress bar", "Pass `verbose=2`, which prints one line for each epoch.")
        case "ModelCheckpoint" | "BackupAndRestore":
            return Advice(what, "Save less often, with `save_freq`, or save only the weights.", "TFP030")
        case "TensorBoard":
            return Advice(what, "Raise `update_freq` and `histogram_freq`, or turn them off.", "TFP030")
    if "batch" in hook:
        return Advice(what, "Do its work once in many batches, at the end of the epoch, or on another thread.")
    return Advice(what, "Do its work less often, or on another thread.")


def _host(group: Group, site: CallSite) -> Advice:
    frame, called = group.frame, group.detail
    match group.cause:
        case "saving":
            return Advice("saving, loading or logging", "Do it less often, or outside the loop.", "TFP030")
        case "read":
            return Advice("copying tensors to NumPy", "Keep values as tensors, and read them only now and then.")
        case "python-op":
            return Advice(
                "Python that the graph stops to run", "Use TensorFlow ops in its place, or run it less often."
            )
        case "keras" if called.endswith("et_weights"):
            return Advice(
                "copying weights through NumPy", "Assign variable to variable inside a `tf.function`.", "TFP029"
            )
        case "keras":
            return Advice(f"calls of `{called.rpartition('.')[2]}`", "Do it once, before the loop, or less often.")
    package = called.partition(".")[0]
    if package:
        what = f"calls into `{package}`"
    else:
        is_helper = frame and "<" not in frame.function and all(each.function != frame.function for each in site.stack)
        what = f"`{frame.function}`" if frame and is_helper else "Python"
    return Advice(
        f"{what} on the host, while the model waits",
        "Make it cheaper, do it for a whole batch at once, or run it in parallel with the step.",
    )
