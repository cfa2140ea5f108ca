"""What `fix --verify` prints."""

from __future__ import annotations

from tflint_perf.confirming.report import describe_setting
from tflint_perf.confirming.verdicts import count
from tflint_perf.confirming.verify.verifier import Outcome, Verifier
from tflint_perf.reporting import text
from tflint_perf.reporting.terminal import Style

_MOST_PHASES = 3


def render_outcome(outcome: Outcome, style: Style) -> str:
    kind, reason = outcome.answer.kind, outcome.answer.reason
    paint = {"same result": style.green, "rejected": style.red}.get(kind, style.yellow)
    if kind in ("changes training", "cannot tell"):
        reason += ". It is kept." if outcome.is_kept else ". --accept-changes would keep it."
    lines = [text.heading(outcome.finding, style), text.labelled(f"{kind}:", paint, reason)]
    return "\n".join([*lines, text.labelled("speed:", str, str(outcome.speed))] if outcome.speed else lines)


def render_summary(verifier: Verifier, style: Style, *, has_kept: bool) -> str:
    """The setting, what the runs left out, and the speed-up."""
    trial, name = verifier.leader.trial, verifier.leader.subject.name
    lines = describe_setting(trial.run)
    cut = [phase for phase in (trial.results.phases if trial.results else ()) if phase.was_cut and phase.site.line]
    unseen = [
        f"{name(phase.site)} beyond {count(phase.iterations, 'epoch' if phase.name == 'epochs' else 'iteration')}"
        + (f" of {phase.planned:,}" if phase.planned else "")
        for phase in cut[:_MOST_PHASES]
    ]
    if crash := trial.run.crash:
        unseen.append(f"what follows the {crash.error}{f' at {name(crash.stack[0])}' if crash.stack else ''}")
    elif trial.run.ending == "endless":
        unseen.append("what follows a loop that could not be cut")
    if unseen:
        lines.append(text.labelled("Not compared:", str, "; ".join(unseen) + ".", ""))
    if has_kept:
        lines.append(style.bold(f"Steady state: {verifier.speed() or 'not measured'}."))
    return "\n".join(lines)
