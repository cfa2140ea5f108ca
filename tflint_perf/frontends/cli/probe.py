"""`tflint-perf probe`."""

from __future__ import annotations

import argparse
import json
import sys

from tflint_perf.confirming import report
from tflint_perf.confirming.confirmation import FAILED, INTERRUPTED
from tflint_perf.confirming.probing import ROUNDS, Ratio, Result, probe_file, run_probes
from tflint_perf.confirming.protocol import DEFAULT_TIMEOUT, RunRequest
from tflint_perf.confirming.session.process import find_python
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.trouble import describe_trouble
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_place
from tflint_perf.frontends.cli import options
from tflint_perf.frontends.cli.messages import print_error
from tflint_perf.reporting.terminal import Style
from tflint_perf.reporting.text import labelled
from tflint_perf.rule_api.rule import Rule, all_rules
from tflint_perf.settings.selection import code_prefix

_NO_DIFFERENCE = 1.2
"""A ratio below this, or a round in which the fast side lost, shows nothing."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rules", metavar="RULE", nargs="*", help="codes, code prefixes or names (default: all)")
    options.add_python_argument(parser)
    parser.add_argument("--output-format", choices=("text", "json"), default="text", help="default: text")


def run(args: argparse.Namespace) -> int:
    rules = _chosen(args.rules)
    request = RunRequest(find_python(args.python), rounds=ROUNDS, timeout=DEFAULT_TIMEOUT * len(rules))
    progress = Progress(sys.stderr)
    progress.label = "probe"
    try:
        results, outcome = run_probes(rules, request, progress)
    finally:
        progress.clear()
    if args.output_format == "json":
        print(json.dumps({"probes": [*map(_to_json, results)], "run": report.setting_to_json(outcome)}, indent=2))
    else:
        _print_text(results, outcome, Style.for_stream(sys.stdout))
    if outcome.ending == "interrupted":
        return INTERRUPTED
    if trouble := describe_trouble(outcome, lambda site: display_place(site.path, None, site.line)):
        print_error(trouble)
        return FAILED
    return 0


def _chosen(selectors: list[str]) -> list[Rule]:
    with_pairs = [rule for rule in all_rules() if probe_file(rule).is_file()]
    chosen = set() if selectors else set(with_pairs)
    for selector in (part for given in selectors for part in given.split(",")):
        prefix = code_prefix(selector, "probe")
        matching = [rule for rule in with_pairs if rule.code.startswith(prefix)]
        if not matching:
            raise TflintPerfError(f"probe: '{selector}' has nothing to measure")
        chosen.update(matching)
    return [rule for rule in with_pairs if rule in chosen]


def _print_text(results: list[Result], outcome: Run, style: Style) -> None:
    for result in results:
        print(f"{style.red(result.rule.code)} {style.bold(result.rule.name)}")
        print(labelled("pair: ", style.dim, " ".join(result.what.split())))
        for side, verdict in result.signals.items():
            absent = side == "fast" and verdict.outcome == "not-reached"
            print(labelled(f"{side}: ", style.dim, "no such signal" if absent else verdict.evidence))
        measured = _describe(result.ratio) if result.ratio else f"not measurable here: {result.obstacle}"
        print(labelled("ratio:", style.bold, measured), end="\n\n")
    print(*report.describe_setting(outcome), sep="\n")
    print(f"Ratios are slow/fast wall time: the median and range of {ROUNDS} interleaved rounds, after a warm-up.")


def _describe(ratio: Ratio) -> str:
    def times(value: float) -> str:
        return f"{value:.0f}x" if value >= 10 else f"{value:.1f}x"

    figures = (
        f"{times(ratio.median)} ({times(ratio.lowest)} to {times(ratio.highest)}), "
        f"{ratio.slow_seconds * 1000:,.1f} ms against {ratio.fast_seconds * 1000:,.1f} ms"
    )
    return figures if ratio.median >= _NO_DIFFERENCE and ratio.lowest > 1 else f"{figures}: no clear cost here"


def _to_json(result: Result) -> dict[str, object]:
    ratio = result.ratio
    return {
        "code": result.rule.code,
        "rule": result.rule.name,
        "pair": result.what,
        **{side: {"verdict": each.outcome, "evidence": each.evidence} for side, each in result.signals.items()},
        "ratio": ratio and {"median": ratio.median, "lowest": ratio.lowest, "highest": ratio.highest},
        "not_measurable": result.obstacle,
    }
