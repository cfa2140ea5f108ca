"""Runs the real tools, and reads their findings."""

import json
import re
import subprocess
import sys

PYLINT = ("pylint", "--load-plugins=tflint_perf", "--disable=all", "--enable=tflint-perf", "--output-format=json")


def run(*command, **options):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 600, **options}
    return subprocess.run(list(map(str, command)), check=False, **options)


def run_module(*arguments, **options):
    return run(sys.executable, "-X", "utf8", "-m", *arguments, **options)


def git(root, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    return run("git", *identity, *arguments, cwd=root)


def commit_all(root):
    git(root, "add", ".")
    return git(root, "commit", "-m", "Change")


def json_findings(done):
    return [(f["path"], f["line"], f["column"], f["code"]) for f in json.loads(done.stdout)["findings"]]


def flake8_findings(*arguments, **options):
    """Each as (path, line, column, code, message)."""
    done = run_module("flake8", *arguments, **options)
    assert done.stderr == ""
    rows = re.findall(r"^(?:\./)?(.+?):(\d+):(\d+): (TFP\d+) (.*)", done.stdout, re.MULTILINE)
    return sorted((path, int(line), int(column), code, message) for path, line, column, code, message in rows)


def pylint_findings(*arguments, stderr="", **options):
    """Each as (path, line, column in bytes from 0, id, symbol, message)."""
    done = run_module(*PYLINT, *arguments, **options)
    assert done.stderr == stderr
    fields = ("path", "line", "column", "message-id", "symbol", "message")
    return sorted(tuple(message[field] for field in fields) for message in json.loads(done.stdout))
