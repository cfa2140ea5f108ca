"""The fixes for a `TPUEstimatorSpec`."""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

from tflint_perf.analysis.domain.events import EstimatorSpec
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.domain.values import whole_number
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Edit, Fix
from tflint_perf.rewriting import arguments, blocks, imports, layout, names, widths
from tflint_perf.rewriting.edits import make_fix
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.tree import SourceTree

from .specs import EVERY_N_STEPS, FIRST_WITH_EVERY_N_STEPS, own_tpu_configs, tpu_configs

_PARAMETER = "use_host_call"
_CONSTANT = "USE_HOST_CALL"
_CONSTANT_COMMENT = "# The host call runs on every TPU step, and the TPU may have to wait for it."


def thin_in_config(program: Program, specs: Sequence[EstimatorSpec], interval: int) -> Fix | None:
    """None where the option is out of reach, may not exist, or would do nothing."""
    configs = [config for spec in specs for config in own_tpu_configs(spec)]
    if not all(map(own_tpu_configs, specs)):
        # With the Estimator out of sight, a lone configuration in the spec's own file is still clearly the one.
        configs = tpu_configs(program, specs[0])
        if [site.tree for site in {config.origin.site for config in configs}] != [specs[0].site.tree]:
            return None
    edits: list[Edit] = []
    for config in configs:
        tree, call = config.origin.site
        if not isinstance(call, cst.Call) or not _takes_the_option(program, config, call):
            return None
        edits += widths.set_keyword(tree, call, None, EVERY_N_STEPS, str(interval))
    description = (
        f"Set `{EVERY_N_STEPS}={interval}` in the `TPUConfig`. The host call then runs once in {interval} steps, "
        "and at least once per TPU loop; what it recorded on the other steps is lost. If it picks steps itself, "
        "remove that test, or the two may never coincide."
    )
    fix = make_fix("unsafe", description, edits, *(config.origin.site.tree for config in configs))
    return fix if isinstance(fix, Fix) else None


def _takes_the_option(program: Program, config: Instance, call: cst.Call) -> bool:
    # Steps are counted within one TPU loop, which by default has only two.
    iterations = config.arguments.given(0, "iterations_per_loop")
    if config.cls is not None or arguments.is_open(call) or iterations is None or whole_number(iterations) == 1:
        return False
    if given := arguments.find(call, None, EVERY_N_STEPS):
        return isinstance(given.value, cst.Integer)
    return program.target(config.origin.site).at_least(FIRST_WITH_EVERY_N_STEPS)


def put_behind_switch(spec: EstimatorSpec) -> Fix | NoFix:
    tree, call = spec.site
    if not isinstance(call, cst.Call) or (argument := arguments.find(call, 7, "host_call")) is None:
        return NoFix("`host_call` is passed through `*` or `**`, so there is no argument to put behind a switch")
    edits: list[Edit] = []
    if _sees_estimator_params(tree, call):
        key = layout.quote(tree, _PARAMETER)
        switch, setting = f"params.get({key})", f"`params[{key}]`"
    else:
        is_defined = re.search(rf"^{re.escape(_CONSTANT_COMMENT)}\n{_CONSTANT} = ", tree.code, re.MULTILINE)
        switch = _CONSTANT if is_defined else names.unused_name(tree, _CONSTANT)
        setting = f"`{switch}`"
        if not is_defined:
            edits.append(imports.below_the_imports(tree, call, f"{_CONSTANT_COMMENT}\n{switch} = False", gap="\n"))
    edits.append(_made_conditional(tree, call, argument, switch))
    description = (
        f"Pass `host_call` only if {setting} is true, which by default it is not. "
        "Until then its summaries, and anything else that it does, are lost."
    )
    return make_fix("unsafe", description, edits, tree)


def _sees_estimator_params(tree: SourceTree, node: cst.CSTNode) -> bool:
    """Whether `params` here is the one that the Estimator gives its `model_fn`."""
    for function in blocks.enclosing_functions(tree, node):
        if "params" in names.bound(tree, *tree.body(function)):
            return False
        if "params" in (parameters := names.parameters(function)):
            is_optional = any(each.name.value == "params" and each.default for each in function.params.params)
            return {"features", "mode"} <= set(parameters) and not is_optional
    return False


def _made_conditional(tree: SourceTree, call: cst.Call, argument: cst.Arg, switch: str) -> Edit:
    span, text = tree.span(argument), tree.text(argument)
    value = text.partition("=")[2].lstrip() if argument.keyword else text
    label = text.removesuffix(value)
    if isinstance(argument.value, cst.IfExp | cst.NamedExpr) and not argument.value.lpar:
        value = f"({value})"
    tail, line, limit = f"if {switch} else None", tree.lines[span.line - 1], widths.line_limit(tree)
    start, column, opening, whole = span.start, span.column, "", f"{label}{value} {tail}"
    if len(f"{line} {tail}") <= limit or "\n" in text or "#" in line:
        return Edit(tree.path, start, span.end, whole)
    if (before := line[:column]).strip():
        first = tree.span(call.args[0])
        column = first.column if first.line == span.line else len(before) - len(before.lstrip())
        start, opening = start - len(before) + len(before.rstrip()), "\n" + widths.blanked(line[:column])
    if column + len(whole) >= limit:
        whole = f"{label}({value}\n{widths.blanked(line[:column] + label)} {tail})"
    return Edit(tree.path, start, span.end, opening + whole)
