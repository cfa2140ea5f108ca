"""Swaps `repeat` and the `cache` that follows it."""

from __future__ import annotations

import re

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.objects import Function, Instance, underlying
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import chains, edits, invariance
from tflint_perf.rewriting.effects import Code, risks
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix

_FIXED_SOURCES = ("from_tensor_slices", "from_tensors", "range", "TFRecordDataset", "TextLineDataset")
_FIXED_STAGES = (*_FIXED_SOURCES, "batch", "padded_batch", "unbatch", "take", "skip", "prefetch", "enumerate", "shard")
_RANDOM = re.compile(r"random|shuffle|augment|dropout", re.IGNORECASE)


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    repeats = [diagnosis.detail for diagnosis in diagnoses if isinstance(diagnosis.detail, Instance)]
    cache, pipelines = diagnoses[0].call, [list(keras_objects.pipeline(repeat.get(Trait.INPUT))) for repeat in repeats]
    if any(_is_random(program, stage) for stages in pipelines for stage in stages):
        return NoFix("the pipeline shuffles or draws random numbers first, which a working cache would freeze")
    changes = chains.swap(repeats[0].origin.site, cache.site)
    if changes is None or len({repeat.origin.site for repeat in repeats}) > 1:
        return NoFix("`cache` does not directly follow `repeat`")
    is_fixed = all(
        stages and stages[-1].api in _FIXED_SOURCES and all(stage.api in _FIXED_STAGES for stage in stages)
        for stages in pipelines
    )
    if is_fixed and not cache.values:
        return edits.make_fix("safe", "Cache before repeating.", changes, cache.site.tree)
    description = "Cache before repeating. Every epoch then gets the first one's elements, so they must not be random."
    return edits.make_fix("unsafe", description, changes, cache.site.tree)


def _is_random(program: Program, stage: Instance) -> bool:
    if stage.api in ("list_files", "random", "sample_from_datasets") or "shuffle" in stage.api:
        return (flag := stage.origin.given(None, "shuffle")) is None or flag.literal is not False
    functions = [part for value in stage.origin.values for part in underlying(value) if isinstance(part, Function)]
    if not functions:
        return False
    found = invariance.survey_of_calling(Code(program, (), *(each.site for each in functions)), functions).risks
    draws = (risks.TF_RANDOM.text, risks.PYTHON_RANDOM.text)
    return any(risk.text in draws or (risks.is_unseen(risk) and _RANDOM.search(risk.text)) for risk in found)
