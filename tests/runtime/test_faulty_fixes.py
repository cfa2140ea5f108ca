"""`--verify` keeps no fix that breaks a program, even where the static checks have let one through.

Each file in `faulty_fixes/` is a whole program as a diff. Its first line has the finding, and the environment in
which the rewrite goes wrong. Each takes two or three starts of TensorFlow, so only one of each kind runs unless
TFLINT_PERF_TEST_ALL_FAULTY_FIXES is set.
"""

import os
import re
from pathlib import Path

import pytest
from by_hand import verifier_for

from tflint_perf.core.findings import Finding

pytestmark = pytest.mark.tensorflow

FOLDER = Path(__file__).with_name("faulty_fixes")
KINDS = {
    "eager-train-step__verify_unseeded_generator": ("changes training", "the weights differ"),
    "eager-train-step__float64_full_batch": ("rejected", "TypeError"),
    "eager-train-step__variable_length": ("rejected", "keeps retracing"),
    "fit-in-loop__model_history_after": ("changes training", "a number printed at"),
    "unscoped-optimizer__lr_scaled_by_helper": ("changes training", "settings of an optimizer"),
}
ALL = sorted(path.stem for path in FOLDER.glob("*.diff"))


@pytest.mark.parametrize("name", ALL if os.environ.get("TFLINT_PERF_TEST_ALL_FAULTY_FIXES") else KINDS)
def test_a_faulty_fix_is_not_kept(request, project, name):
    head, *lines = (FOLDER / f"{name}.diff").read_text().splitlines()
    before, after = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != sign) for sign in "+-")
    _, code, span, environment = head.split()
    script = project.folder / project.write(before)
    finding = Finding(code, name.partition("__")[0], "", script, None, *map(int, re.split("[:-]", span)))

    verifier = verifier_for(
        script, {finding: (script.read_text(), after)}, request.getfixturevalue(f"{environment}_python")
    )
    (outcome,) = verifier.verify([finding])

    kind, words = KINDS.get(name, (outcome.answer.kind, ""))
    assert (outcome.answer.kind, outcome.is_kept, verifier.final_plan().changes) == (kind, False, ())
    assert kind in ("changes training", "rejected")
    assert words in outcome.answer.reason
