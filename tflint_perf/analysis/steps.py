"""Which loops take one training step in each iteration, and what they do on every one."""

from __future__ import annotations

from tflint_perf.analysis import switches
from tflint_perf.analysis.domain.context import Context, Loop, many_iterations
from tflint_perf.analysis.domain.events import ApplyGradients, TrainOnBatch
from tflint_perf.analysis.domain.signals import Api, InLoop, Signal
from tflint_perf.analysis.naming import Guess
from tflint_perf.analysis.program import Program

BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
STEP_LOOPS: list[Signal] = [InLoop(TrainOnBatch), InLoop(ApplyGradients), *map(Api, BATCH_HOOKS)]
"""What a trigger needs for `loop_of_every_step` to find one."""


def loop_of_every_step(program: Program, context: Context) -> Loop | None:
    """The loop of training steps, if `context` is reached on every step of one."""
    loops = context.repeating_loops()
    if context.tracer or not many_iterations(loops):
        return None
    if loops[0].hook in BATCH_HOOKS:
        return None if any(map(switches.may_skip_steps, loops[0].tests_before(context))) else loops[0]
    updates = [update for update in program.of(ApplyGradients) if not update.by_keras]
    for step in (*program.of(TrainOnBatch), *updates):
        shared = [loop for loop in loops if loop in step.context.loops]
        inner = [loop for loop in step.context.loops if loop not in shared]
        if not many_iterations(shared) or many_iterations(inner) or shared[-1].sounds_like(Guess.WHOLE_SETS):
            continue
        if context.branches <= step.context.conditions:
            return shared[-1]
    return None
