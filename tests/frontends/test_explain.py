"""`explain` with what a user has in hand: a warning, a log or a word."""

import json
import mmap
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
from sample_projects import FIT_LOOP, SERIAL_MAP, write

from tflint_perf.reporting.symptoms import keywords_of, warnings_of
from tflint_perf.rule_api.rule import all_rules

RETRACING = (
    "WARNING:tensorflow:5 out of the last 5 calls to <function main.<locals>.second at 0x7f3c> triggered tf.function "
    "retracing. Tracing is expensive and the excessive number of tracings could be due to (1) creating @tf.function"
)
ALLREDUCE = "WARNING:tensorflow:Efficient allreduce is not supported for 1 IndexedSlices"
RETRACES = """\
import tensorflow as tf

@tf.function
def first(n):
    return tf.ones(2) * n

@tf.function
def second(n):
    return tf.ones(2) * n

for step in range(1000):
    first(step)
    second(step)
"""


def named(done):
    return set(re.findall(r"^  (TFP\d+)  ", done.stdout, re.MULTILINE))


def lines(done):
    return re.findall(r"^  (\S+?:\d+):\d+: (TFP\d+)", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "pasted", [RETRACING, textwrap.fill(RETRACING, 30), RETRACING[:95] + "\n" + RETRACING[95:], f"\x1b[33m{RETRACING}"]
)
def test_a_warning_names_its_rules_and_lines(project, cli, pasted):
    write(project, {"a.py": RETRACES, "b.py": FIT_LOOP})
    done = cli("explain", pasted)
    assert done.returncode == 0 and named(done) >= {"TFP011", "TFP012"} and "TFP001" not in done.stdout
    assert sorted(lines(done)) == [("a.py:12", "TFP012"), ("a.py:13", "TFP012")]


def test_the_function_that_the_warning_names_comes_first(project, cli):
    write(project, {"a.py": RETRACES})
    assert [place for place, _ in lines(cli("explain", RETRACING))] == ["a.py:13", "a.py:12"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_log(cli, encoding):
    log = f"Epoch 1/2 é\r1/9 [==>]\b\b{ALLREDUCE}\r\n{RETRACING}\nout of memory\n{RETRACING}\n\n\n".encode(encoding)
    output = cli("explain", "-", stdin=log).stdout
    assert re.findall(r'^"(\w+).*"(.*) may come from:', output, re.MULTILINE) == [
        ("triggered", " (2 times)"),
        ("Efficient", ""),
    ]
    assert "These rules find nothing in your code" in output


def test_a_log_with_no_known_warning(cli):
    done = cli("explain", "-", stdin=b"\xff\x00retracing, out of memory\n")
    assert (done.returncode, named(done)) == (0, set()) and "no warning that a rule explains" in done.stdout


@pytest.mark.parametrize(
    ("words", "included", "left_out"),
    [
        (["retracing"], "TFP012", "TFP001"),
        (["Retraces"], "TFP011", "TFP001"),
        (["cudnn"], "TFP022", "TFP012"),
        (["multi-gpu"], "TFP004", "TFP012"),
        (["why", "is", "predict", "so", "slow?"], "TFP010", "TFP001"),
        (["Using MirroredStrategy eagerly"], "TFP003", "TFP004"),
        (["allreduce is not supported"], "TFP004", "TFP022"),
    ],
)
def test_words(cli, words, included, left_out):
    assert named(cli("explain", *words)) & {included, left_out} == {included}


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("retracnig", "did you mean 'retracing'"),
        ("train.log", "explain - < train.log"),
        ("Could not load dynamic library 'libcudnn.so.8'; the dataset of this model needs memory", "profile SCRIPT"),
    ],
)
def test_unknown_text_is_an_error(cli, text, hint):
    done = cli("explain", text)
    assert (done.returncode, done.stdout) == (2, "") and hint in done.stderr


def test_lines_are_sought_only_in_a_project_and_also_with_opt_in_rules(project, cli):
    (project / ".git").rmdir()
    write(project, {"code/a.py": SERIAL_MAP})
    assert lines(cli("explain", "num_parallel_calls")) == []
    assert lines(cli("explain", "num_parallel_calls", "--in", "code")) == [("code/a.py:8", "TFP019")]


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.code)
def test_each_page_declares_symptoms_that_lead_to_it(cli, project, rule):
    (project / ".git").rmdir()
    assert keywords_of(rule), "the page needs a Symptoms section: see docs/adding-a-rule.md"
    for symptom in (*warnings_of(rule), *keywords_of(rule)):
        assert rule.code in named(cli("explain", symptom)), symptom


FOLDERS = """
import importlib.util, json
specs = map(importlib.util.find_spec, ("tensorflow", "keras", "tf_keras"))
print(json.dumps([spec.submodule_search_locations[0] for spec in specs]))
"""
SPLIT_LITERAL = re.compile(rb"""["']\s*\n\s*f?["']""")


@pytest.mark.tensorflow
def test_the_warnings_are_still_in_tensorflow_and_keras(tf_python):
    folders = list(map(Path, json.loads(subprocess.check_output([tf_python, "-c", FOLDERS], timeout=60))))
    missing = {warning.encode() for rule in all_rules() for warning in warnings_of(rule)}
    for path in (path for folder in folders for path in folder.rglob("*.py")):
        source = SPLIT_LITERAL.sub(b"", path.read_bytes()).replace(b"\\'", b"'")
        missing = {warning for warning in missing if warning not in source}
    for path in filter(Path.is_file, folders[0].glob("libtensorflow*")):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
            missing = {warning for warning in missing if library.find(warning) < 0}
    assert missing == set()
