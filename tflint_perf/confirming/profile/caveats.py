"""What a reader must know before trusting a profile's figures."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from tflint_perf.confirming.profile.listing import Listing
from tflint_perf.confirming.profile.phases import Phases
from tflint_perf.confirming.profile.results import NOTABLE, Cost
from tflint_perf.confirming.profile.units import duration
from tflint_perf.confirming.protocol import Frame, Lines, Recording
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.verdicts import count

_FEW_STEPS = 10
_FEW_SECONDS = 0.5
_UNSTEADY = 0.35
_TRAINING = (".fit(", ".train_on_batch(", ".apply_gradients(", ".minimize(")


def caveats_of(
    run: Run, recording: Recording, phases: Phases, costs: Sequence[Cost], noise: float, listing: Listing
) -> Iterator[str]:
    steps = sum(phase.steps for phase in phases.counted)
    if costs and (steps < _FEW_STEPS or recording.measured_seconds < _FEW_SECONDS):
        remedy = "; a larger --seconds measures more" if recording.cuts and recording.paced else ""
        measured = f"{count(steps, 'step')} in {duration(recording.measured_seconds)}"
        yield f"The shares are rough, because they rest on {measured}{remedy}."
    elif costs and noise > _UNSTEADY:
        yield "The time of a step varied widely, either with its work or because the machine was busy."
    if costs and recording.cuts and not any(phase.trains for phase in phases.all) and listing.mentions(_TRAINING):
        yield "No training step was measured. If training starts only after many rollouts, start it sooner here."
    if run.simulated:
        yield "Some of the run was simulated, so the real one may divide its time differently."
    if run.gpus:
        yield (
            "A GPU's ops return before they finish, so time spent reading a tensor counts as compute, and host work may"
            " overlap the GPU's. This handling of GPUs is unmeasured."
        )
    caches = [frame for stage, frame in itertools.chain(*recording.pipelines) if stage == "Cache"]
    if caches and recording.first_epoch_only and any(cost.kind == "input" and cost.share >= NOTABLE for cost in costs):
        where = f" at {listing.place(caches[-1])}" if caches[-1] else ""
        yield f"Only a first epoch was seen, which fills the cache{where}. Later ones may wait far less for input."
    for cut in recording.cuts:
        if cut.planned is None and cut.place and _outside(cut.place, recording, listing) > NOTABLE:
            yield (
                f"The loop at {listing.place(cut.place)} was cut, and its length is unknown, so it may weigh more"
                " against the work around it than it does here."
            )
    if recording.paced and costs and run.ending == "endless":
        yield "The run was ended in a loop that could not be cut, so whatever follows that loop was not measured."
    for problem in recording.problems:
        yield f"{problem[0].upper()}{problem[1:]}."


def _outside(loop: Frame, recording: Recording, listing: Listing) -> float:
    """The share of the time that is spent outside the loop, or the Keras call, on a line."""
    spans = listing.loops_around(Lines(loop.path, loop.line, loop.line))
    last = next((span.last_line for span in spans if span.line == loop.line), loop.line)
    outside = sum(
        each.seconds
        for each in recording.slices
        if not any(
            frame.path == loop.path and loop.line <= frame.line <= last
            for frame in each.stack or recording.sites[each.site].stack
        )
    )
    return outside / (sum(each.seconds for each in recording.slices) or 1)
