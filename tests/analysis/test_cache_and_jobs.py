import multiprocessing
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from fixture_programs import all_programs, check, places, write_project

from tflint_perf.engine import Engine, workers
from tflint_perf.project.discovery import find_files
from tflint_perf.settings import Config, Options

MODEL = """\
import tensorflow as tf

def build():
    return tf.keras.Sequential([tf.keras.layers.Embedding(9000, 4)])
"""
TRAIN = """\
import tensorflow as tf
from model import build

with tf.distribute.{}().scope():
    net = build()
    net.compile("sgd", "mse")
net.fit(tf.ones((4, 4)))
"""
TABLE = {("model.py", 4, "sparse-allreduce")}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLINT_PERF_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def project(tmp_path, cache):
    write_project(tmp_path / "project", {"model.py": MODEL, "train.py": TRAIN.format("MirroredStrategy")})
    return tmp_path / "project"


@pytest.fixture
def analysed(monkeypatch):
    names, analyse = [], workers.analyse
    monkeypatch.setattr(workers, "analyse", lambda *task: names.append(task[1].name) or analyse(*task))
    return names


def cached(root, *paths):
    return places(check(root, paths=paths, cache=True), root)


def test_cache_and_jobs_never_change_the_findings(tmp_path, cache):
    for number, program in enumerate(all_programs()):
        program.lay_out(tmp_path / f"all/p{number}")
        (tmp_path / f"all/p{number}/.git").rmdir()
    root = tmp_path / "all"
    (root / ".git").mkdir()
    plain = check(root)
    assert len(plain.findings) > 50
    assert check(root, jobs=2, cache=True) == plain
    assert check(root, cache=True) == plain


def test_an_unchanged_project_is_not_analysed_again(project, analysed):
    assert cached(project) == TABLE
    assert "train.py" in analysed
    analysed.clear()
    assert cached(project) == TABLE
    assert analysed == []


def test_editing_one_file_changes_the_findings_in_another(project):
    assert cached(project, project / "model.py") == TABLE
    (project / "train.py").write_text(TRAIN.format("MultiWorkerMirroredStrategy"))
    assert cached(project, project / "model.py") == set()
    (project / "other.py").write_text(TRAIN.format("MirroredStrategy"))
    assert cached(project, project / "model.py") == TABLE
    (project / "requirements.txt").write_text("tensorflow>=2.15\n")
    assert cached(project, project / "model.py") == set()


def test_editing_a_file_that_the_analysis_did_not_read_keeps_the_result(project, analysed):
    (project / "util.py").write_text("x = 1\n")
    (project / "tools.py").write_text("import util\n")
    (project / "train.py").write_text("import tools\n" + TRAIN.format("MirroredStrategy"))
    cached(project)
    analysed.clear()
    (project / "util.py").write_text("x = 2\n")
    assert cached(project) == TABLE
    assert analysed == []


SHARED = """\
import tensorflow as tf

def rounds():
    return 3

def unrelated():
    return 1

def build():
    return tf.keras.Sequential()
"""
STAGES = "import shared\nnet = shared.build()\nfor _ in range(shared.rounds()):\n    net.fit(x)\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shared.py", "def added(x):\n    return x\n" + SHARED),
        ("shared.py", SHARED.replace("return 1", "return 2")),
        ("new.py", "import shared\n"),
    ],
    ids=["function added", "unrelated function edited", "file added"],
)
def test_a_result_outlives_changes_to_what_it_did_not_use(project, analysed, name, text):
    write_project(project, {"shared.py": SHARED, "stages.py": STAGES})
    cached(project)
    analysed.clear()
    write_project(project, {name: text})
    assert cached(project) == TABLE
    assert analysed == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"shared.py": SHARED}, {"shared.py": SHARED.replace("return 3", "return 300")}),
        ({"shared.py": SHARED}, {"shared.py": SHARED + "def rounds():\n    return 300\n"}),
        ({"shared.py": SHARED}, {"shared.py": SHARED + "rounds = lambda: 300\n"}),
        ({"shared.py": SHARED}, {"shared/__init__.py": SHARED.replace("return 3", "return 300")}),
        (
            {"shared.py": "from base import *\n", "base.py": SHARED},
            {"shared.py": "from base import *\ndef rounds():\n    return 300\n"},
        ),
    ],
    ids=["body", "redefined", "rebound", "shadowed by a package", "shadows a star import"],
)
def test_a_result_ends_with_any_change_to_what_it_used(project, before, after):
    write_project(project, {"stages.py": STAGES, **before})
    assert cached(project) == TABLE
    write_project(project, after)
    assert cached(project) == TABLE | {("stages.py", 4, "fit-in-loop")}


def test_a_finding_moves_with_its_line(project):
    cached(project)
    write_project(project, {"model.py": "def added():\n    pass\n" + MODEL})
    assert cached(project) == {("model.py", 6, "sparse-allreduce")}


def test_a_file_that_changes_during_a_check_is_refused_and_nothing_is_stored(project, monkeypatch):
    def edit_then_analyse(*task, analyse=workers.analyse):
        write_project(project, {"model.py": "\n" + MODEL})
        return analyse(*task)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "analyse", edit_then_analyse)
        (finding,) = check(project, cache=True).findings
    assert "changed while it was being checked" in finding.message
    write_project(project, {"model.py": MODEL})
    assert cached(project) == TABLE


def test_a_file_that_does_not_matter_is_not_kept_in_memory(project):
    write_project(project, {"data.py": f"BLOB = '{'A' * 3_000_000}'\n"})
    engine = Engine(config := Config(Options()))
    engine.check([project / "train.py"])  # Imports whatever the analysis needs.
    tracemalloc.start()
    engine = Engine(config)
    engine.check(find_files([project], config))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2_000_000


@pytest.mark.parametrize(
    "damage", [lambda data: data[:50], lambda data: b"\xff\x00", lambda data: data.replace(b", 4,", b", 5,")]
)
def test_a_damaged_cache_is_ignored(project, cache, damage, analysed):
    cached(project)
    (stored,) = cache.iterdir()
    stored.write_bytes(damage(stored.read_bytes()))
    analysed.clear()
    assert cached(project) == TABLE
    assert "train.py" in analysed


def test_a_cache_that_cannot_be_written_is_done_without(project, cache):
    cache.write_text("a file where the folder should be")
    assert cached(project) == TABLE


def test_concurrent_runs_leave_one_sound_cache(project, cache, analysed):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cached, [project] * 4)) == [TABLE] * 4
    analysed.clear()
    assert cached(project) == TABLE
    assert (len(list(cache.iterdir())), analysed) == (1, [])


@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="the patch reaches only forked workers")
def test_a_dead_worker_costs_no_finding(project, tmp_path, monkeypatch):
    def die(*arguments):
        (tmp_path / "died").touch()
        os._exit(1)

    (project / "again.py").write_text(TRAIN.format("MirroredStrategy"))
    monkeypatch.setattr(workers, "_start_worker", die)
    report = check(project, jobs=2)
    assert places(report, project) == TABLE
    assert "a worker process died" in report.notes[0]
    assert (tmp_path / "died").exists()
