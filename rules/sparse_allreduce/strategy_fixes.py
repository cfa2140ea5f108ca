"""The fixes that change how the strategy is made."""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis import strategies
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.domain.values import is_none
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.core.target import Target
from tflint_perf.rewriting import arguments, blocks, imports, leftovers, names
from tflint_perf.rewriting.edits import make_fix, replace
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

_FIRST_WITH_STABLE_MULTI_WORKER = (2, 4)
_MULTI_WORKER = "MultiWorkerMirroredStrategy"
_TESTS_THE_CLASS = re.compile(r"isinstance\([^)]*\bMirroredStrategy")
_INDIRECT = NoFix("the strategy is not made by a plain call of `MirroredStrategy` with its arguments in view")


def drop_explicit_ops(mirrored: Sequence[Instance]) -> Fix | NoFix:
    edits: list[Edit] = []
    for strategy in mirrored:
        if (call := _constructor(strategy)) is None:
            return _INDIRECT
        tree, argument = strategy.origin.site.tree, _ops_argument(call)
        if argument is None:
            return _INDIRECT
        removal = _ops_leftovers(tree, strategy, argument)
        if isinstance(removal, NoFix):
            return removal
        edits += [*arguments.remove(tree, call, argument), *removal]
    description = "Drop `cross_device_ops`, so that the default ops all-gather the slices."
    return make_fix("safe", description, edits, *(strategy.origin.site.tree for strategy in mirrored))


def use_multi_worker(mirrored: Sequence[Instance], target: Target) -> Fix | NoFix:
    if target.before((2, 0)):
        return NoFix(f"on TensorFlow 1, {_MULTI_WORKER} is no drop-in replacement")
    edits: list[Edit] = []
    for strategy in mirrored:
        tree, call = strategy.origin.site.tree, _constructor(strategy)
        if call is None:
            return _INDIRECT
        devices = arguments.find(call, 0, "devices")
        if devices and names.dotted(devices.value) != "None":
            return NoFix(f"{_MULTI_WORKER} takes no device list, and would use every visible GPU")
        if _TESTS_THE_CLASS.search(tree.code):
            return NoFix(f"the code tests for `MirroredStrategy`, which a {_MULTI_WORKER} is not")
        if (ops := _ops_argument(call)) and names.dotted(ops.value) != "None":
            removal = _ops_leftovers(tree, strategy, ops)
            if isinstance(removal, NoFix):
                return removal
            edits += removal
        edits += [*_renamed(tree, call, target), *arguments.remove(tree, call, *call.args)]
    description = (
        f"Use {_MULTI_WORKER}, whose ops all-gather the slices. "
        "It obeys `TF_CONFIG`, and has one replica where there is no GPU."
    )
    return make_fix("unsafe", description, edits, *(strategy.origin.site.tree for strategy in mirrored))


def _constructor(strategy: Instance) -> cst.Call | None:
    tree, call = strategy.origin.site
    if strategy.cls is not None or not isinstance(call, cst.Call) or arguments.is_open(call):
        return None
    # The line may also make other strategies, as in `STRATEGIES[name]()`.
    is_named = (imports.resolve(tree, call.func) or names.dotted(call.func) or "").endswith("MirroredStrategy")
    return call if is_named else None


def _ops_argument(call: cst.Call) -> cst.Arg | None:
    return arguments.find(call, 1, "cross_device_ops", "cross_tower_ops")


def _ops_leftovers(tree: SourceTree, strategy: Instance, argument: cst.Arg) -> list[Edit] | NoFix:
    """What goes along with the argument, provided that it always holds the same ops."""
    given, ops = strategy.arguments.given(1, "cross_device_ops", "cross_tower_ops"), strategies.explicit_ops(strategy)
    chosen = NoFix("`cross_device_ops` is chosen elsewhere, and dropping it here would ignore that choice")
    if given is None or is_none(given) or not ops or len(given.possible()) > 1:
        return chosen
    home, made = ops[0].origin.site
    if home is not tree or not isinstance(made, cst.Call):
        return chosen
    if made is argument.value:
        return leftovers.unused_import(tree, made.func)
    is_assigned = isinstance(tree.parent(made), cst.Assign) and names.dotted(argument.value) is not None
    is_parameter = names.dotted(argument.value) in names.parameters(blocks.enclosing_scope(tree, argument))
    if not is_assigned or is_parameter:
        return chosen
    assignment = leftovers.unused_local(tree, argument.value, made)
    return assignment and [*assignment, *leftovers.unused_import(tree, made.func)]


def _renamed(tree: SourceTree, call: cst.Call, target: Target) -> list[Edit]:
    if isinstance(call.func, cst.Attribute) and imports.resolve(tree, call.func.value) == "tf.distribute":
        module, needed = imports.Spelling(tree.text(call.func.value)), []
    else:
        module = imports.spell(tree, call, "tf.distribute")
        needed = [*module.edits, *leftovers.unused_import(tree, call.func)]
    is_stable = target.at_least(_FIRST_WITH_STABLE_MULTI_WORKER) and not imports.is_version_1(tree, call, module.text)
    return [*needed, replace(tree, call.func, f"{module.text}.{'' if is_stable else 'experimental.'}{_MULTI_WORKER}")]
