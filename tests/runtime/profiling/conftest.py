"""The package as it is installed, for the tests that import it beside TensorFlow."""

import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def with_package(tmp_path_factory):
    """Environment variables under which any Python that has the package's dependencies can import it."""
    site = tmp_path_factory.mktemp("installed") / "site-packages"
    shutil.copytree(CHECKOUT / "tflint_perf", site / "tflint_perf")
    for folder in ("rules", "runtime_checker"):
        shutil.copytree(CHECKOUT / folder, site / "tflint_perf" / folder)
    return {**os.environ, "PYTHONPATH": str(site)}
