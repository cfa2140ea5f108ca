"""Checks the import contracts in pyproject.toml.

It works on a copy that is laid out as the package installs, because import-linter follows folders and would otherwise
see nothing of `rules/` and `runtime_checker/`.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from importlinter.cli import lint_imports


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", nargs="?", type=Path, default=Path(__file__).parent.parent)
    checkout, start = parser.parse_args().checkout.resolve(), Path.cwd()
    with tempfile.TemporaryDirectory() as stage:
        for folder, place in (("tflint_perf", ""), ("rules", "rules"), ("runtime_checker", "runtime_checker")):
            shutil.copytree(
                checkout / folder, Path(stage, "tflint_perf", place), ignore=shutil.ignore_patterns("*.pyc")
            )
        os.chdir(stage)  # import-linter looks in the working directory first.
        try:
            return lint_imports(str(checkout / "pyproject.toml"), no_cache=True, no_logo=True)
        finally:
            os.chdir(start)


if __name__ == "__main__":
    sys.exit(main())
