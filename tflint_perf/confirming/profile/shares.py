"""Ties findings to the time that their mistakes waste.

One table says, for each rule, which time counts and where to look for it. A rule with no row is charged all the time
that passes through its line, other than the model's arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tflint_perf.confirming.confirmation import Judged
from tflint_perf.confirming.profile.attribution import Piece
from tflint_perf.confirming.profile.costs import Group
from tflint_perf.confirming.profile.listing import Listing
from tflint_perf.confirming.profile.results import KINDS, WeighedFinding
from tflint_perf.confirming.protocol import Frame, Lines, Recording
from tflint_perf.confirming.session.subject import Subject


class _Waste(NamedTuple):
    """Each field lists kinds, or "kind/cause", by where their time must lie."""

    line: tuple[str, ...] = ()
    """Under the finding's own line."""
    step: tuple[str, ...] = ()
    """In a cost of which some part is under that line."""
    loop: tuple[str, ...] = ()
    """Under a loop around the finding."""
    anywhere: tuple[str, ...] = ()


_OVERHEAD = tuple(kind for kind in KINDS if kind != "compute")
_REMADE = _Waste(line=_OVERHEAD, loop=("tracing/function", "tracing/graph"))
_WASTE = {
    "TFP001": _Waste(line=("call-setup/setup", "tracing")),
    "TFP003": _Waste(step=("eager",)),
    "TFP008": _Waste(step=("eager",)),
    "TFP009": _REMADE,
    "TFP010": _Waste(line=("call-setup/setup", "input/arrays", "callback")),
    "TFP011": _REMADE,
    "TFP012": _Waste(line=("tracing",)),
    "TFP013": _Waste(anywhere=("eager/forced",)),
    "TFP014": _REMADE,
    "TFP016": _Waste(anywhere=("input",)),
    "TFP017": _Waste(line=("input",)),
    "TFP019": _Waste(step=("input",)),
    "TFP020": _Waste(step=("input",)),
    "TFP023": _REMADE,
    "TFP024": _REMADE,
    "TFP025": _Waste(line=("eager",)),
    "TFP026": _Waste(line=("tracing",)),
    "TFP027": _Waste(line=("call-setup", "callback", "input/arrays")),
    "TFP028": _Waste(step=("input",)),
    "TFP029": _Waste(line=KINDS, loop=("host/keras",)),
    "TFP030": _Waste(line=KINDS),
}
_NO_SHARE = {
    "TFP000": "it costs no time",
    "TFP002": "it breaks training rather than slows it",
    "TFP004": "traffic between GPUs does not show in a host's timings",
    "TFP005": "only a TPU shows this cost",
    "TFP006": "the profiler slows every op, so its cost cannot be told from theirs",
    "TFP007": "it misleads rather than slows",
    "TFP015": "it breaks training rather than slows it",
    "TFP018": "only a TPU shows this cost",
    "TFP021": "its cost is in the warm-up",
    "TFP022": "only a GPU shows this cost",
}


class Weigher:
    def __init__(self, subject: Subject, listing: Listing, recording: Recording, groups: Sequence[Group]) -> None:
        self._subject, self._listing, self._groups = subject, listing, groups
        self._total = sum(group.seconds for group in groups)
        self._model_calls = [frame for site in recording.sites if site.calls for frame in site.stack]
        self._blame: dict[int, tuple[float, Judged]] = {}

    def weigh(self, judged: Judged) -> WeighedFinding:
        finding = judged.finding
        if finding.code in _NO_SHARE:
            return WeighedFinding(judged, None, _NO_SHARE[finding.code])
        wasted = [(group, self._wasted(judged, group)) for group in self._groups]
        seconds = sum(seconds for _, seconds in wasted)
        ran = judged.verdict.outcome != "not-reached" or _under(self._model_calls, [self._span(judged)])
        if not self._total or not (seconds or ran):
            return WeighedFinding(judged, None, "it was not seen to run in the steady state")
        if judged.verdict.outcome == "refuted":
            return WeighedFinding(judged, 0.0)
        for group, part in wasted:
            if part > max(group.seconds / 2, self._blame.get(id(group), (0.0,))[0]):
                self._blame[id(group)] = part, judged
        knock_on = sum(group.knock_on * part / group.seconds for group, part in wasted)
        return WeighedFinding(judged, seconds / self._total, saving=(seconds + knock_on) / self._total)

    def blamed_for(self, group: Group) -> Judged | None:
        """The finding, among those weighed, that accounts for most of a cost."""
        return self._blame.get(id(group), (0.0, None))[1]

    def _span(self, judged: Judged) -> Lines:
        return self._subject.location(judged.finding).span

    def _wasted(self, judged: Judged, group: Group) -> float:
        waste = _WASTE.get(judged.finding.code, _Waste(line=_OVERHEAD))
        names = {group.kind, f"{group.kind}/{group.cause}"}
        if names & set(waste.anywhere) or (group.kind in waste.line and self._makes_callback(judged, group)):
            return group.seconds
        if names.isdisjoint((*waste.line, *waste.step, *waste.loop)):
            return 0.0
        span = self._span(judged)
        if names & set(waste.step):
            return group.seconds if any(_passes(piece, [span]) for piece in group.pieces) else 0.0
        spans = [span]
        if names & set(waste.loop):
            places = (span, *self._subject.location(judged.finding).trail)
            spans += [loop for place in places for loop in self._listing.loops_around(place)]
        return sum(piece.seconds for piece in group.pieces if _passes(piece, spans))

    def _makes_callback(self, judged: Judged, group: Group) -> bool:
        """A callback of Keras's own runs under `fit`, not under the line that made it."""
        if group.kind != "callback":
            return False
        return f"{group.detail.partition('.')[0]}(" in self._listing.text(self._listing.place(self._span(judged)))


def _passes(piece: Piece, spans: Sequence[Lines]) -> bool:
    return _under((*piece.stack, *piece.waiter), spans)


def _under(frames: Iterable[Frame], spans: Sequence[Lines]) -> bool:
    return any(
        span.line <= frame.line <= span.last_line and span.path == frame.path for frame in frames for span in spans
    )
