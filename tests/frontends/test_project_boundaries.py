"""What the user names is analysed together, and a named file is never skipped in silence."""

import shutil

import pytest
from processes import flake8_findings, git, json_findings, pylint_findings
from sample_projects import FIT_LOOP, MODEL, TRAIN_MIRRORED, write

import tflint_perf

SPLIT = {"models/net.py": MODEL, "train.py": TRAIN_MIRRORED.replace("from model ", "from models.net ")}
UNIT_TEST = f"import unittest\n{FIT_LOOP}\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        pass\n"


def codes(cli, *paths):
    return [code for *_, code in json_findings(cli("check", "--output-format", "json", *paths))]


@pytest.fixture
def folder(project):
    """The working directory, in no repository."""
    shutil.rmtree(project / ".git")
    return project


@pytest.mark.parametrize("marker", ["README", "models/pyproject.toml", "models/.git/HEAD"])
@pytest.mark.parametrize("named", [["."], ["models", "train.py"], ["models/net.py", "train.py"]])
def test_named_paths_are_analysed_together(cli, folder, marker, named):
    write(folder, {**SPLIT, marker: ""})
    assert codes(cli, *named) == ["TFP004"]


def test_a_nested_pyproject_does_not_split_a_repository(cli, project):
    write(project, {**SPLIT, "models/pyproject.toml": ""})
    assert codes(cli, "models/net.py") == ["TFP004"]


@pytest.mark.parametrize("pattern", ["exp/", "exp/*", "*"])
@pytest.mark.parametrize("named", ["exp", "exp/model.py"])
def test_an_ignored_folder_is_a_project_once_it_is_named(cli, project, pattern, named):
    write(project, {".gitignore": pattern, "exp/model.py": MODEL, "exp/train.py": TRAIN_MIRRORED})
    git(project, "init")
    assert codes(cli, named) == ["TFP004"]
    assert codes(cli) == []


def test_an_ignored_file_is_imported_once_it_is_named(cli, project):
    write(project, {".gitignore": "model.py", "model.py": MODEL, "train.py": TRAIN_MIRRORED})
    assert codes(cli, "model.py") == ["TFP004"]


def test_an_import_is_not_guessed_to_be_from_another_repository(cli, folder):
    write(folder, {"a/lib/model.py": MODEL, "b/train.py": TRAIN_MIRRORED})
    assert codes(cli) == ["TFP004"]
    write(folder, {"a/.git/HEAD": "", "b/.git/HEAD": ""})
    assert codes(cli) == []


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_hosts_analyse_their_arguments_together(folder, jobs):
    write(folder, SPLIT)
    assert [row[3] for row in flake8_findings("--select=TFP", "-j", jobs)] == ["TFP004"]
    assert [row[3] for row in pylint_findings("-j", jobs, *SPLIT)] == ["W7304"]


def test_a_named_path_that_is_skipped_gets_a_note(cli, project):
    settings = '[tool.tflint-perf]\nexclude = ["old/"]'
    write(project, {"pyproject.toml": settings, "old/a.py": FIT_LOOP, "test_a.py": UNIT_TEST})
    notes = (
        "old: skipped, because it matches `exclude`",
        "old/a.py: skipped, because it matches `exclude`",
        "test_a.py: skipped, because it is a unit test; set `check-tests = true` to check it",
    )
    named = ("old", "old/a.py", "test_a.py")
    assert tflint_perf.check(named).notes == notes
    for command in ("check", "fix"):
        assert cli(command, *named).stderr == "".join(f"note: {note}\n" for note in notes)
        assert cli(command, ".").stderr == ""
