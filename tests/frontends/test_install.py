import shutil
import sys

import pytest
from processes import json_findings, run, run_module
from sample_projects import MANY_FILES, MANY_FILES_FINDINGS, write

from tflint_perf.rule_api.rule import all_rules

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_bare_install_checks_a_project(clone, project, tmp_path, origin):
    requirement = f"git+{clone.as_uri()}"
    if origin == "wheel":
        # `build` makes the wheel from the sdist, so this covers both.
        built = run_module("build", "--outdir", tmp_path / "dist", shutil.copytree(clone, tmp_path / "source"))
        assert built.returncode == 0, built.stderr
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    scripts = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    run_module("venv", "--without-pip", scripts.parent)
    installed = run_module("pip", "--python", scripts.parent, "install", "--no-compile", requirement)
    assert installed.returncode == 0, installed.stderr

    write(project, MANY_FILES)
    assert "No module named 'tensorflow'" in run(scripts / "python", "-c", "import tensorflow").stderr
    assert set(json_findings(run(scripts / "tflint-perf", "check", "--output-format=json"))) == MANY_FILES_FINDINGS
    assert len(run(scripts / "tflint-perf", "explain").stdout.splitlines()) == len(all_rules())
    without_extra = run(scripts / "tflint-perf", "server")
    assert without_extra.returncode == 2 and "`server` extra" in without_extra.stderr
