"""Findings as SARIF 2.1.0."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tflint_perf.core.findings import Finding, TrailStep
from tflint_perf.core.paths import display_path
from tflint_perf.core.version import VERSION
from tflint_perf.engine.places import Documents, file_line, naming_cell
from tflint_perf.reporting.impact import message_with_impact
from tflint_perf.reporting.rule_page import markdown_page
from tflint_perf.rule_api.rule import Rule, all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"
_LEVELS = {"high": "error", "medium": "warning", "low": "note"}
Json = dict[str, Any]


def render(findings: Sequence[Finding], documents: Documents) -> str:
    indexes = {rule.code: index for index, rule in enumerate(all_rules())}
    run = {
        "tool": {"driver": {"name": "tflint-perf", "version": VERSION, "rules": list(map(_rule, all_rules()))}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, indexes[finding.code], documents) for finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.page, "markdown": markdown_page(rule)},
        "defaultConfiguration": {"enabled": rule.default, "level": "warning"},
        "properties": {"tags": ["performance", "tensorflow"]},
    }


def _result(finding: Finding, rule_index: int, documents: Documents) -> Json:
    location = _location(finding, documents)
    if finding.cell is None:
        location["physicalLocation"]["region"] |= {"endLine": finding.end_line, "endColumn": finding.end_column}
    steps = [{**_location(step, documents), "message": {"text": _text(step.note, step)}} for step in finding.trail]
    result = {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.impact],
        "message": {"text": _linked_message(finding)},
        "locations": [location],
        "relatedLocations": [{"id": number, **step} for number, step in enumerate(steps, start=1)],
        "properties": {"impact": finding.impact},
    }
    if steps:
        flow = [*steps, {**location, "message": {"text": finding.rule}}]
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": step} for step in flow]}]}]
    return result


def _linked_message(finding: Finding) -> str:
    """GitHub shows a related location only where the message links to it."""
    links = [f"[{_text(step.note, step, linked=True)}]({number})" for number, step in enumerate(finding.trail, start=1)]
    message = _text(message_with_impact(finding), finding, linked=bool(links))
    return f"{message} ({'; '.join(links)})" if links else message


def _location(place: Finding | TrailStep, documents: Documents) -> Json:
    region = {"startLine": file_line(documents, place.path, place.cell, place.line)}
    if place.cell is None:
        region["startColumn"] = place.column
    shown = display_path(place.path)
    if shown.startswith("../") or os.path.isabs(shown):  # SARIF allows no ".." in a relative reference.
        artifact = {"uri": place.path.as_uri()}
    else:
        artifact = {"uri": quote(os.fsencode(shown)), "uriBaseId": _ROOT}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _text(text: str, place: Finding | TrailStep, *, linked: bool = False) -> str:
    """Code quoted in a message must not read as SARIF's `{0}` placeholder or `[text](target)` link."""
    text = naming_cell(text, place.cell, place.line).replace("{", "{{").replace("}", "}}")
    if linked or "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return text
