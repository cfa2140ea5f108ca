import csv
import sys
from collections import Counter
from pathlib import Path

import pytest
from processes import run
from sample_projects import FIT_LOOP, UNSCOPED, write

SCRIPT = Path(__file__).parents[2] / "benchmarks/accuracy.py"
INSTALLED = Path(sys.executable).with_name("tflint-perf")
HEADER = "sample\trepository\tcommit\tpath\tcell\tline\tcode\timpact\tlabel\treason\n"


def accuracy(*arguments):
    return run(sys.executable, SCRIPT, *arguments)


@pytest.mark.skipif(sys.platform == "win32", reason="drawing needs a Unix")
def test_a_draw_is_capped_and_repeats(tmp_path):
    copies = {f"a+b@0/train{number}.py": FIT_LOOP for number in range(9)}
    write(tmp_path, {**copies, "a+b@0/scope.py": UNSCOPED, "corpus.tsv": "sample\trepository\tcommit\n1\ta/b\t0\n"})
    first, second = (accuracy("draw", tmp_path, "1", INSTALLED, "--corpus", tmp_path / "corpus.tsv") for _ in range(2))
    assert first.returncode == 0, first.stderr
    rows = csv.DictReader(first.stdout.splitlines(), delimiter="\t")
    assert Counter(row["code"] for row in rows) == {"TFP001": 3, "TFP002": 1}
    assert second.stdout == first.stdout


def test_a_missing_checkout_is_an_error(tmp_path):
    done = accuracy("draw", tmp_path, "1", INSTALLED)
    assert done.returncode == 2
    assert f"{tmp_path} lacks" in done.stderr


def test_figures_keep_low_findings_apart(tmp_path):
    labelled = [("high", "right"), ("medium", "right"), ("medium", "right"), ("high", "wrong"), ("low", "not-worth")]
    rows = "".join(f"1\ta/b\t0\ttrain.py\t\t6\tTFP001\t{impact}\t{label}\twhy\n" for impact, label in labelled)
    write(tmp_path, {"labels.tsv": HEADER + rows})
    table = accuracy("figures", tmp_path / "labels.tsv").stdout
    assert "| 1 | default | 4 | 3 (75%) | 0 (0%) | 1 (25%) |" in table
    assert "| 1 | default, TFP001 | 4 | 3 (75%) | 0 (0%) | 1 (25%) |" in table
    assert "| 1 | low | 1 | 0 (0%) | 1 (100%) | 0 (0%) |" in table


def test_an_unlabelled_row_is_an_error(tmp_path):
    write(tmp_path, {"labels.tsv": HEADER + "1\ta/b\t0\ttrain.py\t\t6\tTFP001\thigh\t\t\n"})
    done = accuracy("figures", tmp_path / "labels.tsv")
    assert done.returncode == 2
    assert "labels.tsv:2" in done.stderr
