import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from processes import commit_all, git

from tflint_perf.frontends.cli import main
from tflint_perf.project.discovery import forget_project_roots


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, as the working directory."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    for name in ("NO_COLOR", "FORCE_COLOR", "GITHUB_WORKSPACE", "TFLINT_PERF_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PYLINTHOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    return root


@pytest.fixture
def cli(project, capsys, monkeypatch):
    """Runs the command line in this process."""

    def run(*arguments, stdin=b""):
        forget_project_roots()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(arguments)
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A git repository of this project's sources as they are now, committed or not."""
    source, root = Path(__file__).parents[2], tmp_path_factory.mktemp("clone")
    for folder in ("tflint_perf", "rules", "runtime_checker"):
        shutil.copytree(source / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml", *source.glob("LICENSE*")):
        shutil.copy(source / file, root)
    git(root, "init")
    assert commit_all(root).returncode == 0
    return root
