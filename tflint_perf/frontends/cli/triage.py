"""Which findings a command shows, fixes and fails on."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from tflint_perf.core.findings import Finding
from tflint_perf.engine import Engine
from tflint_perf.engine.places import documents_of
from tflint_perf.reporting import baseline


class Triage(NamedTuple):
    shown: list[Finding]
    hidden: list[Finding]
    """Those below `min-impact`."""
    in_baseline: int


def triage(engine: Engine, findings: Sequence[Finding], accepted: baseline.Baseline | None) -> Triage:
    shown, hidden = engine.config.split_by_impact(findings)
    if accepted is None:
        return Triage(shown, hidden, 0)
    # Where a hidden finding's line equals a shown one's, the entry goes to the one that would fail the check.
    new = baseline.new_findings([*shown, *hidden], accepted, documents_of(engine))
    return Triage(*engine.config.split_by_impact(new), len(findings) - len(new))


def baseline_from(args: argparse.Namespace) -> baseline.Baseline | None:
    return baseline.Baseline(args.baseline, baseline.read_baseline(args.baseline)) if args.baseline else None


def outside_baseline(args: argparse.Namespace, engine: Engine, findings: Sequence[Finding]) -> Sequence[Finding]:
    """The findings to act on: those that reach `min-impact` and that the baseline does not list."""
    return triage(engine, findings, baseline_from(args)).shown
