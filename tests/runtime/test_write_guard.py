"""A smoke run leaves the user's files as they were. Every path here is in a folder that the test made."""

import io
import subprocess

import pytest

from tflint_perf.confirming.protocol import RunRequest
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.progress import Progress
from tflint_perf.confirming.session.smoke import smoke_run


def test_python_sees_its_own_changes_and_the_files_keep_none(project, plain_python):
    files = {"log.txt": "first line\n", "model.bin": "trained", "keep.txt": "kept", "runs/1/weights": "old"}
    for name, text in {**files, "data/a.csv": "1,2", "data/b.csv": "3,4"}.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)
    (project.folder / "alias.bin").symlink_to("model.bin")
    script = project.folder / project.add("overwrites_files.py")
    before = project.snapshot()

    # Without the kernel's guard, so that a write which the hooks miss would show.
    run = smoke_run(RunRequest(plain_python, script, kernel_guard=False), RunListener())

    assert (run.crash, run.output) == (None, ["saw every change"])
    assert project.snapshot() == before


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("python", "kernel_guard"), [("tf_python", True), ("tf215_python", False)], indirect=["python"]
)
def test_saving_over_real_models_changes_nothing(project, python, kernel_guard):
    script = project.add("overwrites_models.py")
    subprocess.run([python, script, "1"], check=True, capture_output=True, timeout=300)
    before = project.snapshot()
    assert {"best.keras", "model.h5", "saved_model.pb", "ckpt-2.index", "old-runs"} <= {path.name for path in before}

    args = ["2", "made-up://bucket/job"]
    run = smoke_run(RunRequest(python, project.folder / script, args, kernel_guard=kernel_guard), RunListener())

    assert (run.crash, run.output[-1]) == (None, "read everything back")
    assert project.snapshot() == before


def test_the_kernel_denies_what_no_hook_sees(project, plain_python):
    (project.folder / "model.bin").write_text("trained")
    script = project.write(
        """
        import ctypes, multiprocessing, subprocess
        for command in ("echo lost > model.bin", "rm model.bin", "mv model.bin other", "mkdir new"):
            assert subprocess.run(command, shell=True).returncode != 0, command
        assert ctypes.CDLL(None).truncate(b"model.bin", 0) == -1
        subprocess.run("echo allowed > /dev/null && mktemp", shell=True, check=True)
        multiprocessing.Lock()
        """
    )
    if reason := smoke_run(
        RunRequest(plain_python, project.folder / project.write("", "empty.py")), RunListener()
    ).unguarded:
        pytest.skip(reason)
    before = project.snapshot()

    run = smoke_run(RunRequest(plain_python, project.folder / script), RunListener())

    assert (run.ending, run.crash) == ("finished", None)
    assert project.snapshot() == before


def test_a_missing_kernel_guard_is_announced_before_the_script_starts(project, plain_python):
    stream = io.StringIO()
    smoke_run(RunRequest(plain_python, project.folder / project.write(""), kernel_guard=False), Progress(stream))
    said = stream.getvalue()
    assert said.index("the kernel will not guard your files") < said.index("running the script")


def test_children_and_imports_see_the_same_files_and_nothing_large_is_copied(project, plain_python):
    for name in ("data/deep/rows.txt", "data/old.txt", "gone.txt"):
        project.write("real", name)
    with (project.folder / "data" / "large.bin").open("wb") as large:
        large.truncate(2**26)
    make = "import os, sqlite3\nc = sqlite3.connect('w.db')\nc.execute('pragma journal_mode=wal')\n"
    subprocess.run([plain_python, "-c", f"{make}c.execute('create table t(a)')\nc.commit()\nos._exit(0)"], check=True)
    script = project.folder / project.add("shares_files.py")
    before = project.snapshot()

    run = smoke_run(RunRequest(plain_python, script, kernel_guard=False), RunListener())

    assert (run.crash, run.output) == (None, ["shared every change"])
    assert project.snapshot() == before


@pytest.mark.tensorflow
def test_a_large_memmap_is_copied_only_when_it_is_written(project, tf_python):
    with (project.folder / "rows.dat").open("wb") as large:
        large.truncate(2**26)
    script = """
        import os, subprocess, numpy
        def copies():
            scratch = os.path.dirname(os.environ["TFLINT_PERF_RUN"])
            return subprocess.check_output(["find", scratch, "-name", "rows.dat"])
        rows = numpy.memmap("rows.dat", "float32", offset=4)
        assert rows[:4].sum() == numpy.memmap("rows.dat", "float32")[0] == 0 and not copies()
        rows[2:][1] = 7
        del rows
        assert numpy.memmap("rows.dat", "float32", "r")[4] == 7 and copies()
    """
    run = smoke_run(RunRequest(tf_python, project.folder / project.write(script)), RunListener())
    assert (run.crash, run.ending) == (None, "finished")
    assert not any((project.folder / "rows.dat").read_bytes()[:64])


def test_a_denied_write_names_its_path_and_can_be_allowed(project, plain_python):
    script = project.write("import os\nos.system('mkdir -p out')\nopen('out/a', 'w').close()\nopen('b', 'w').close()")
    report = project.confirm(script, plain_python)
    if not report["run"]["kernel_guard"]:
        pytest.skip("this kernel denies nothing")
    assert report["run"]["denied"] == ["out"]
    assert "pass --allow-write out" in report["stderr"]
    assert "name its data" not in report["stderr"]

    assert project.confirm(script, plain_python, "--allow-write", "out")["status"] == 0
    assert ((project.folder / "out" / "a").exists(), (project.folder / "b").exists()) == (True, False)


def test_native_shortcuts_of_windows_are_not_taken(project, plain_python, tmp_path):
    (tmp_path / "site-packages" / "sitecustomize.py").write_text(
        "import os, shutil, types\nshutil._winapi = types.SimpleNamespace(CopyFile2=None)\n"
        "os.path.isdir = {'/'}.__contains__  # Built in, and blind to what the script makes."
    )
    script = "import os, shutil\nassert not hasattr(shutil._winapi, 'CopyFile2')\n"
    script += "os.makedirs('made', exist_ok=True)\nos.makedirs('made', exist_ok=True)"
    run = smoke_run(RunRequest(plain_python, project.folder / project.write(script), kernel_guard=False), RunListener())
    assert (run.crash, run.ending) == (None, "finished"), run.output


def test_sockets_fit_in_a_long_temporary_folder(project, plain_python, tmp_path):
    temporary = tmp_path / ("long" * 20)
    temporary.mkdir()
    script = project.write("import multiprocessing\nif __name__ == '__main__':\n    multiprocessing.Manager().list()")
    assert project.confirm(script, plain_python, TMPDIR=str(temporary))["status"] == 0


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("library", "code"),
    [
        ("pyarrow", "import pandas as p\np.DataFrame({'a': [1]}).to_parquet('old')\nassert len(p.read_parquet('old'))"),
        ("cv2", "import numpy\nassert cv2.imwrite('a.png', numpy.ones((2, 2), 'uint8')) and cv2.imread('a.png').any()"),
    ],
    ids=["parquet", "opencv"],
)
def test_native_libraries_read_back_what_they_wrote(project, tf_python, library, code):
    project.write("real", "old")
    script = project.folder / project.write(f"import {library}\n{code}")
    before = project.snapshot()
    run = smoke_run(RunRequest(tf_python, script), RunListener())
    if run.crash and run.crash.message == f"No module named '{library}'":
        pytest.skip(f"this environment has no {library}")
    assert (run.crash, run.ending) == (None, "finished")
    assert project.snapshot() == before
