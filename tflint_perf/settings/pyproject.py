"""Reads and validates `[tool.tflint-perf]`."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.findings import IMPACTS, Impact
from tflint_perf.core.paths import display_path
from tflint_perf.core.suggestions import did_you_mean
from tflint_perf.core.target import Target
from tflint_perf.settings.patterns import Patterns
from tflint_perf.settings.selection import code_prefix
from tflint_perf.settings.versions import parse_setting

KEYS = (
    "select",
    "extend-select",
    "ignore",
    "exclude",
    "per-file-ignores",
    "tensorflow-version",
    "check-tests",
    "min-impact",
)
_TABLE = "tflint-perf"
_OUR_NAME = re.compile(r"tflint[-_]?perf", re.IGNORECASE)


@dataclass(frozen=True)
class Layer:
    """What one source of settings says. Rules are given as code prefixes."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[Patterns, ...] = ()
    per_file_ignores: tuple[tuple[Patterns, tuple[str, ...]], ...] = ()
    target: Target | None = None
    check_tests: bool = False
    min_impact: Impact | None = None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise TflintPerfError(f"{display_path(path)}: not valid TOML: {error}") from None


def read_layer(path: Path, *, named: bool = False) -> Layer | None:
    """The settings in a file, or None if it has none. A file `named` by the user may hold the keys at top level."""
    shown = display_path(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise TflintPerfError(f"{shown}: cannot read the settings: {error.strerror}") from None
    # Another tool's file may be a template, or broken. That is our business only if it mentions us.
    if not named and not _OUR_NAME.search(content.replace(b"\0", b"").decode("latin-1")):
        return None
    try:
        tables = parse_toml(content.decode("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise TflintPerfError(f"{shown}: not valid TOML: the file is not UTF-8") from None
    tools = tables["tool"] if isinstance(tables.get("tool"), dict) else {}
    misplaced = [f"tool.{name}" for name in tools if name != _TABLE and _OUR_NAME.fullmatch(name)]
    for name in misplaced + list(filter(_OUR_NAME.fullmatch, tables)):
        raise TflintPerfError(f"{shown}: unknown table [{name}]; did you mean [tool.{_TABLE}]?")
    if _TABLE not in tools and (not named or path.name == "pyproject.toml"):
        return None
    table = tools.get(_TABLE, tables)
    if not isinstance(table, dict):
        raise TflintPerfError(f"{shown}: tool.{_TABLE} must be a table")
    return parse_layer(table, path.parent, f"{shown}: ")


def parse_layer(table: dict[str, Any], base: Path, origin: str) -> Layer:
    """Validates settings. Patterns are relative to `base`, and `origin` precedes the key in errors."""
    for key in table:
        if key not in KEYS:
            hint = did_you_mean(key, KEYS) or f"; the keys are {', '.join(KEYS)}"
            raise TflintPerfError(f"{origin}unknown key '{key}'{hint}")
    version, check_tests = table.get("tensorflow-version"), table.get("check-tests", False)
    if not isinstance(version, str | None):
        raise TflintPerfError(f'{origin}tensorflow-version must be a string in quotes, like "2.10"')
    if not isinstance(check_tests, bool):
        raise TflintPerfError(f"{origin}check-tests must be true or false")
    exclude = _strings(table.get("exclude", []), f"{origin}exclude")
    return Layer(
        select=_rules(table["select"], f"{origin}select") if "select" in table else None,
        extend_select=_rules(table.get("extend-select", []), f"{origin}extend-select"),
        ignore=_rules(table.get("ignore", []), f"{origin}ignore"),
        exclude=tuple(Patterns.parse(base, exclude, f"{origin}exclude")),
        per_file_ignores=_per_file_ignores(table.get("per-file-ignores", {}), base, f"{origin}per-file-ignores"),
        target=None if version is None else parse_setting(version, f"{origin}tensorflow-version"),
        check_tests=check_tests,
        min_impact=_impact(table["min-impact"], f"{origin}min-impact") if "min-impact" in table else None,
    )


def _impact(value: object, where: str) -> Impact:
    for impact in IMPACTS:
        if isinstance(value, str) and value.strip().lower() == impact:
            return impact
    raise TflintPerfError(f"{where} must be low, medium or high, not {value!r}")


def _strings(value: object, where: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise TflintPerfError(f"{where} must be a list of strings")
    return tuple(value)


def _rules(value: object, where: str) -> tuple[str, ...]:
    return tuple(code_prefix(selector, where) for selector in _strings(value, where))


def _per_file_ignores(table: object, base: Path, where: str) -> tuple[tuple[Patterns, tuple[str, ...]], ...]:
    if not isinstance(table, dict):
        raise TflintPerfError(f"{where} must be a table from patterns to lists of rules")
    ignores = []
    for pattern, selectors in table.items():
        rules = _rules(selectors, f"{where}: '{pattern}'")
        # Alone, a negated pattern would match nothing. It means every other file.
        lines = ("*", pattern) if pattern.startswith("!") else (pattern,)
        ignores += [(patterns, rules) for patterns in Patterns.parse(base, lines, where)]
    return tuple(ignores)
