"""Runs `tflint-perf` as a user does, on copies of the scripts in this folder."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).with_name("scripts")
TIME_LIMIT = 400


class Project:
    """A folder of the test's own, in which commands run."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "pyproject.toml").write_text("")

    def add(self, source):
        """Copies a script, or a folder with a main.py, and returns the script's name."""
        source = SCRIPTS / source
        if source.is_dir():
            shutil.copytree(source, self.folder, dirs_exist_ok=True)
            return "main.py"
        shutil.copy(source, self.folder)
        return source.name

    def write(self, code, name="train.py"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(code).lstrip())
        return name

    def notebook(self, *sources, name="train.ipynb"):
        blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        cells = [{**blank, "source": source} for source in sources]
        return self.write(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}), name)

    def start(self, *args, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "tflint_perf", *args],
            cwd=self.folder,
            env={**os.environ, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *args, **environment):
        with self.start(*args, **environment) as process:
            try:
                out, err = process.communicate(timeout=TIME_LIMIT)
            finally:
                process.kill()
        assert "internal error" not in err, err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def confirm(self, script, python, *args, **environment):
        """The JSON report, with the exit status and stderr added."""
        result = self.run("confirm", script, "--python", python, "--output-format", "json", *args, **environment)
        assert result.stdout, result.stderr
        return {**json.loads(result.stdout), "status": result.returncode, "stderr": result.stderr}

    def snapshot(self):
        """Every name, content, mode and time in the folder."""
        return {
            path: (path.is_file() and path.read_bytes(), path.lstat().st_mode, path.lstat().st_mtime_ns)
            for path in self.folder.rglob("*")
        }


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder)


@pytest.fixture
def python(request):
    """The interpreter that a test's `python` parameter names, by the name of its fixture."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def plain_python(tmp_path, monkeypatch):
    """This Python, with an empty `tensorflow` on its path: enough for scripts that never import it."""
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "tensorflow.py").write_text("raise ImportError('only a name')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    return sys.executable
