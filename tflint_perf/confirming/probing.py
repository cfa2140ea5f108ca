"""`probe`: runs rules' slow/fast pairs, and judges each side with the rule's own verdict."""

from __future__ import annotations

import dataclasses
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tflint_perf.confirming import judging
from tflint_perf.confirming.protocol import Lines, Message, ProbeCrashed, ProbeSide, ProbeTimed, RunRequest, Stage
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.run import FindingLocation, Run
from tflint_perf.confirming.session.smoke import smoke_run
from tflint_perf.confirming.verdicts import Verdict
from tflint_perf.rule_api.rule import Rule

_MARK = "# watched"
ROUNDS = 5


@dataclass(frozen=True)
class Ratio:
    """Slow over fast, in wall time: the median of the rounds, and their extremes."""

    median: float
    lowest: float
    highest: float
    slow_seconds: float
    fast_seconds: float


@dataclass
class Result:
    rule: Rule
    what: str = ""
    signals: dict[str, Verdict] = field(default_factory=dict)
    """The verdict on each side that has a marked line."""
    ratio: Ratio | None = None
    obstacle: str | None = None
    """Why there is no ratio."""


def probe_file(rule: Rule) -> Path:
    return (rule.folder / "probe.py").resolve()


def run_probes(rules: Sequence[Rule], request: RunRequest, progress: Progress) -> tuple[list[Result], Run]:
    """The results of the probes that ran to their end."""
    listener = _ProbeListener(rules, progress)
    run = smoke_run(dataclasses.replace(request, probes=[probe_file(rule) for rule in rules]), listener)
    return listener.results, run


class _ProbeListener(RunListener):
    def __init__(self, rules: Sequence[Rule], progress: Progress) -> None:
        self._rules = {probe_file(rule): rule for rule in rules}
        self._progress = progress
        self._sides: dict[str, Run] = {}
        self.results: list[Result] = []

    def tick(self, seconds: float) -> None:
        self._progress.tick(seconds)

    def hear(self, message: Message, run: Run) -> None:
        side = next(reversed(self._sides.values()), None)
        match message:
            case ProbeSide():
                self._sides[message.side] = run.part()
                self._progress.show(self._rules[message.probe].name)
            case ProbeCrashed() if side:
                side.crash = message.crash
            case ProbeTimed():
                self.results.append(self._result(message))
                self._sides = {}
            case Stage() if message.stage.startswith("importing"):
                self._progress.show(message.stage)
            case _ if side:
                side.record(message)

    def _result(self, message: ProbeTimed) -> Result:
        path = message.probe
        result = Result(self._rules[path], message.what, obstacle=message.obstacle)
        lines = path.read_text(encoding="utf-8").splitlines()
        marked = [Lines(path, number, number) for number, line in enumerate(lines, 1) if line.endswith(_MARK)]
        for name, side in self._sides.items():
            side.ending = "crashed" if side.crash else "finished"
            verdicts = [judging.judge(result.rule.code, FindingLocation(site, site.line), side) for site in marked]
            order = ("confirmed", "refuted", "not-reached")
            result.signals[name] = min(verdicts, key=lambda verdict: order.index(verdict.outcome))
            if side.crash and not result.signals[name].explains_crash:
                result.obstacle = f"its {name} side fails on this version ({side.crash.headline})"
        if message.slow:
            ratios = [slow / fast for slow, fast in zip(message.slow, message.fast, strict=True)]
            times = statistics.median(message.slow), statistics.median(message.fast)
            result.ratio = Ratio(statistics.median(ratios), min(ratios), max(ratios), *times)
        elif result.obstacle is None:
            result.obstacle = "the slow side crashes instead"
        return result
