import shutil
import sys
from pathlib import Path

import pytest
from processes import run
from sample_projects import FIT_LOOP, UNSCOPED, write

REPOSITORY = Path(__file__).parents[2]
INSTALLED = Path(sys.executable).with_name("tflint-perf")

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the script needs a Unix")


def compare(*arguments):
    return run(sys.executable, REPOSITORY / "benchmarks/compare.py", *arguments)


@pytest.fixture
def checkouts(tmp_path):
    return write(tmp_path / "checkouts", {"a+loop@0/train.py": FIT_LOOP, "b+scope@0/train.py": UNSCOPED})


def test_a_source_folder_equals_its_install(checkouts):
    done = compare(checkouts, INSTALLED, REPOSITORY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Total: 2 -> 2 findings" in done.stdout
    assert "Differences: none" in done.stdout


def test_shows_lost_findings_and_changed_tiers(checkouts, tmp_path):
    changed = tmp_path / "changed"
    for folder in ("tflint_perf", "rules", "runtime_checker"):
        shutil.copytree(REPOSITORY / folder, changed / folder, ignore=shutil.ignore_patterns("__pycache__"))
    with (changed / "tflint_perf/reporting/json_format.py").open("a") as file:
        file.write(
            "\n\ndef render(findings, *others):\n"
            "    kept = [{**finding_to_json(each), 'fix': None} for each in findings if each.code != 'TFP001']\n"
            "    return json.dumps({'findings': kept})\n"
        )
    done = compare(checkouts, INSTALLED, changed)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "lost      train.py:6:5 TFP001" in done.stdout
    assert "fix tier  train.py:4:13 TFP002 safe fix -> no fix" in done.stdout


def test_an_unknown_version_is_an_error(checkouts):
    done = compare(checkouts, "no-such-commit")
    assert done.returncode == 2
    assert "no-such-commit is not a commit" in done.stderr
