"""The import contracts must see every folder, also those that install inside the package."""

import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
PLANTED = {
    "tflint_perf/core/planted_a.py": "tflint_perf.engine.engine",
    "tflint_perf/engine/planted_b.py": "tflint_perf.rules.fit_in_loop",
    "tflint_perf/engine/planted_c.py": "tensorflow",
    "rules/fit_in_loop/planted_d.py": "tflint_perf.rules.serial_map",
    "rules/fit_in_loop/planted_e.py": "tflint_perf.analysis.interpreter",
    "runtime_checker/planted_f.py": "tflint_perf.core.errors",
}


def test_a_forbidden_import_is_caught_in_each_folder(tmp_path):
    for folder in ("tflint_perf", "rules", "runtime_checker"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    for path, module in PLANTED.items():
        (tmp_path / path).write_text(f"import {module}\n")
    command = [sys.executable, CHECKOUT / "scripts/check_layers.py", tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=False)
    assert done.returncode == 1
    assert [path for path in PLANTED if Path(path).stem not in done.stdout] == []
