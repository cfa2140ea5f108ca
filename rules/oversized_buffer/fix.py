"""Swaps a `map` and the `shuffle` that follows it."""

from __future__ import annotations

from tflint_perf.analysis import keras_objects
from tflint_perf.analysis.domain.events import Buffered
from tflint_perf.analysis.domain.objects import Instance
from tflint_perf.analysis.domain.tags import Trait
from tflint_perf.analysis.program import Program
from tflint_perf.core.findings import Fix
from tflint_perf.rewriting import chains, edits
from tflint_perf.rule_api.diagnosis import Diagnosis, NoFix


def plan(program: Program, diagnoses: list[Diagnosis]) -> Fix | NoFix:
    pairs = {tuple(stage.origin.site for stage in _last_two(diagnosis)) for diagnosis in diagnoses}
    shuffle, mapping = _last_two(diagnoses[0])
    if shuffle.api != "shuffle" or mapping.api != "map" or not mapping.get(Trait.PIXELS) or len(pairs) > 1:
        return NoFix("it is not a `shuffle` straight after the `map` that decodes")
    if any(stage.api == "map" for stage in keras_objects.pipeline(mapping.get(Trait.INPUT))):
        return NoFix("an earlier `map` may already decode the images")
    changes = chains.swap(mapping.origin.site, shuffle.origin.site)
    if changes is None:
        return NoFix("`shuffle` does not directly follow `map` in the source")
    description = "Shuffle before decoding. A `map` that draws random numbers then gives each image other ones."
    return edits.make_fix("unsafe", description, changes, shuffle.origin.site.tree)


def _last_two(diagnosis: Diagnosis) -> list[Instance]:
    [event] = diagnosis.events
    assert isinstance(event, Buffered)
    return list(keras_objects.pipeline(event.stage))[:2]
