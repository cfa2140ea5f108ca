"""A profile as JSON, which is a stored format: see docs/profile-format.md."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tflint_perf.confirming import report
from tflint_perf.confirming.profile.results import Cost, Place, Profile, speedup_bound
from tflint_perf.confirming.profile.wording import answer
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_path, display_place

FORMAT, VERSION = "tflint-perf-profile", 1


@dataclass(frozen=True)
class SavedCost:
    kind: str
    cause: str
    share: float
    path: str
    place: str
    function: str
    source: str


@dataclass(frozen=True)
class SavedProfile:
    """What a comparison needs of a profile."""

    steps: int
    step_seconds: float
    noise: float
    bytes_per_step: float
    costs: Sequence[SavedCost]
    setting: Mapping[str, object]
    """The versions and devices."""


def to_json(profile: Profile) -> dict[str, Any]:
    memory = profile.memory
    return {
        "format": FORMAT,
        "version": VERSION,
        "answer": answer(profile),
        "steps": profile.steps,
        "step_seconds": profile.step_seconds,
        "noise": round(profile.noise, 4),
        "bytes_per_step": memory.bytes_per_step if memory else 0,
        "projected_steps": round(profile.projected_steps),
        "measured_seconds": profile.measured_seconds,
        "setup_seconds": profile.setup_seconds,
        "warmup_seconds": profile.warmup_seconds,
        "total_seconds": profile.total_seconds,
        "costs": [_cost(cost) for cost in profile.costs],
        "findings": [
            {
                **report.judged_to_json(each.judged),
                "share": each.share,
                "max_speedup": None if each.share is None else speedup_bound(each.saving),
                "no_share_reason": each.why_no_share or None,
            }
            for each in profile.findings
        ],
        "phases": [
            {
                "trains": phase.trains,
                **_place(phase.place),
                "steps": phase.steps,
                "projected_steps": round(phase.projected_steps),
                "step_seconds": phase.seconds / phase.projected_steps,
                "step_deciles": list(phase.intervals),
            }
            for phase in profile.phases
        ],
        "memory": memory and {**_place(memory.place), "reason": memory.reason, "seconds_left": memory.seconds_left},
        "timeline": [{"steps": each.steps, "seconds": dict(each.seconds)} for each in profile.timeline],
        "caveats": list(profile.caveats),
        "run": report.run_to_json(profile.run),
    }


def _place(place: Place | None) -> dict[str, Any]:
    return {"path": place and display_path(place.path), "cell": place and place.cell, "line": place and place.line}


def _cost(cost: Cost) -> dict[str, Any]:
    return {
        "kind": cost.kind,
        "cause": cost.cause,
        "share": cost.share,
        "max_speedup": speedup_bound(cost.saving),
        **_place(cost.place),
        "function": cost.function,
        "source": cost.source,
        "what": cost.what,
        "advice": cost.advice,
        "rule": cost.rule,
        "layers": [{"name": name, "part": part} for name, part in cost.layers],
        "lines": [{**_place(place), "share": share} for place, share in cost.lines],
    }


def load(path: Path) -> SavedProfile:
    """Raises `TflintPerfError` for a file that is no profile of a version that this release knows."""
    name = display_path(path)
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise TflintPerfError(f"{name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise TflintPerfError(f"{name}: not JSON ({error}); save a profile with --output-format json") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise TflintPerfError(f"{name}: not a profile; save one with `tflint-perf profile --output-format json`")
    if data.get("version") != VERSION:
        raise TflintPerfError(
            f"{name}: the profile has version {data.get('version')!r}, and this release reads only version {VERSION}"
        )
    try:
        saved = from_json(data)
    except KeyError as error:
        raise TflintPerfError(f"{name}: the profile is damaged: it has no {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TflintPerfError(f"{name}: the profile is damaged: {error}") from None
    if not saved.step_seconds:
        raise TflintPerfError(f"{name}: the profile measured no step, so there is nothing to compare with")
    return saved


def from_json(data: Mapping[str, Any]) -> SavedProfile:
    run = data.get("run") or {}
    return SavedProfile(
        steps=int(_amount(data, "steps")),
        step_seconds=_amount(data, "step_seconds"),
        noise=_amount({"noise": 0, **data}, "noise"),
        bytes_per_step=_amount({"bytes_per_step": 0, **data}, "bytes_per_step"),
        costs=[_saved_cost(cost) for cost in data["costs"]],
        setting={key: run[key] for key in ("versions", "gpus", "simulated") if key in run},
    )


def _saved_cost(cost: Mapping[str, Any]) -> SavedCost:
    cause, path, function, source = (str(cost.get(key) or "") for key in ("cause", "path", "function", "source"))
    place = display_place(Path(path), cost.get("cell"), cost["line"]) if path else ""
    return SavedCost(str(cost["kind"]), cause, _amount(cost, "share"), path, place, function, source)


def _amount(data: Mapping[str, Any], key: str) -> float:
    value = data[key]
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"'{key}' is {value!r}, not a number of 0 or more")
    return float(value)
