"""Requirements on TensorFlow and Keras, in pip's and conda's spellings, and the range that several give together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tflint_perf.core.target import Target
from tflint_perf.settings.versions import parse_specifier, spanning

TENSORFLOW = r"(?:intel[-_])?tensorflow(?:[-_.](?:cpu(?:[-_]aws)?|gpu|macos|intel|aarch64|rocm|tpu|mkl|base))?"
NAME = rf"(?:{TENSORFLOW}|tf[-_.]keras|keras)"
# Not compiled here or in formats.py: that takes milliseconds, and most runs use few of them.
_STARTS_WITH_NAME = rf"(?i)\s*{NAME}(?![\w.-])"
_CLAUSE = r"[<>=!~]*\s*\d[\w.*]*"
_CONDA = rf"(?i)\s*(?:\S+::)?({NAME})(?![\w.-])\s*({_CLAUSE}(?:\s*[,|]\s*{_CLAUSE})*|)"
_ARCHIVE = rf"(?i)(?:^|[/\s])({NAME})-(\d+\.\d+)[^\s/]*\.(?:whl|conda|tar\.bz2|tar\.gz)\b"
_INSTALL = r"\b(?:pip[\d.]*|conda|(?:micro)?mamba|uv|poetry)\s+(?:[^\s;&|]+\s+)*?(?:install|add)\s([^;&|]*)"
_SHELL_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"'])+"""
_KERAS_3 = (3, 0)


class Need(NamedTuple):
    name: str
    """Normalised, like `tensorflow-cpu`."""
    versions: Target
    conditional: bool = False
    """It holds only on some platforms, or with an extra."""

    @classmethod
    def of(cls, name: str, specifier: str, *, conditional: bool = False) -> Need:
        """A specifier that cannot be read allows any version."""
        return cls(re.sub("[_.]", "-", name.lower()), parse_specifier(specifier) or Target(), conditional)


class Needs(NamedTuple):
    """What one file asks for."""

    found: Sequence[Need] = ()
    sets_legacy_keras: bool = False
    """It sets `TF_USE_LEGACY_KERAS`."""

    @property
    def versions(self) -> Target | None:
        """Of TensorFlow."""
        own = [need for need in self.found if "tensorflow" in need.name]
        always = tightest(need.versions for need in own if not need.conditional)
        sometimes = spanning(need.versions for need in own if need.conditional)
        # Conditions on a package that is always installed narrow it. Another package is an alternative to it.
        narrows = {need.name for need in own} == {need.name for need in own if not need.conditional}
        return (tightest if narrows else spanning)(filter(None, (always, sometimes)))

    @property
    def has_keras_2(self) -> bool:
        keras = [need.versions for need in self.found if need.name == "keras"]
        return bool(keras) and all(versions.before(_KERAS_3) for versions in keras)

    @property
    def has_keras_3(self) -> bool:
        return any(need.name == "keras" and need.versions.at_least(_KERAS_3) for need in self.found)


def tightest(targets: Iterable[Target | None]) -> Target | None:
    """The releases that all allow. If there are none they are alternatives, and it spans the narrowest of them."""
    every = set(filter(None, targets))
    if not every:
        return None
    shared = Target(max(each.oldest for each in every), min(each.newest for each in every))
    if shared.oldest <= shared.newest:
        return shared
    return spanning(wide for wide in every if not any(wide.narrowed(each) == each != wide for each in every))


def target_of(needs: Sequence[Need]) -> Target | None:
    """For commands that may each have been the last to run, as a notebook's are."""
    versions = spanning(need.versions for need in needs if "tensorflow" in need.name)
    if Needs(needs).has_keras_2:
        return (versions or Target()).narrowed(Target(legacy_keras=True))
    return versions


def from_pip(text: object, *, conditional: bool = False) -> Iterator[Need]:
    """A PEP 508 requirement or a wheel. It may also be a line of `conda list --export`, which is often saved as one."""
    if not isinstance(text, str):
        return
    if archive := re.search(_ARCHIVE, text):
        yield Need.of(archive[1], archive[2], conditional=conditional or ";" in text)
    elif re.match(_STARTS_WITH_NAME, text):
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            parsed = Requirement(text.strip())
        except InvalidRequirement:
            yield from from_conda(text)
        else:
            yield Need.of(parsed.name, str(parsed.specifier), conditional=conditional or parsed.marker is not None)


def from_conda(text: object) -> Iterator[Need]:
    """A match specification, like `conda-forge::tensorflow=2.15.0=cuda120_0` or `tensorflow >=2.4,<2.16`."""
    if isinstance(text, str) and (found := re.match(_CONDA, text)):
        yield Need.of(found[1], found[2])


def from_archives(text: str) -> Iterator[Need]:
    """Every package file that a lock names. There is one for each platform."""
    return (Need.of(name, version, conditional=True) for name, version in set(re.findall(_ARCHIVE, text)))


def installed_by(command: str) -> Iterator[Need]:
    """What a shell line installs, as with `pip install -q "tensorflow<2.16"`."""
    for arguments in re.findall(_INSTALL, re.sub(r"(?:^|\s)#.*", "", command)):
        for word in re.findall(_SHELL_WORD, arguments):
            yield from from_pip(re.sub("[\"']", "", word).rpartition("::")[2])


def switches_to_legacy_keras(value: object) -> bool:
    """Whether TensorFlow takes this value of `TF_USE_LEGACY_KERAS` for yes."""
    return str(value) in ("1", "true", "True")
