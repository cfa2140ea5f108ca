"""Turns the recorder's books into a `Recording`."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from .. import sites
from ..protocol.recording import CallSite, CutLoop, Frame, Recording, Slice
from . import memory
from .ledger import Tally
from .recorder import Recorder, Stages, TimedSite
from .sampler import Position


def summarise(recorder: Recorder, *, paced: bool) -> Recording:
    """What has been recorded so far, as if every running loop were cut now."""
    op_times = recorder.trace.snapshot()
    problems = list(recorder.problems)
    if recorder.trace.problem and not op_times:
        problems.append(f"{recorder.trace.problem}, so a graph's wait for its input may count as compute")
    with recorder.lock:
        tally, cuts = recorder.ledger.total()
        call_sites = [_call_site(site, tally, recorder.began) for site in recorder.sites.values()]
        timeline = recorder.timeline.intervals()
        pipelines = list(recorder.pipelines)
        setup_lines = sorted(recorder.setup_lines.items(), key=lambda line: -line[1])[:5]
    return Recording(
        sites=call_sites,
        slices=list(_slices(tally)),
        op_times=op_times,
        timeline=timeline,
        cuts=[CutLoop(_frame(place), planned) for (place, _), planned in cuts.items()],
        pipelines=[_stages(stages) for stages in pipelines],
        growing=recorder.containers.growing,
        free_bytes=memory.free_bytes(),
        setup_seconds=recorder.setup,
        setup_lines=[(frame, seconds) for place, seconds in setup_lines if (frame := _frame(place))],
        warmup_seconds=recorder.warmup,
        measured_seconds=recorder.measured,
        paced=paced,
        first_epoch_only=not recorder.read_to_the_end,
        problems=problems,
    )


def _frame(position: Position | None) -> Frame | None:
    found = position and sites.user_line(position[0], position[1])
    return Frame(*found, position[2]) if position and found else None


def _stack(positions: Iterable[Position]) -> list[Frame]:
    return [frame for frame in map(_frame, positions) if frame is not None]


def _stages(stages: Stages) -> list[tuple[str, Frame | None]]:
    return [(stage, _frame(place)) for stage, place in stages]


def _call_site(site: TimedSite, tally: Tally, began: float) -> CallSite:
    return CallSite(
        api=site.api,
        name=site.name,
        stack=_stack(site.stack),
        trains=bool(site.trains),
        eager=site.eager,
        calls=site.calls,
        projected_calls=tally.get(site.index, 0),
        starts=site.starts,
        first=site.first - began,
        last=site.last - began,
        intervals=list(site.intervals.values),
        retraces=site.retraces,
        retrace_cause=site.retrace_cause[0],
        retrace_detail=site.retrace_cause[1],
        feed=site.feed,
        pipeline=_stages(site.pipeline),
        discards_gradients=site.discards_gradients,
    )


def _slices(tally: Tally) -> Iterator[Slice]:
    """Shares the exact seconds of each site and part among the samples that fell in them."""
    samples: dict[Any, Tally] = collections.defaultdict(dict)
    segments: Tally = {}
    for key, amount in tally.items():
        if isinstance(key, tuple) and len(key) == 3:
            samples[key[:2]][key[2]] = amount
        elif isinstance(key, tuple):
            segments[key] = amount
    for (site, part), seconds in segments.items():
        total = sum(samples[site, part].values())
        if not total:
            yield Slice(site, part, seconds, None, (), "", "", "", None)
            continue
        for (activity, stack, *names, loader), weight in samples[site, part].items():
            if activity != "own":
                detail, hook, generator = names
                spent, loading = seconds * weight / total, None if loader is None else _stack(loader)
                yield Slice(site, part, spent, activity, _stack(stack), detail, hook, generator, loading)
