"""Dataclasses that cross between the two processes, and their form as JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MESSAGE_MARK = b"\x1e"
"""Starts each message, to tell it from whatever the interpreter printed before the checker took over."""

_TAG = "$"
_CLASSES: dict[str, type[Record]] = {}


class Record:
    """A dataclass whose fields hold JSON's scalars, paths, tuples, dicts and other records."""

    def __init_subclass__(cls) -> None:
        _CLASSES[cls.__name__] = cls


@dataclass(frozen=True)
class Lines(Record):
    """Lines of one of the user's files. In a notebook they count through its joined cells, as `Document.code` does."""

    path: Path
    line: int
    last_line: int

    def overlaps(self, other: Lines) -> bool:
        return self.line <= other.last_line and other.line <= self.last_line and self.path == other.path


def encode(record: Record) -> str:
    return json.dumps(_to_json(record), default=str)


def decode(text: str | bytes) -> Record:
    """Every sequence comes back as a tuple."""
    record: Record = _from_json(json.loads(text))
    return record


def _to_json(value: object) -> object:
    if isinstance(value, Record):
        return {_TAG: type(value).__name__, **{name: _to_json(each) for name, each in vars(value).items()}}
    if isinstance(value, (tuple, list)):
        return [_to_json(each) for each in value]
    if isinstance(value, Path):
        return {_TAG: "Path", "text": str(value)}
    if isinstance(value, dict):
        return {_TAG: "dict", "items": _to_json(list(value.items()))}
    return value


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    tag = value.pop(_TAG)
    fields = {name: _from_json(each) for name, each in value.items()}
    if tag == "Path":
        return Path(fields["text"])
    if tag == "dict":
        return dict(fields["items"])
    record = object.__new__(_CLASSES[tag])  # Some fields are no arguments of `__init__`.
    vars(record).update(fields)
    return record
