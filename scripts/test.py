"""Sets up what the checks need and runs them all. Arguments that it does not know go to pytest."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environments import CHECKOUT, environment

# `watch()` and the magics run beside TensorFlow, so the linter's own dependencies go into each environment.
_SHARED = ("libcst", "packaging", "pathspec", "platformdirs", "pyyaml", "tomli", "scipy", "pandas", "ipython")

# The variable that tells the tests of each TensorFlow, its environment, and the newest Python that it supports.
TENSORFLOWS = (
    ("TFLINT_PERF_TEST_TF", ("tensorflow", "tensorflow-cpu>=2.16", "tf-keras>=2.16", "ipykernel", *_SHARED), None),
    ("TFLINT_PERF_TEST_TF215", ("tensorflow-2.15", "tensorflow-cpu==2.15.*", *_SHARED), (3, 11)),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="leave out the tests that run TensorFlow or install things"
    )
    parser.add_argument("--coverage", action="store_true", help="report the branch coverage of the tests' own process")
    options, for_pytest = parser.parse_known_args()

    variables = dict(os.environ)
    with ThreadPoolExecutor() as pool:
        dev = pool.submit(environment, "dev", "--editable", ".[dev]")
        tensorflows = {}
        for variable, requirements, newest in () if options.quick else TENSORFLOWS:
            if newest and sys.version_info[:2] > newest:
                print(f"{requirements[0]} needs Python {newest[0]}.{newest[1]} or older: skipping its tests")
            elif variable not in variables:
                tensorflows[variable] = pool.submit(environment, *requirements)
    python = dev.result()
    variables |= {variable: str(made.result()) for variable, made in tensorflows.items()}
    variables["PATH"] = f"{python.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    # Without cached bytecode, each of the many subprocesses starts several times slower.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)

    selection = ["-m", "not tensorflow and not slow"] if options.quick else []
    coverage = ["--cov", "--cov-report=term"] if options.coverage else []
    for command in (
        ["-m", "ruff", "check"],
        ["-m", "ruff", "format", "--check"],
        ["-m", "mypy"],
        ["scripts/check_layers.py"],
        ["scripts/generate_rule_docs.py", "--check"],
        ["-m", "pytest", "-q", "-n", "2", "--dist", "loadfile", *coverage, *selection, *for_pytest],
    ):
        print("python", *command, flush=True)
        if status := subprocess.run([python, *command], cwd=CHECKOUT, env=variables, check=False).returncode:
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
