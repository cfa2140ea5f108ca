"""The run as a whole: its phases, their steps, and how the time of a step developed."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tflint_perf.confirming.profile.attribution import Piece
from tflint_perf.confirming.profile.costs import ranked
from tflint_perf.confirming.profile.listing import Listing
from tflint_perf.confirming.profile.results import Kind, Phase, Stretch
from tflint_perf.confirming.protocol import CallSite, Part, Recording

_FEWEST_FOR_SPREAD = 4
_MOST_STRETCHES = 120


@dataclass(frozen=True)
class Phases:
    all: Sequence[Phase]
    """In order of time."""
    counted: Sequence[Phase]
    """Those whose steps are the run's steps: the ones that train, if any does."""
    pacemakers: Collection[int]
    """For each of those, the call site that is called once in a step."""


def find_phases(recording: Recording, pieces: Sequence[Piece], listing: Listing) -> Phases:
    spent = dict(ranked((piece.site, piece.seconds) for piece in pieces))
    sites = recording.sites
    phases: dict[int, Phase] = {}
    for members in _taking_turns(sites):
        # An update follows any number of gradients, so it is the better mark of a step.
        index = max(members, key=lambda n: (sites[n].trains, sites[n].api != "gradient", sites[n].projected_calls))
        site = sites[index]
        seconds = sum(spent.get(member, 0.0) for member in members)
        enough = len(site.intervals) >= _FEWEST_FOR_SPREAD
        deciles = statistics.quantiles(site.intervals, n=10, method="inclusive") if enough else []
        place = listing.place(site.stack[0]) if site.stack else None
        phases[index] = Phase(site.trains, place, site.calls, site.projected_calls, seconds, deciles)
    counted = {index: phase for index, phase in phases.items() if phase.trains} or phases
    return Phases(list(phases.values()), list(counted.values()), set(counted))


def _taking_turns(sites: Sequence[CallSite]) -> list[list[int]]:
    """Call sites whose calls overlap in time. A validation belongs to its `fit` even if it ran only once."""
    groups: list[list[int]] = []
    end = float("-inf")
    for index, site in sorted(enumerate(sites), key=lambda each: each[1].first):
        if site.calls:
            if not groups or (site.first > end and site.api != "validation"):
                groups.append([])
            groups[-1].append(index)
            end = max(end, site.last)
    return groups


def noise_of(recording: Recording, phases: Phases) -> float:
    intervals = max((recording.sites[index].intervals for index in phases.pacemakers), key=len, default=())
    if len(intervals) < _FEWEST_FOR_SPREAD:
        return 1.0
    low, middle, high = statistics.quantiles(intervals, method="inclusive")
    return (high - low) / 2 / middle


def timeline_of(recording: Recording, pieces: Sequence[Piece], phases: Phases) -> list[Stretch]:
    """Each interval's exact seconds, divided among the kinds as the same segments were over the whole run."""
    mixes: dict[tuple[int, Part], dict[Kind, float]] = defaultdict(lambda: defaultdict(float))
    for piece in pieces:
        mixes[piece.site, piece.part][piece.kind] += piece.seconds
    fewest = max(sum(phase.steps for phase in phases.counted) // _MOST_STRETCHES, 1)
    stretches = []
    steps = 0
    seconds: dict[Kind, float] = defaultdict(float)
    for interval in recording.timeline:
        steps += sum(count for site, count in interval.calls if site in phases.pacemakers)
        for site, part, spent in interval.seconds:
            mix = mixes[site, part]
            for kind, amount in mix.items():
                seconds[kind] += spent * amount / sum(mix.values())
        if steps >= fewest:
            stretches.append(Stretch(steps, dict(seconds)))
            steps, seconds = 0, defaultdict(float)
    return stretches
