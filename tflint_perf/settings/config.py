"""Combines a run's options with the settings file that governs each path."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.core.findings import IMPACTS, Finding, Impact
from tflint_perf.core.target import Target
from tflint_perf.settings.patterns import Patterns
from tflint_perf.settings.pyproject import Layer, parse_layer, read_layer
from tflint_perf.settings.requirements import declared_target, inherit
from tflint_perf.settings.selection import UNREADABLE_SOURCE, apply_selection, default_codes


@dataclass(frozen=True)
class Options:
    """Overrides from the command line or a host tool. They take precedence over settings files."""

    select: Sequence[str] | None = None
    extend_select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    tensorflow_version: str | None = None
    config: Path | None = None
    isolated: bool = False
    min_impact: str | None = None


@dataclass(frozen=True)
class Settings:
    """The settings in force for a file."""

    codes: frozenset[str]
    check_tests: bool = False
    target: Target | None = None
    exclude: tuple[Patterns, ...] = ()
    per_file_ignores: tuple[tuple[Patterns, tuple[str, ...]], ...] = ()
    min_impact: Impact = "medium"
    selected: frozenset[str] = frozenset()
    """The codes that a selection names, rather than the default."""

    def is_ignored(self, path: Path, code: str) -> bool:
        return any(code.startswith(rules) and files.match(path) for files, rules in self.per_file_ignores)

    def is_excluded(self, path: Path, *, is_folder: bool = False) -> bool:
        return any(patterns.match(path, is_folder=is_folder) for patterns in self.exclude)


class Config:
    """Finds the settings and the TensorFlow versions for absolute paths. It reads each folder once."""

    def __init__(self, options: Options = Options()) -> None:
        self.options = options
        given = {
            "select": options.select,
            "extend-select": options.extend_select,
            "ignore": options.ignore,
            "exclude": options.exclude,
            "tensorflow-version": options.tensorflow_version,
            "min-impact": options.min_impact,
        }
        self._overrides = parse_layer(
            {key: value for key, value in given.items() if value is not None}, Path.cwd(), "--"
        )
        self._everywhere: Settings | None = None
        if options.config is not None:
            self._everywhere = self._combine(read_layer(Path(os.path.abspath(options.config)), named=True))
        elif options.isolated:
            self._everywhere = self._combine(None)
        self._settings: dict[Path, Settings] = {}
        self._declared: dict[Path, Target] = {}
        self.notes: set[str] = set()
        """On the packaging files that were passed over so far."""

    def settings_for(self, path: Path) -> Settings:
        """The settings for a file, which need not exist."""
        return self.settings_in(path.parent)

    def settings_in(self, folder: Path) -> Settings:
        """The settings for the files in a folder: those of the nearest `pyproject.toml` that has any."""
        if self._everywhere:
            return self._everywhere
        if folder not in self._settings:
            pyproject = folder / "pyproject.toml"
            layer = read_layer(pyproject) if os.path.isfile(pyproject) else None
            inherits = layer is None and folder.parent != folder
            self._settings[folder] = self.settings_in(folder.parent) if inherits else self._combine(layer)
        return self._settings[folder]

    def target_for(self, path: Path) -> Target:
        """The TensorFlow versions that the settings, or else the nearest packaging files, give for a file."""
        return self.settings_for(path).target or self._declared_in(path.parent)

    def shows(self, finding: Finding) -> bool:
        """Whether it reaches `min-impact`. A file that could not be checked always does: it may hide anything."""
        least = self.settings_for(finding.path).min_impact
        return finding.code == UNREADABLE_SOURCE or IMPACTS.index(finding.impact) >= IMPACTS.index(least)

    def split_by_impact(self, findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding]]:
        """Those to show, and those only to count."""
        shown: list[Finding] = []
        hidden: list[Finding] = []
        for finding in findings:
            (shown if self.shows(finding) else hidden).append(finding)
        return shown, hidden

    def is_stale(self) -> bool:
        """Whether the files on disk would now change an answer already given. Raises if they have become invalid."""
        fresh = Config(self.options)
        return (
            fresh._everywhere != self._everywhere
            or any(fresh.settings_in(folder) != settings for folder, settings in self._settings.items())
            or any(fresh._declared_in(folder) != target for folder, target in self._declared.items())
        )

    def _declared_in(self, folder: Path) -> Target:
        if folder not in self._declared:
            is_top = folder.parent == folder or os.path.exists(folder / ".git")
            outer = Target() if is_top else self._declared_in(folder.parent)
            self._declared[folder] = inherit(declared_target(folder, self.notes.add), outer)
        return self._declared[folder]

    def _combine(self, from_file: Layer | None) -> Settings:
        file, overrides = from_file or Layer(), self._overrides
        codes, selected = default_codes(), frozenset[str]()
        for layer in (file, overrides):
            codes = apply_selection(codes, layer.select, layer.extend_select, layer.ignore)
            selected = apply_selection(selected, layer.select, layer.extend_select, layer.ignore)
        return Settings(
            codes=codes,
            selected=selected,
            check_tests=file.check_tests,
            target=overrides.target or file.target,
            exclude=file.exclude + overrides.exclude,
            per_file_ignores=file.per_file_ignores,
            min_impact=overrides.min_impact or file.min_impact or Settings.min_impact,
        )
