"""What `confirm` prints."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from tflint_perf.confirming.confirmation import Confirmation, Judged
from tflint_perf.confirming.protocol import Step
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.verdicts import count
from tflint_perf.core.paths import display_path
from tflint_perf.reporting import concise, text
from tflint_perf.reporting.json_format import finding_to_json
from tflint_perf.reporting.terminal import Style, printable


def describe_setting(run: Run) -> list[str]:
    """The versions, the devices and what was simulated."""
    versions = ", ".join(f"{name} {run.versions[name]}" for name in sorted(run.versions, key="Python".__eq__))
    if not versions:
        return ["The script had not imported TensorFlow."]
    devices = "" if run.gpus is None else f"; {', '.join(run.gpus) or 'no GPU'}, {count(run.cpus, 'CPU core')}"
    lines = [f"Ran on {versions}{devices}."]
    return [*lines, text.labelled("Simulated:", str, "; ".join(run.simulated) + ".", "")] if run.simulated else lines


def setting_to_json(run: Run) -> dict[str, Any]:
    return {"versions": run.versions, "gpus": run.gpus or [], "simulated": run.simulated}


def _verdict(judged: Judged, style: Style) -> tuple[str, Callable[[str], str]]:
    if not judged.predicted:
        return "observed, though not predicted", style.red
    paint = {"confirmed": style.red, "refuted": style.green, "not-reached": style.yellow}[judged.verdict.outcome]
    return judged.verdict.outcome.replace("-", " "), paint


def render_text(confirmation: Confirmation, style: Style) -> str:
    blocks = []
    for judged in confirmation.findings:
        label, paint = _verdict(judged, style)
        document = confirmation.subject.documents.get(judged.finding.path.resolve())
        verdict = text.labelled(f"{label}:", paint, judged.verdict.evidence)
        blocks.append(f"{text.render_finding(judged.finding, document, style)}\n{verdict}\n")
    return "\n".join([*blocks, *describe_setting(confirmation.run), _summary(confirmation, style)]) + "\n"


def render_concise(confirmation: Confirmation, style: Style) -> str:
    lines = []
    for judged in confirmation.findings:
        finding, (label, paint) = judged.finding, _verdict(judged, style)
        place = concise.place_of(finding, style)
        lines.append(f"{place}: {finding.code} {paint(label + ':')} {printable(judged.verdict.evidence)}")
    return "\n".join([*lines, *describe_setting(confirmation.run), _summary(confirmation, style)]) + "\n"


def _summary(confirmation: Confirmation, style: Style) -> str:
    labels = Counter(_verdict(judged, style)[0].partition(",")[0] for judged in confirmation.findings)
    order = ("confirmed", "refuted", "not reached", "observed")
    counts = ", ".join(f"{labels[label]} {label}" for label in order if labels[label])
    run = confirmation.run
    if not counts and run.of(Step):
        counts = f"No findings, and none observed in {count(run.steps_trained or len(run.of(Step)), 'step')}"
    elif not counts:
        counts = "No findings, but no step ran, so none could be observed"
    return style.bold(f"{counts} ({confirmation.run.seconds:.0f} s).")


def judged_to_json(judged: Judged) -> dict[str, Any]:
    verdict = {"verdict": judged.verdict.outcome, "evidence": judged.verdict.evidence, "predicted": judged.predicted}
    return {**finding_to_json(judged.finding), **verdict}


def run_to_json(run: Run) -> dict[str, Any]:
    return {
        **setting_to_json(run),
        "ending": "stopped" if run.ending == "endless" else run.ending,
        "error": run.crash and run.crash.headline,
        "kernel_guard": run.unguarded is None,
        "steps": len(run.of(Step)),
        "skipped": run.skipped,
        "denied": list(map(display_path, run.denied)),
    }


def render_json(confirmation: Confirmation) -> str:
    findings = list(map(judged_to_json, confirmation.findings))
    return json.dumps({"findings": findings, "run": run_to_json(confirmation.run)}, indent=2) + "\n"
