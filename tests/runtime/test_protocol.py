"""What the two processes share, and the observers without a second process."""

import subprocess
from pathlib import Path

import pytest

from tflint_perf.confirming.protocol import Iteration, Lines, RunRequest, Strategy, StrategyRun, decode, encode


def test_records_come_back_as_they_were_sent():
    seen = StrategyRun(True, False, False, Strategy("MirroredStrategy", 2, False))
    seen.stack, seen.iterations = (Lines(Path("/a/é.py"), 1, 2),), (Iteration(3, 4),)
    request = RunRequest("python", Path("a.py"), ("$",), {Path("$"): "code"}, probes=())
    for record in (seen, request):
        assert decode(encode(record)) == record


@pytest.mark.tensorflow
def test_observers_can_be_put_into_a_live_process_and_taken_out(project, tf_python):
    command = [tf_python, project.add("observed_twice.py"), Path(__file__).parents[2]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr


def test_no_two_records_share_a_name():
    names = [
        line.split()[1].partition("(")[0]
        for path in (Path(__file__).parents[2] / "runtime_checker" / "protocol").glob("*.py")
        for line in path.read_text().splitlines()
        if line.startswith("class ")
    ]
    assert sorted(names) == sorted(set(names))
