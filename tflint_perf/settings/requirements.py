"""Finds the TensorFlow versions that a folder's packaging files, or a notebook's magics, ask for.

These files belong to other tools, so one that cannot be read just says nothing about the version.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.target import Target
from tflint_perf.settings.pyproject import parse_toml
from tflint_perf.settings.versions import parse_specifier, spanning

_NAME = r"tensorflow(?:[-_.](?:cpu|gpu|macos|intel|aarch64|rocm|tpu))?"
_REQUIREMENT = re.compile(rf"\s*{_NAME}(?![\w.-])\s*(?:\[[^\]]*\])?([^;#\\]*)", re.IGNORECASE)
_REQUIREMENTS_FILE = re.compile(r"(?:.*[-_.])?requirements.*\.(?:txt|in)", re.IGNORECASE)
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[=\s]*(\S+)")


def is_packaging_file(path: Path) -> bool:
    """Whether a change to this file may change settings or the target."""
    in_folder = path.parent.name == "requirements" and path.suffix in (".txt", ".in")
    return in_folder or path.name in ("pyproject.toml", "setup.cfg") or bool(_REQUIREMENTS_FILE.fullmatch(path.name))


def declared_target(folder: Path) -> Target | None:
    """The range that covers every mention of TensorFlow here, or None if there is none."""
    specifiers: list[str] = []
    for path in filter(is_packaging_file, [*_entries(folder), *_entries(folder / "requirements")]):
        if path.name == "pyproject.toml":
            specifiers += _in_pyproject(path)
        elif path.name == "setup.cfg":
            specifiers += _in_setup_cfg(path)
        else:
            specifiers += _in_requirements(path, set())
    return _covering(specifiers)


def installed_target(magics: Iterable[str]) -> Target | None:
    """The range that a notebook sets up for itself, with `pip install` or Colab's `%tensorflow_version`."""
    specifiers: list[str] = []
    for line in (line.partition("#")[0] for line in magics if "tensorflow" in line):
        if line.startswith("%tensorflow_version"):
            specifiers += line.split()[1:2]
        elif install := re.search(r"\bpip[\d.]*\s(?:.*\s)?install\s(.*)", line):
            specifiers += (found for word in install[1].split() for found in _specifier(word.strip("'\"")))
    return _covering(specifiers)


def _covering(specifiers: Iterable[str]) -> Target | None:
    """A specifier that cannot be read allows any version."""
    return spanning(parse_specifier(specifier) or Target() for specifier in specifiers)


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if name.endswith((".txt", ".in", ".toml", ".cfg"))]
    except OSError:
        return []


def _read(path: Path) -> str:
    try:
        content = path.read_bytes() if path.is_file() else b""
    except (OSError, ValueError):
        return ""
    # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _specifier(requirement: object) -> Iterator[str]:
    if isinstance(requirement, str) and (found := _REQUIREMENT.match(requirement)):
        yield found[1].partition(" --")[0].strip().strip("()")


def _in_requirements(path: Path, seen: set[str]) -> Iterator[str]:
    for line in _read(path).splitlines():
        yield from _specifier(line)
        if (include := _INCLUDE.match(line)) and "\0" not in line:
            included = os.path.realpath(path.parent / include[1])
            if included not in seen:
                seen.add(included)
                yield from _in_requirements(Path(included), seen)


def _in_setup_cfg(path: Path) -> Iterator[str]:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(_read(path))
    except configparser.Error:
        return
    extras = parser["options.extras_require"].values() if parser.has_section("options.extras_require") else ()
    for value in (parser.get("options", "install_requires", fallback=""), *extras):
        for requirement in re.split(r"[\n;]", value):
            yield from _specifier(requirement)


def _in_pyproject(path: Path) -> Iterator[str]:
    text = _read(path)
    if "tensorflow" not in text.lower():
        return
    try:
        tables = parse_toml(text, path)
    except TflintPerfError:
        return
    lists = ("project.dependencies", "project.optional-dependencies.*", "dependency-groups.*")
    for place in lists:
        for requirement in _values(tables, [*place.split("."), "*"]):
            yield from _specifier(requirement)
    for place in ("tool.poetry.dependencies", "tool.poetry.group.*.dependencies"):
        for table in _values(tables, place.split(".")):
            for name, value in table.items() if isinstance(table, dict) else ():
                if re.fullmatch(_NAME, name, re.IGNORECASE):
                    versions = [value, *_values(value, ["version"]), *_values(value, ["*", "version"])]
                    yield from (version for version in versions if isinstance(version, str))


def _values(value: object, keys: list[str]) -> Iterator[object]:
    """What lies at a path of keys, where `*` is every member of a table or array."""
    if not keys:
        yield value
    elif keys[0] == "*" and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _values(member, keys[1:])
    elif isinstance(value, dict) and keys[0] in value:
        yield from _values(value[keys[0]], keys[1:])
