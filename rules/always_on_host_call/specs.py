"""The Estimator half of the rule: a `TPUEstimatorSpec` and its `host_call`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tflint_perf.analysis import keras_objects, switches
from tflint_perf.analysis.domain.events import EstimatorSpec
from tflint_perf.analysis.domain.objects import Function, Instance, Kind, instances, underlying
from tflint_perf.analysis.domain.values import (
    NONE,
    Condition,
    External,
    ListValue,
    PathCondition,
    Unknown,
    Value,
    exclusive,
    provenance,
)
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program
from tflint_perf.rule_api.diagnosis import Diagnosis, Step, Switched, call_steps

EVERY_N_STEPS = "experimental_host_call_every_n_steps"
FIRST_WITH_EVERY_N_STEPS = (1, 15)
_MOST_SWITCHES = 10


def check(program: Program) -> Iterator[Diagnosis | Switched]:
    specs = [spec for spec in program.of(EstimatorSpec) if spec.on_tpu]
    off = {guard for spec in specs for value, guard in _while_training(spec) if value.literal is None}
    for spec in specs:
        on = [(value, guard) for value, guard in _while_training(spec) if value.literal is not None]
        if not on or not all(_is_a_host_call(value) for value, _ in on):
            continue
        # A switch that only picks another way to this line turns nothing off.
        ways = (option for other in program.at_same_place(spec) for option in _while_training(other))
        guards = {guard for value, guard in ways if value.literal is not None}
        if _is_thinned(program, spec) or any(_a_switch_turns_off(guards, guard) for guard in off):
            yield Switched(spec.call)
            continue
        advice = "Pass it only when a flag asks for it"
        if not program.target(spec.site).before(FIRST_WITH_EVERY_N_STEPS):
            advice += f", or set `{EVERY_N_STEPS}` in the `TPUConfig` (1.15 to 2.15)"
        message = f"This `host_call` runs on every TPU training step, and no setting turns it off. {advice}."
        yield Diagnosis(spec.call, message, _trail(spec, on[0][0]), [spec])


def own_tpu_configs(spec: EstimatorSpec) -> list[Instance]:
    """The TPUConfigs of the Estimator that runs `spec`."""
    return [
        config
        for estimator in keras_objects.open_managers(spec.context, Kind.ESTIMATOR)
        for run_config in instances(estimator.arguments.given(2, "config"), Kind.CONFIG)
        for config in instances(run_config.arguments.given(0, "tpu_config"), Kind.CONFIG)
    ]


def tpu_configs(program: Program, spec: EstimatorSpec) -> list[Instance]:
    """The spec's own TPUConfigs or, where those cannot be told, all in the program."""
    return own_tpu_configs(spec) or [config for config in program.created(Kind.CONFIG) if config.api == "TPUConfig"]


def _while_training(spec: EstimatorSpec) -> Iterator[tuple[Value, PathCondition]]:
    """What `host_call` may be on the paths where the spec has a training op."""
    if isinstance(spec.mode, External) and not spec.mode.name.endswith("TRAIN"):
        return
    training = [guard for op, guard in (spec.train_op or NONE).options if op.literal is not None]
    for value, guard in (spec.host_call or NONE).options:
        if not exclusive(guard, spec.context.conditions) and not all(exclusive(guard, other) for other in training):
            yield value, guard | spec.context.branches


def _is_a_host_call(value: Value) -> bool:
    """A pair, or what an unseen helper builds. A parameter or an attribute is the caller's choice."""
    if isinstance(value, Unknown) and value.made is not None:
        # A skipped call has no operand for its callee, and may have none at all.
        return Guess.HOST_CALL.fits(value.name, *(callee.name for callee in value.operands[:1]))
    return isinstance(value, ListValue)


def _is_thinned(program: Program, spec: EstimatorSpec) -> bool:
    settings = (config.arguments.given(None, EVERY_N_STEPS) for config in tpu_configs(program, spec))
    return any(every is not None and every.key != (int, 1) for every in settings)


def _a_switch_turns_off(on: set[PathCondition], off: PathCondition) -> bool:
    """Whether some setting of the switches rules out every host call, and still allows the path `off` without one."""
    fixed = frozenset(condition for condition in off if switches.is_switch(condition.test))
    left = [guard for guard in on if not exclusive(guard, fixed)]
    free = list({test for guard in left for test, _ in guard if switches.is_switch(test)} - {test for test, _ in fixed})
    if len(free) > _MOST_SWITCHES:
        return True
    settings = (frozenset(map(Condition, free, sides)) for sides in itertools.product((True, False), repeat=len(free)))
    return any(all(exclusive(setting, guard) for guard in left) for setting in settings)


def _trail(spec: EstimatorSpec, host_call: Value) -> list[Step]:
    callables = (found for part in provenance(host_call, limit=3) for found in underlying(part))
    steps: list[Step] = [(f.site, "this runs on the host") for f in callables if isinstance(f, Function)][:1]
    return [*steps, *call_steps(spec.context)]
