"""The files that may give a version, and a reader for each."""

from __future__ import annotations

import codecs
import enum
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.paths import display_path
from tflint_perf.settings.pyproject import parse_toml
from tflint_perf.settings.requirements.dockerfile import in_dockerfile
from tflint_perf.settings.requirements.needs import (
    NAME,
    Need,
    Needs,
    from_archives,
    from_conda,
    from_pip,
    switches_to_legacy_keras,
)
from tflint_perf.settings.requirements.setup_script import in_setup_script
from tflint_perf.source.document import UnreadableSource

GLOBS = (
    "**/{pyproject.toml,setup.py,setup.cfg,pixi.toml,pylock*.toml,Pipfile,spec-file.txt,*.lock,*.yml,*.yaml}",
    "**/*{requirements,constraints}*.{txt,in}",
    "**/{requirements,constraints}/*.{txt,in}",
    "**/{*Dockerfile*,*dockerfile*,Containerfile*}",
)
"""The files that are read here, in the syntax of editors' watchers. An include of another name is not among them."""

_INCLUDE = r"\s*(?:-[rc]|--requirement|--constraint)[=\s]*(\S+)"
_COMMENT_OR_OPTION = r"(?:^|\s)(?:#|--).*|\\$"
_LOCKED_PACKAGE = rf'(?m)^\[\[packages?\]\]\n(name = "{NAME}"\n(?:.+\n)*?version = .*)'
_OLDEST_SUPPORTED = r"(?<![a-z])(?:min|minimum|oldest|lowest)(?![a-z])"
_WORTH_PARSING = ("tensorflow", "keras", "/tf", "-r", "-c")
"""A package, an image or an include."""
_MAX_SIZE = 32 * 2**20


class Authority(enum.Enum):
    """How surely a file tells what is installed, the surest first."""

    LOCKED = enum.auto()
    REQUIRED = enum.auto()
    IMAGE = enum.auto()
    """Requirements are installed over an image."""


class Format(NamedTuple):
    authority: Authority
    reader: Callable[[str, Path], Needs]

    def read(self, path: Path, note: Callable[[str], None]) -> Needs:
        text = _read(path)
        if not any(map(text.lower().__contains__, _WORTH_PARSING)):
            return Needs()
        try:
            return self.reader(text, path)
        except (TflintPerfError, UnreadableSource, ValueError, SyntaxError, RecursionError, MemoryError) as error:
            if re.search(NAME, text, re.IGNORECASE):
                shown = display_path(path)
                cause = " ".join(str(error).removeprefix(f"{shown}: ").split())
                note(f"{shown}: not used for the TensorFlow version, because it cannot be parsed: {cause}")
            return Needs()


def may_have_format(name: str) -> bool:
    suffixes = (".txt", ".in", ".toml", ".cfg", ".lock", ".yml", ".yaml", "setup.py")
    return (lowered := name.lower()).endswith(suffixes) or "file" in lowered


def format_of(path: Path) -> Format | None:
    name = path.name.lower()
    if path.parent.name in ("requirements", "constraints") and name.endswith((".txt", ".in")):
        name = f"requirements-{name}"
    kind = next((kind for pattern, kind in _FORMATS if re.fullmatch(pattern, name)), None)
    # A file of the oldest supported versions is for tests, and says nothing of what users run.
    return None if kind is None or re.search(_OLDEST_SUPPORTED, name) else kind


def _read(path: Path) -> str:
    try:
        content = path.read_bytes() if path.is_file() and path.stat().st_size < _MAX_SIZE else b""
    except (OSError, ValueError):
        return ""
    # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "\n".join(content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").splitlines())


def _in_requirements(text: str, path: Path) -> Needs:
    return Needs(list(_in_pip_lines(text, path, set())))


def _in_pip_lines(text: str, path: Path, seen: set[str]) -> Iterator[Need]:
    for line in text.replace("\\\n", "").split("\n"):
        if (include := re.match(_INCLUDE, line)) and "\0" not in line:
            included = os.path.realpath(path.parent / include[1])
            if included not in seen:
                seen.add(included)
                yield from _in_pip_lines(_read(Path(included)), Path(included), seen)
        else:
            yield from from_pip(re.sub(_COMMENT_OR_OPTION, "", line))


def _in_setup_cfg(text: str, path: Path) -> Needs:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None

    def listed(value: str) -> list[str]:
        return [re.sub(_COMMENT_OR_OPTION, "", line) for line in value.split("\n" if "\n" in value else ";")]

    extras = parser["options.extras_require"].values() if parser.has_section("options.extras_require") else ()
    found = [need for line in listed(parser.get("options", "install_requires", fallback="")) for need in from_pip(line)]
    found += [need for value in extras for line in listed(value) for need in from_pip(line, conditional=True)]
    return Needs(found)


_LISTS = ("project.dependencies", "project.optional-dependencies.*", "dependency-groups.*")
_TABLES = (
    *("packages", "dev-packages"),  # Pipfile
    *("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies"),
    *(f"{top}{kind}dependencies" for top in ("", "tool.pixi.") for kind in ("", "pypi-")),
)


def _in_toml(text: str, path: Path) -> Needs:
    """`pyproject.toml`, `Pipfile` and `pixi.toml`."""
    tables, found = parse_toml(text, path), list[Need]()
    for place in (*_LISTS, "tool.uv.constraint-dependencies"):
        for requirement in _values(tables, f"{place}.*"):
            found += from_pip(requirement, conditional=place.endswith("*"))
    for place in _TABLES:
        for name, value in _packages(tables, place):
            found += [Need.of(name, each, conditional="*" in place) for each in _strings(value, "", "version")]
            found += [Need.of(name, each, conditional=True) for each in _strings(value, "*.version")]
    return Needs(found)


def _in_toml_lock(text: str, path: Path) -> Needs:
    """Only our packages' entries are parsed, since a whole lock takes a good part of a second."""
    entries = [parse_toml(entry, path) for entry in re.findall(_LOCKED_PACKAGE, text)]
    return Needs([Need.of(each["name"], str(each.get("version")), conditional=True) for each in entries])


def _in_pipfile_lock(text: str, path: Path) -> Needs:
    packages = _packages(json.loads(text), "*")
    return Needs([Need.of(name, each) for name, value in packages for each in _strings(value, "version")])


def _in_conda_lock(text: str, path: Path) -> Needs:
    return Needs(list(from_archives(text)))


def _in_conda_environment(text: str, path: Path) -> Needs:
    """It may have any name, so it is known by its list of dependencies."""
    if not re.search(r"^dependencies\s*:", text, re.MULTILINE):
        return Needs()
    import yaml

    try:  # The base loader leaves every scalar a string.
        environment = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    if not isinstance(environment, dict):
        raise ValueError("it is not a mapping")
    found = [need for each in _strings(environment, "dependencies.*") for need in from_conda(each)]
    found += _in_pip_lines("\n".join(_strings(environment, "dependencies.*.pip.*")), path, set())
    return Needs(found, any(map(switches_to_legacy_keras, _strings(environment, "variables.TF_USE_LEGACY_KERAS"))))


def _packages(tables: object, place: str) -> Iterator[tuple[str, object]]:
    for table in _values(tables, place):
        if isinstance(table, dict):
            yield from ((name, value) for name, value in table.items() if re.fullmatch(NAME, name.lower()))


def _strings(value: object, *places: str) -> Iterator[str]:
    return (found for place in places for found in _values(value, place) if isinstance(found, str))


def _values(value: object, place: str) -> Iterator[object]:
    """What lies at a dotted path of keys, where `*` is every member of a table or array."""
    key, _, rest = place.partition(".")
    if not key:
        yield value
    elif key == "*" and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _values(member, rest)
    elif isinstance(value, dict) and key in value:
        yield from _values(value[key], rest)


_FORMATS = [
    (pattern, Format(authority, reader))
    for pattern, authority, reader in (
        (r"(uv|poetry|pdm)\.lock|pylock(\..+)?\.toml", Authority.LOCKED, _in_toml_lock),
        (r"pipfile\.lock", Authority.LOCKED, _in_pipfile_lock),
        (r"(.*[-.])?conda-lock\.ya?ml|pixi\.lock|conda-.*\.lock|spec-file\.txt", Authority.LOCKED, _in_conda_lock),
        (r"(.*[-_.])?(requirements|constraints).*\.(txt|in|lock)", Authority.REQUIRED, _in_requirements),
        (r"pyproject\.toml|pipfile|pixi\.toml", Authority.REQUIRED, _in_toml),
        (r"setup\.cfg", Authority.REQUIRED, _in_setup_cfg),
        (r"setup\.py", Authority.REQUIRED, lambda text, path: in_setup_script(text)),
        (r".*\.ya?ml", Authority.REQUIRED, _in_conda_environment),
        (r"(.*\.)?(docker|container)file([-_.].*)?", Authority.IMAGE, lambda text, path: in_dockerfile(text)),
    )
]
