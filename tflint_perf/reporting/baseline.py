"""A file of accepted findings, so that only new ones fail a check.

An entry holds no line number, so it survives edits elsewhere in the file.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import Finding
from tflint_perf.core.paths import display_path
from tflint_perf.engine.places import Documents
from tflint_perf.source.line_scanner import LineScanner

FORMAT = "tflint-perf-baseline"
FORMAT_VERSION = 1
_DEFINITION = re.compile(r"\s*(?:async\s+def|def|class)\s+(\w+)")


class Entry(NamedTuple):
    path: str
    """Relative to the baseline's folder."""
    code: str
    within: str
    """The enclosing classes and functions. It only tells equal lines apart."""
    source: str
    """The reported line, without its indentation or comment."""

    def key(self, *, anywhere: bool) -> tuple[str, ...]:
        spelling = "".join(self.source.split()).replace("'", '"')
        return (self.path, self.code, "" if anywhere else self.within, spelling)


class Baseline(NamedTuple):
    path: Path
    entries: Sequence[Entry]


class DamagedBaseline(TflintPerfError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: not a usable baseline: {cause}. Write a new one with --write-baseline.")


def read_baseline(path: Path) -> list[Entry]:
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise TflintPerfError(f"{path}: cannot read the baseline: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise DamagedBaseline(path, f"it is not valid JSON ({error})") from None
    version = stored.get("version") if isinstance(stored, dict) and stored.get("format") == FORMAT else None
    if not isinstance(version, int) or version < 1:
        raise DamagedBaseline(path, f'it lacks "format": "{FORMAT}" or a whole number as "version"')
    if version > FORMAT_VERSION:
        raise TflintPerfError(
            f"{path}: the baseline has version {version}, newer than this tflint-perf reads ({FORMAT_VERSION}). "
            "Upgrade tflint-perf."
        )
    if not isinstance(stored.get("findings"), list):
        raise DamagedBaseline(path, 'it has no list of "findings"')
    for number, item in enumerate(stored["findings"], start=1):
        for field in Entry._fields:
            if not isinstance(item, dict) or not isinstance(item.get(field), str):
                raise DamagedBaseline(path, f'finding {number} has no "{field}"')
    return [Entry(*(item[field] for field in Entry._fields)) for item in stored["findings"]]


def new_findings(findings: Sequence[Finding], baseline: Baseline, documents: Documents) -> list[Finding]:
    """The findings that the baseline does not account for. Each entry accounts for one."""
    remaining = [(finding, _entry(finding, baseline.path, documents)) for finding in findings]
    unused = list(baseline.entries)
    for anywhere in (False, True):
        found = Counter(entry.key(anywhere=anywhere) for _, entry in remaining)
        available = Counter(entry.key(anywhere=anywhere) for entry in unused)
        remaining = [pair for pair in remaining if not _take(available, pair[1].key(anywhere=anywhere))]
        unused = [entry for entry in unused if not _take(found, entry.key(anywhere=anywhere))]
    return [finding for finding, _ in remaining]


def write_baseline(path: Path, findings: Sequence[Finding], checked: Collection[Path], documents: Documents) -> None:
    """Records `findings`, and keeps the entries of files that exist but were not checked."""
    replaced = {_relative(file, path) for file in (*checked, *(finding.path for finding in findings))}
    kept = [old for old in _previous(path) if old.path not in replaced and os.path.exists(path.parent / old.path)]
    entries = sorted(kept + [_entry(finding, path, documents) for finding in findings])
    stored = {"format": FORMAT, "version": FORMAT_VERSION, "findings": [entry._asdict() for entry in entries]}
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        try:
            draft.write_bytes(json.dumps(stored, indent=2).encode("ascii") + b"\n")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TflintPerfError(f"{path}: cannot write the baseline: {error.strerror}") from None


def _previous(path: Path) -> list[Entry]:
    if not path.exists():
        return []
    if path.is_file():
        try:
            return read_baseline(path)
        except DamagedBaseline:
            content = path.read_bytes()
            if not content.strip() or FORMAT.encode() in content:  # As after a merge conflict.
                return []
    raise TflintPerfError(f"{path}: this is not a baseline, so it is not overwritten. Remove it, or name another file.")


def _take(counts: Counter[tuple[str, ...]], key: tuple[str, ...]) -> bool:
    counts[key] -= 1
    return counts[key] >= 0


def _relative(file: Path, baseline: Path) -> str:
    return display_path(file.parent.resolve() / file.name, baseline.parent.resolve())


def _entry(finding: Finding, baseline: Path, documents: Documents) -> Entry:
    document = documents(finding.path)
    lines = document.lines(finding.cell)[: finding.line] if document else ()
    line = lines[-1] if lines else ""
    source = line[: LineScanner().feed(line)].strip()
    return Entry(_relative(finding.path, baseline), finding.code, _enclosing_names(lines), source)


def _enclosing_names(lines: Sequence[str]) -> str:
    """The definitions that enclose the last of `lines`, like `Agent.replay`."""
    scanner = LineScanner()
    enclosing: list[tuple[int, str]] = []
    for line in lines:
        if scanner.at_statement and line.strip()[:1] not in ("", "#"):
            indent = len(line) - len(line.lstrip())
            enclosing = [outer for outer in enclosing if outer[0] < indent]
            if definition := _DEFINITION.match(line):
                enclosing.append((indent, definition[1]))
        scanner.feed(line)
    return ".".join(name for _, name in enclosing)
