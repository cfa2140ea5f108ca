"""Makes a small table's gradient dense, or else moves the strategy to ops that handle sparse gradients."""

from __future__ import annotations

from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

from . import FIRST_WITH_COLLECTIVE_DEFAULT, densifying, strategy_fixes
from .reductions import Reduction


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    reductions = [diagnosis.detail for diagnosis in diagnoses if isinstance(diagnosis.detail, Reduction)]
    strategies = list(dict.fromkeys(reduction.scope.strategy for reduction in reductions))
    target = program.target(diagnoses[0].call.site)
    is_old = target.before(FIRST_WITH_COLLECTIVE_DEFAULT)
    small = [reduction.is_small for reduction in reductions]
    if all(small):
        dense = densifying.plan(program, reductions)
        if isinstance(dense, Fix) or not is_old:
            return dense
    if is_old:
        return strategy_fixes.use_multi_worker(strategies, target)
    if any(small):
        return NoFix("this line makes tables of several sizes, and a dense gradient suits only the small ones")
    if target.at_least(FIRST_WITH_COLLECTIVE_DEFAULT):
        return strategy_fixes.drop_explicit_ops(strategies)
    return NoFix("the table is not known to be small, and the remedy depends on the version: set `tensorflow-version`")
