"""Shows what changes between two versions of tflint-perf on real code: findings, fix tiers, CPU time and memory.

CHECKOUTS holds one folder for each repository. Those that corpus.tsv lists are named OWNER+NAME@SHA7. A version is a
commit of this repository, a source folder such as `.`, or the path of an installed `tflint-perf`. It needs a Unix.
"""

from __future__ import annotations

import argparse
import compileall
import csv
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

REPOSITORY = Path(__file__).resolve().parent.parent
CORPUS = Path(__file__).with_name("corpus.tsv")
SOURCES = {"tflint_perf": "tflint_perf", "rules": "tflint_perf/rules", "runtime_checker": "tflint_perf/runtime_checker"}
LAUNCHER = "import sys\nfrom tflint_perf.frontends.cli import main\nif __name__ == '__main__':\n    sys.exit(main())\n"

Place = tuple[str, int, int, int, str]
"""A finding's path, cell, line, column and code."""


class Failure(Exception):
    pass


class Run(NamedTuple):
    findings: dict[Place, dict[str, Any]]
    notes: set[str]
    seconds: float
    megabytes: float


def check_command(version: str, scratch: Path) -> list[str]:
    """The command with which a version reports findings of every impact, from a cold start, in one process."""
    command = [os.path.abspath(version)] if os.path.isfile(version) else [sys.executable, str(stage(version, scratch))]
    usage = subprocess.run([*command, "check", "--help"], capture_output=True, text=True, check=False)
    if usage.returncode:
        raise Failure(f"{version} does not start: {usage.stderr.strip()}")
    every_impact = ["--min-impact", "low"] if "--min-impact" in usage.stdout else []
    return [*command, "check", "--no-cache", "--jobs", "1", "--output-format", "json", *every_impact]


def stage(version: str, scratch: Path) -> Path:
    """Lays a commit or a source folder out as an install would, and returns a script that runs it."""
    source = Path(version)
    scratch.mkdir()
    if not (source / "tflint_perf").is_dir():
        source, archive = scratch / "source", scratch / "source.tar"
        export = ["git", "-C", str(REPOSITORY), "archive", "--output", str(archive), version, *SOURCES]
        if subprocess.run(export, capture_output=True, check=False).returncode:
            raise Failure(f"{version} is not a commit, a source folder or a command")
        shutil.unpack_archive(archive, source)
    for folder, target in SOURCES.items():
        shutil.copytree(source / folder, scratch / target, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(scratch / "tflint_perf", quiet=2)  # So that the first run does not pay for it.
    launcher = scratch / "launch.py"
    launcher.write_text(LAUNCHER, encoding="utf-8")
    return launcher


def run(command: Sequence[str], checkout: Path) -> Run:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, cwd=checkout, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        report, messages = output.read(), errors.read().decode(errors="replace")
    if process.returncode not in (0, 1) or not report:
        raise Failure(f"status {process.returncode}: {messages.strip()}")
    findings = {
        (each["path"], each["cell"] or 0, each["line"], each["column"], each["code"]): each
        for each in json.loads(report)["findings"]
    }
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(findings, set(messages.splitlines()), usage.ru_utime + usage.ru_stime, megabytes)


def measure(commands: Sequence[Sequence[str]], checkout: Path, rounds: int) -> list[Run]:
    """One run for each command, with its median time. They take turns, because a shared machine's speed drifts."""
    turns = [[run(command, checkout) for command in commands] for _ in range(rounds)]
    return [runs[0]._replace(seconds=statistics.median(r.seconds for r in runs)) for runs in zip(*turns, strict=True)]


def tier(finding: dict[str, Any]) -> str:
    return f"{finding['fix']['safety']} fix" if finding["fix"] else "no fix"


def differences(before: Run, after: Run) -> Iterator[tuple[str, str]]:
    """The kind and the description of each difference."""
    for place in sorted(before.findings.keys() | after.findings.keys()):
        path, cell, line, column, code = place
        where = f"{path}:{f'cell {cell}:' if cell else ''}{line}:{column} {code}"
        old, new = before.findings.get(place), after.findings.get(place)
        if old is None or new is None:
            only = after.findings[place] if old is None else old
            labels = ", ".join(filter(None, (only.get("impact"), tier(only))))
            yield "new" if old is None else "lost", f"{where} ({labels}) {only['message']}"
            continue
        if tier(old) != tier(new):
            why = new["fix"]["description"] if new["fix"] else new["no_fix_reason"]
            yield "fix tier", f"{where} {tier(old)} -> {tier(new)}: {why}"
        if "impact" in old and "impact" in new and old["impact"] != new["impact"]:
            yield "impact", f"{where} {old['impact']} -> {new['impact']}"
        if old["message"] != new["message"]:
            yield "reworded", f"{where} {new['message']}"
    yield from (("new note", note) for note in sorted(after.notes - before.notes))
    yield from (("lost note", note) for note in sorted(before.notes - after.notes))


def checkouts_in(folder: Path, only: Sequence[str]) -> list[Path]:
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder")
    present = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    with CORPUS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    listed = {f"{row['repository'].replace('/', '+')}@{row['commit'][:7]}" for row in rows}
    if not only and (missing := listed - {path.name for path in present}):
        print(f"note: {folder} lacks {len(missing)} of the {len(listed)} checkouts in {CORPUS.name}", file=sys.stderr)
    chosen = [path for path in present if not only or any(text.lower() in path.name.lower() for text in only)]
    if not chosen:
        raise Failure(f"{folder} holds no checkout to compare")
    return chosen


def summary(name: str, before: Sequence[Run], after: Sequence[Run]) -> str:
    found = [sum(len(each.findings) for each in runs) for runs in (before, after)]
    seconds = [sum(each.seconds for each in runs) for runs in (before, after)]
    megabytes = [max(each.megabytes for each in runs) for runs in (before, after)]
    return (
        f"{name}: {found[0]} -> {found[1]} findings, {seconds[0]:.2f} -> {seconds[1]:.2f} CPU s "
        f"({seconds[1] / seconds[0]:.2f}x), {megabytes[0]:.0f} -> {megabytes[1]:.0f} MB"
    )


def compare(options: argparse.Namespace, scratch: Path) -> int:
    checkouts = checkouts_in(options.checkouts, options.only)
    commands = [
        [*check_command(version, scratch / side), *shlex.split(options.check_args)]
        for side, version in (("before", options.before), ("after", options.after))
    ]
    results: dict[str, list[Run]] = {}
    counts: Counter[str] = Counter()
    for checkout in checkouts:
        try:
            before, after = results[checkout.name] = measure(commands, checkout, options.rounds)
        except Failure as failure:
            print(f"{checkout.name}: failed with {failure}", flush=True)
            continue
        print(summary(checkout.name, [before], [after]), flush=True)
        for kind, text in differences(before, after):
            counts[kind] += 1
            if kind != "reworded" or options.messages:
                print(f"  {kind:10}{text}", flush=True)
    if results:
        print(f"\n{summary('Total', *zip(*results.values(), strict=True))}")
        worst = max(results, key=lambda name: results[name][1].seconds / results[name][0].seconds)
        print(summary(f"Worst change in time, {worst}", *([each] for each in results[worst])))
        print("Differences:", ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or "none")
    if len(results) < len(checkouts):
        return 2
    return 1 if counts.keys() & {"new", "lost", "fix tier", "impact"} else 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Exit status: 0 the same findings, tiers and impacts, 1 they differ, 2 a run failed.",
    )
    parser.add_argument("checkouts", metavar="CHECKOUTS", type=Path)
    parser.add_argument("before", metavar="BEFORE")
    parser.add_argument("after", metavar="AFTER", nargs="?", default=str(REPOSITORY), help="default: the working tree")
    parser.add_argument("--only", metavar="TEXT", nargs="+", default=(), help="the checkouts whose names hold a TEXT")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=1, help="runs to time")
    parser.add_argument("--messages", action="store_true", help="also list the findings whose wording changed")
    parser.add_argument("--check-args", default="", help="more options for both, like --check-args='--select ALL'")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return compare(options, Path(scratch))
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
