"""Every way in which a smoke run can fail to start or to finish. These scripts never import TensorFlow."""

import ast
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from tflint_perf.rule_api.rule import all_rules

ROOT = Path(__file__).parents[2]
HANGS = """
    import os, subprocess, sys, time
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    children = [subprocess.Popen(sleeper), subprocess.Popen(sleeper, start_new_session=True)]
    print("processes", os.getpid(), *(child.pid for child in children))
    time.sleep(600)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


def test_an_environment_without_tensorflow(project, tmp_path):
    python = tmp_path / "bare"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    python.chmod(0o755)
    for command in (["confirm", project.write("open('ran', 'w')")], ["probe", "TFP001"]):
        result = project.run(*command, "--python", str(python))
        assert (result.returncode, result.stdout) == (2, "")
        assert f"{python} has no TensorFlow" in result.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["confirm", "absent.py"], "absent.py: no such file"),
        (["confirm", "."], "not a file"),
        (["confirm", "train.py", "--python", "no-such-python"], "'no-such-python' is neither a program"),
        (["confirm", "train.py", "--python", "false"], "could not start the smoke run"),
        (["confirm", "train.py", "--steps", "0"], "'0' is not a whole number of 1 or more"),
        (["confirm", "train.py", "--timeout", "nan"], "'nan' is not a number of seconds"),
        (["probe", "fit-in-lop"], "did you mean 'fit-in-loop'"),
        (["probe", "TFP000"], "has nothing to measure"),
    ],
)
def test_bad_arguments(project, args, message):
    project.write("")
    result = project.run(*args)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_script_runs_as_python_would_run_it(project, plain_python):
    project.write("VALUE = [str(n) for n in range(20)]", "events.py")  # Also the name of one of the checker's modules.
    script = project.write(
        """
        import os, pickle, sys, events
        class Settings: ...
        assert (__name__, sys.argv[1:], sys.stdin.read()) == ("__main__", ["--epochs", "3"], "")
        assert os.path.samefile(__file__, "train.py") and len(events.VALUE) == 20
        assert type(pickle.loads(pickle.dumps(Settings()))) is Settings

        def search(items):
            while items:
                if items.pop() == 1:
                    break
            else:
                return sorted(locals())
        assert (search([1]), search([2])) == (None, ["items"])
        print("{ not a report }")
        sys.exit(0)
        """
    )
    report = project.confirm(script, plain_python, "--", "--epochs", "3")
    assert (report["status"], report["run"]["ending"], report["findings"]) == (0, "finished", [])
    assert not (project.folder / "__pycache__").exists()


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("print('loading')\nopen('data/rows.csv')", ["train.py:2", "'data/rows.csv'", "| loading", "name its data"]),
        ("import absent_package", ["No module named 'absent_package'", "--python"]),
        ("import argparse\np = argparse.ArgumentParser()\np.add_argument('data')\np.parse_args()", ["required: data"]),
        ("import os\nos.kill(os.getpid(), 9)", ["killed by a signal"]),
        ("def broken(:", ["SyntaxError"]),
    ],
)
def test_a_crash_is_explained(project, plain_python, code, parts):
    result = project.run("confirm", project.write(code), "--python", plain_python)
    assert result.returncode == 2
    assert [part for part in parts if part not in result.stderr] == []
    assert "Traceback" not in result.stderr


@linux_only
def test_a_hang_names_its_line_and_leaves_no_process(project, plain_python):
    result = project.run("confirm", project.write(HANGS), "--python", plain_python, "--timeout", "5")
    assert result.returncode == 2
    assert "still running at train.py:5" in result.stderr
    processes = re.search(r"processes (.*)", result.stderr)[1].split()
    assert eventually(lambda: not any(map(is_running, processes)))


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGKILL])
def test_a_signal_leaves_no_process(project, plain_python, tmp_path, number):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    # An ignored signal, as under `nohup`, would be inherited.
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with project.start("confirm", project.write(HANGS), "--python", plain_python, TMPDIR=str(temporary)) as process:
        signal.signal(signal.SIGHUP, previous)
        said = eventually(lambda: "".join(log.read_text() for log in temporary.glob("*/output.log")).endswith("\n"))
        assert said
        processes = next(temporary.glob("*/output.log")).read_text().split()[1:]
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    if number == signal.SIGKILL:
        os.kill(int(processes.pop()), signal.SIGKILL)  # It left the group, and its guardian is gone.
    else:
        assert (process.returncode, list(temporary.iterdir())) == (130, [])
        assert "interrupted" in errors
    assert eventually(lambda: not any(map(is_running, processes)))


def test_code_for_the_users_environment_needs_only_python_3_9_and_tensorflow():
    allowed = {*sys.stdlib_module_names, "tensorflow", "numpy"}
    probes = [rule.folder / "probe.py" for rule in all_rules() if rule.code != "TFP000"]
    for path in [*(ROOT / "runtime_checker").rglob("*.py"), *probes]:
        nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))))
        imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        assert {name.partition(".")[0] for name in imported} <= allowed, path
