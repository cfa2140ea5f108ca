"""Puts a `Profile` together from a run."""

from __future__ import annotations

from collections.abc import Sequence

from tflint_perf.confirming.confirmation import Judged
from tflint_perf.confirming.profile.advice import advise
from tflint_perf.confirming.profile.attribution import attribute
from tflint_perf.confirming.profile.caveats import caveats_of
from tflint_perf.confirming.profile.costs import Group, group_pieces, layers_of, ranked
from tflint_perf.confirming.profile.growth import find_growth
from tflint_perf.confirming.profile.listing import Listing
from tflint_perf.confirming.profile.phases import find_phases, noise_of, timeline_of
from tflint_perf.confirming.profile.results import Cost, Profile, WeighedFinding
from tflint_perf.confirming.profile.shares import Weigher
from tflint_perf.confirming.protocol import Recording
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.subject import Subject

_SMALLEST_SHARE = 0.001


def assemble(subject: Subject, run: Run, recording: Recording | None, findings: Sequence[Judged]) -> Profile:
    if recording is None:
        return Profile(run, [WeighedFinding(judged, None, "nothing was measured") for judged in findings])
    listing = Listing(subject)
    pieces = attribute(recording, gpu=bool(run.gpus)) if any(site.calls for site in recording.sites) else []
    groups = group_pieces(pieces, recording)
    total = sum(piece.seconds for piece in pieces)
    weigher = Weigher(subject, listing, recording, groups)
    weighed = sorted(map(weigher.weigh, findings), key=lambda each: 1 if each.share is None else -each.share)
    costs = [
        _cost(group, total, recording, listing, weigher.blamed_for(group))
        for group in groups
        if group.seconds >= _SMALLEST_SHARE * total
    ]
    phases = find_phases(recording, pieces, listing)
    projected_steps = sum(phase.projected_steps for phase in phases.counted)
    step_seconds = total / projected_steps if projected_steps else 0.0
    noise = noise_of(recording, phases)
    is_whole = all(cut.planned for cut in recording.cuts) and run.ending in ("finished", "endless")
    places = [place for cost in costs for place, _ in cost.lines] + [cost.place for cost in costs if cost.place]
    return Profile(
        run,
        findings=weighed,
        costs=costs,
        phases=phases.all,
        steps=sum(phase.steps for phase in phases.counted),
        projected_steps=projected_steps,
        step_seconds=step_seconds,
        noise=noise,
        measured_seconds=recording.measured_seconds,
        setup_seconds=recording.setup_seconds,
        slowest_setup=next(((listing.place(frame), seconds) for frame, seconds in recording.setup_lines), None),
        warmup_seconds=recording.warmup_seconds,
        total_seconds=recording.setup_seconds + recording.warmup_seconds + total if is_whole and costs else None,
        was_cut=bool(recording.cuts),
        memory=find_growth(recording, phases, costs, listing, step_seconds),
        timeline=timeline_of(recording, pieces, phases),
        caveats=list(caveats_of(run, recording, phases, costs, noise, listing)),
        sources={(place.path, place.cell): listing.lines(place.path, place.cell) for place in places},
    )


def _cost(group: Group, total: float, recording: Recording, listing: Listing, finding: Judged | None) -> Cost:
    layers = layers_of(group, recording) if group.kind == "compute" else []
    advice = advise(group, recording, layers)
    frame = group.frame
    place = listing.place(frame) if frame else None
    return Cost(
        kind=group.kind,
        cause=group.cause,
        share=group.seconds / total,
        saving=(group.seconds + group.knock_on) / total,
        place=place,
        function=frame.function if frame else "",
        source=listing.text(place) if place else "",
        what=advice.what,
        advice=advice.todo,
        rule=finding.finding.code if finding else advice.rule,
        finding=finding,
        layers=layers[:10],
        lines=ranked((listing.place(piece.stack[0]), piece.seconds / total) for piece in group.pieces if piece.stack),
    )
