"""Interpreters that have TensorFlow, for the tests that run it, and what keeps tests apart from their machine."""

import os
import signal
from pathlib import Path

import pytest


def _interpreter(variable, needs):
    named = os.environ.get(variable)
    if not named:
        pytest.skip(f"set {variable} to a Python that has {needs}")
    if not Path(named).is_file():
        pytest.fail(f"{variable} is {named}, which is not a file")
    # Not resolved: a virtual environment's python is a link to an interpreter without its packages.
    return os.path.abspath(named)


@pytest.fixture(scope="session")
def tf_python():
    return _interpreter("TFLINT_PERF_TEST_TF", "the newest TensorFlow, Keras 3 and tf-keras")


@pytest.fixture(scope="session")
def tf215_python():
    return _interpreter("TFLINT_PERF_TEST_TF215", "TensorFlow 2.15 (which needs Python 3.11 or older)")


@pytest.fixture(scope="session")
def keras313_python():
    return _interpreter("TFLINT_PERF_TEST_KERAS313", "TensorFlow with Keras 3.13")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFLINT_PERF_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell's background job inherits an ignored SIGINT, which the tests of Ctrl-C need."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
