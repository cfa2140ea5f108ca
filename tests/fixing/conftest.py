import io
import subprocess
import sys

import pytest

from tflint_perf.frontends.cli import main
from tflint_perf.project.discovery import forget_project_roots


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty git repository, as the working directory."""
    root = tmp_path / "folder"
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return root


@pytest.fixture
def fix(folder, capsysbinary, monkeypatch):
    """Runs `tflint-perf fix` in this process. Its stdout is bytes, as patches and sources are."""

    def run(*arguments, stdin=b""):
        forget_project_roots()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(["fix", "--no-cache", "--jobs=1", *arguments])
        out, err = capsysbinary.readouterr()
        return subprocess.CompletedProcess(arguments, status, out, err.decode())

    return run
