"""What the command does as a process: on a terminal, when it is killed, and when it is told to leave."""

import json
import os
import subprocess
import sys

import pytest
from sample_projects import UNSCOPED, write

from tflint_perf.engine import pool

COMMAND = (sys.executable, "-m", "tflint_perf")


@pytest.mark.parametrize("arguments", [("--diff",), ("-",)])
def test_code_cannot_control_the_terminal(project, cli, arguments):
    pty = pytest.importorskip("pty")
    source = UNSCOPED.replace("Adam()", "Adam()  #\t\x1b]0;title\x07").encode()
    write(project, {"a.py": source})
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "fix", *arguments], input=source, stdout=theirs, timeout=120, check=False)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"#\t\\x1b]0;title\\x07" in shown and b"\x1b" not in shown
    assert "#\t\x1b]0;title\x07" in cli("fix", *arguments, stdin=source).stdout


BUSY_POOL = """
import time
from tflint_perf.engine.pool import run_in_pool
if __name__ == "__main__":
    for _ in run_in_pool(time.sleep, [0, 100, 100], workers=2, prepare=int, note=print):
        print("working", flush=True)
"""


def test_workers_end_when_their_parent_is_killed():
    parent = subprocess.Popen([sys.executable, "-c", BUSY_POOL], stdout=subprocess.PIPE, text=True)
    assert parent.stdout.readline() == "working\n"
    parent.kill()
    assert parent.communicate(timeout=60)[0] == ""  # The pipe ends only when the last worker has.


def test_a_pool_that_cannot_start_leaves_a_note(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("no semaphores")

    monkeypatch.setattr(pool, "ProcessPoolExecutor", refuse)
    notes = []
    assert list(pool.run_in_pool(abs, [1], workers=2, prepare=int, note=notes.append)) == []
    assert "no semaphores" in notes[0]


@pytest.mark.parametrize(("methods", "status"), [(["shutdown", "exit"], 0), (["exit"], 1)])
def test_the_servers_exit_status_is_the_protocols(project, methods, status):
    messages = [{"id": 0, "method": "initialize", "params": {"processId": None, "capabilities": {}}}]
    messages += [{"method": method, **({} if method == "exit" else {"id": 1})} for method in methods]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    stream = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    done = subprocess.run([*COMMAND, "server"], input=stream, capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (status, b"")
