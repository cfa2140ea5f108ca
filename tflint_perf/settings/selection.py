"""Which rules are on: codes, code prefixes, names and `ALL`."""

from __future__ import annotations

from collections.abc import Sequence

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.suggestions import did_you_mean
from tflint_perf.rule_api.rule import all_rules

UNREADABLE_SOURCE = "TFP000"


def default_codes() -> frozenset[str]:
    return frozenset(rule.code for rule in all_rules() if rule.default)


def code_prefix(selector: str, where: str) -> str:
    """The prefix of the codes that a selector stands for. `where` names the option or key, for errors."""
    rules = all_rules()
    spelled = selector.strip().upper()
    if spelled == "ALL":
        return ""
    for rule in rules:
        if spelled == rule.name.upper():
            return rule.code
        if spelled.startswith("TFP") and rule.code.startswith(spelled):
            return spelled
    known = ["ALL", *(rule.code for rule in rules), *(rule.name for rule in rules)]
    hint = did_you_mean(selector, known) or "; `tflint-perf explain` lists the rules"
    raise TflintPerfError(f"{where}: unknown rule '{selector}'{hint}")


def apply_selection(
    codes: frozenset[str], select: Sequence[str] | None, extend_select: Sequence[str], ignore: Sequence[str]
) -> frozenset[str]:
    """`codes` after one source of settings, given as code prefixes. The longer prefix wins, and `ignore` wins a tie."""
    # Only `ignore` turns TFP000 off: selecting a rule must not hide the files that it could not look at.
    chosen = set(codes) if select is None else {UNREADABLE_SOURCE}
    steps = [(prefix, False) for prefix in (*(select or ()), *extend_select)] + [(prefix, True) for prefix in ignore]
    for prefix, removes in sorted(steps, key=lambda step: (len(step[0]), step[1])):
        matching = {rule.code for rule in all_rules() if rule.code.startswith(prefix)}
        chosen = chosen - matching if removes else chosen | matching
    return frozenset(chosen)
