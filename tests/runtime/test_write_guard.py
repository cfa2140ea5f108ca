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
