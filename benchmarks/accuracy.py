"""Draws a seeded sample of findings to label, and recomputes the accuracy figures from the labelled rows.

accuracy_corpus.tsv lists each sample's repositories, and accuracy.tsv its labels. Drawing needs a Unix.
"""

from __future__ import annotations

import argparse
import csv
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from compare import REPOSITORY, Failure, check_command, run

COLUMNS = ("sample", "repository", "commit", "path", "cell", "line", "code", "impact", "label", "reason")
LABELS = ("right", "not-worth", "wrong")
DEFAULT_FINDINGS, LOW_FINDINGS = 100, 30
FOR_EACH_RULE_AND_REPOSITORY = 3

Row = dict[str, str]


def read(table: Path) -> list[Row]:
    try:
        with table.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file, delimiter="\t", restval=""))
    except (OSError, UnicodeError) as error:
        raise Failure(f"cannot read {table}: {error}") from error


def findings(repositories: Sequence[Row], checkouts: Path, command: Sequence[str]) -> Iterator[Row]:
    """An unlabelled row for each finding, in a fixed order."""
    folders = [checkouts / f"{each['repository'].replace('/', '+')}@{each['commit'][:7]}" for each in repositories]
    if missing := [folder.name for folder in folders if not folder.is_dir()]:
        raise Failure(f"{checkouts} lacks {len(missing)} of the {len(folders)} checkouts, such as {missing[0]}")
    for repository, folder in zip(repositories, folders, strict=True):
        try:
            result = run(command, folder)
        except Failure as failure:
            raise Failure(f"{folder.name}: failed with {failure}") from failure
        print(f"{folder.name}: {len(result.findings)} findings, {result.seconds:.1f} CPU s", file=sys.stderr)
        for (path, cell, line, _, code), finding in sorted(result.findings.items()):
            place = {"path": path, "cell": str(cell or ""), "line": str(line)}
            yield {**repository, **place, "code": code, "impact": finding["impact"]}


def choose(rows: Sequence[Row], size: int, seed: int) -> list[Row]:
    """Caps each rule in each repository first, so that a script copied forty times weighs no more than three."""
    generator = random.Random(seed)
    seen: Counter[tuple[str, str]] = Counter()
    kept = set()
    for index in generator.sample(range(len(rows)), len(rows)):
        group = rows[index]["repository"], rows[index]["code"]
        seen[group] += 1
        if seen[group] <= FOR_EACH_RULE_AND_REPOSITORY:
            kept.add(index)
    return [rows[index] for index in sorted(generator.sample(sorted(kept), min(size, len(kept))))]


def split(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The findings that are shown by default, and the low ones. TFP000 only says that a file was not checked."""
    rows = [row for row in rows if row["code"] != "TFP000"]
    return [row for row in rows if row["impact"] != "low"], [row for row in rows if row["impact"] == "low"]


def draw(options: argparse.Namespace) -> None:
    repositories = [row for row in read(options.corpus) if row.get("sample") == str(options.sample)]
    if not repositories:
        raise Failure(f"{options.corpus} lists no repository for sample {options.sample}")
    with tempfile.TemporaryDirectory() as scratch:
        command = check_command(options.version, Path(scratch) / "version")
        default, low = split(list(findings(repositories, options.checkouts, command)))
    print(f"Drawing from {len(default)} default findings and {len(low)} low ones", file=sys.stderr)
    writer = csv.DictWriter(sys.stdout, COLUMNS, delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows(choose(default, DEFAULT_FINDINGS, options.sample) + choose(low, LOW_FINDINGS, options.sample))


def figures(options: argparse.Namespace) -> None:
    rows = read(options.labels)
    for line, row in enumerate(rows, 2):
        if not row.keys() >= set(COLUMNS) or row["label"] not in LABELS:
            raise Failure(f"{options.labels}:{line}: a row needs every column, and a label of {', '.join(LABELS)}")
    print("| Sample | Findings | Read | Right | Not worth acting on | Wrong |\n|---|---|---|---|---|---|")
    for sample in sorted({row["sample"] for row in rows}):
        default, low = split([row for row in rows if row["sample"] == sample])
        groups = {"default": default, "low": low}
        for column in ("impact", "code"):
            for value in sorted({row[column] for row in default}):
                groups[f"default, {value}"] = [row for row in default if row[column] == value]
        for name, group in groups.items():
            if group:
                counts = Counter(row["label"] for row in group)
                shares = " | ".join(f"{counts[label]} ({counts[label] / len(group):.0%})" for label in LABELS)
                print(f"| {sample} | {name} | {len(group)} | {shares} |")


def main() -> int:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="{draw,figures}")
    drawing = commands.add_parser("draw", help="print a sample's rows, unlabelled")
    drawing.add_argument("checkouts", metavar="CHECKOUTS", type=Path, help="a folder of OWNER+NAME@SHA7 folders")
    drawing.add_argument("sample", metavar="SAMPLE", type=int, help="the sample's number, which is also the seed")
    drawing.add_argument("version", metavar="VERSION", nargs="?", default=str(REPOSITORY), help="as for compare.py")
    drawing.add_argument("--corpus", type=Path, default=here / "accuracy_corpus.tsv", help="the repositories")
    drawing.set_defaults(action=draw)
    counting = commands.add_parser("figures", help="count the labels by sample, impact and rule")
    counting.add_argument("labels", metavar="LABELS", nargs="?", type=Path, default=here / "accuracy.tsv")
    counting.set_defaults(action=figures)
    options = parser.parse_args()
    try:
        options.action(options)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
